//! What all of the generator's work on code has in common: a checkpointed workspace, and a commit at the end.

use std::sync::Arc;

use serde_json::{Value, json};
use triyoke_agent::{Conversation, Result, StepContext, tools};
use triyoke_domain::{App, Launch, text::headline};
use triyoke_workspace::Workspace;

const ON_RESUME: &str = "You are in a new sandbox, with your files as they were after your last completed turn. All \
    processes, the browser's state, installed dependencies and everything outside the workspace are gone.";

/// Opens the step's last checkpoint, or else `base`.
pub(crate) async fn open<'a>(
    step: &'a Arc<StepContext>,
    base: Option<&App>,
) -> Result<(Conversation<'a>, Workspace)> {
    let mut conversation = Conversation::load(step).await?;
    let workspace = match conversation.has_files() {
        true => step.open_sandbox().await?,
        false => step.open_at(base.map(|app| &app.commit)).await?,
    };
    conversation.checkpoint(&workspace).await?;
    conversation.tools = tools::for_building(&workspace);
    conversation.on_resume = ON_RESUME;
    workspace
        .browser
        .set_base_url(Launch::of_job(step.job()).or(launch_of(base)).url());
    Ok((conversation, workspace))
}

/// Commits the workspace. The job's launch commands outrank the generator's, and those outrank the first parent's.
pub(crate) async fn hand_in(
    step: &StepContext,
    workspace: &Workspace,
    parents: &[&App],
    launch: Launch,
    summary: &str,
) -> Result<App> {
    let commits: Vec<_> = parents.iter().map(|app| &app.commit).collect();
    let commit = step.commit(workspace, &commits, &subject(summary)).await?;
    let launch = Launch::of_job(step.job())
        .or(launch)
        .or(launch_of(parents.first().copied()));
    Ok(App {
        commit,
        launch: workspace.complete(launch).await?,
    })
}

pub(crate) fn subject(summary: &str) -> String {
    headline(
        summary
            .lines()
            .find(|line| !line.trim().is_empty())
            .unwrap_or("Save the work"),
        72,
    )
}

/// The arguments by which an app departs from the usual way to start.
pub(crate) fn with_launch_schema(mut properties: Value) -> Value {
    for (name, usual) in [
        ("setup", "bash setup.sh"),
        ("start", "bash init.sh"),
        ("url", Launch::DEFAULT_URL),
    ] {
        properties[name] = json!({"type": "string", "description": format!("Only to change it; `{usual}` at first.")});
    }
    properties
}

pub(crate) fn check_launch(launch: &Launch) -> Result<(), String> {
    Launch::local_address(launch.url())
        .map(drop)
        .map_err(|problem| format!("url {problem}"))
}

fn launch_of(app: Option<&App>) -> Launch {
    app.map(|app| app.launch.clone()).unwrap_or_default()
}
