//! What all of the generator's work on code has in common: a checkpointed workspace, and a commit
//! at the end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_agent::{
    Agent, Conversation, Result, StepContext, WorkspaceUse, prompt,
    tools::{self, Tool},
};
use triyoke_domain::{App, Launch, text::headline};
use triyoke_workspace::{Readiness, Workspace};

const ON_RESUME: &str = "You are in a new sandbox, with your files as they were after your last completed turn. All \
    processes, the browser's state, installed dependencies and everything outside the workspace are gone.";

/// The arguments by which an app departs from the usual way to start.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LaunchInput {
    /// Only to change it; `bash setup.sh` at first.
    setup: Option<String>,
    /// Only to change it; `bash init.sh` at first.
    start: Option<String>,
    #[schemars(description = format!("Only to change it; `{}` at first.", Launch::DEFAULT_URL))]
    url: Option<String>,
}

impl From<LaunchInput> for Launch {
    fn from(LaunchInput { setup, start, url }: LaunchInput) -> Self {
        Self { setup, start, url }
    }
}

/// Opens the step's last checkpoint, or else `base`.
pub(crate) async fn open<'a>(
    step: &'a StepContext,
    base: Option<&App>,
) -> Result<(Agent<'a>, Workspace)> {
    let agent = Agent::load(step).await?;
    let workspace = if agent.has_files() {
        agent.open_checkpoint().await?
    } else {
        step.open_at(base.map(|app| &app.commit)).await?
    };
    workspace
        .browser
        .set_base_url(Launch::of_job(step.job()).or(launch_of(base)).url());
    Ok((agent, workspace))
}

/// Sets `base` up in a sandbox where no agent has worked yet.
pub(crate) async fn set_up(
    step: &StepContext,
    workspace: &Workspace,
    base: &App,
) -> Result<Readiness> {
    if base.launch.setup.is_none() {
        return Ok(Readiness::Bare);
    }
    step.announce("setting the app up").await?;
    Ok(workspace
        .set_up_for_agent(&base.launch, &base.commit.id)
        .await?)
}

/// What all conversations on code share. `own_tools` follow the tools for building.
pub(crate) fn conversation<'a>(
    step: &'a StepContext,
    workspace: &Workspace,
    own_tools: Vec<Box<dyn Tool>>,
) -> Conversation<'a> {
    let mut tools = tools::for_building(workspace);
    tools.extend(own_tools);
    Conversation {
        system: prompt!(step, "generator"),
        shows_pictures: true,
        tools,
        workspace: WorkspaceUse::Checkpointed(workspace.clone()),
        on_resume: ON_RESUME,
        ..Conversation::default()
    }
}

/// Commits the workspace. The job's launch commands outrank the generator's, and those outrank the
/// first parent's.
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

/// A commit's subject: the first line of the generator's summary.
pub(crate) fn subject(summary: &str) -> String {
    headline(
        summary
            .lines()
            .find(|line| !line.trim().is_empty())
            .unwrap_or("Save the work"),
        72,
    )
}

pub(crate) fn check_launch(launch: &Launch) -> Result<(), String> {
    Launch::local_address(launch.url())
        .map(drop)
        .map_err(|problem| format!("url {problem}"))
}

fn launch_of(app: Option<&App>) -> Launch {
    app.map(|app| app.launch.clone()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_launch_arguments_are_optional_and_name_their_defaults() {
        let text = |usual: &str| {
            let description = format!("Only to change it; `{usual}` at first.");
            json!({"type": "string", "description": description})
        };
        let properties = json!({
            "setup": text("bash setup.sh"),
            "start": text("bash init.sh"),
            "url": text(Launch::DEFAULT_URL),
        });
        let expected = json!({"type": "object", "properties": properties, "required": []});
        assert_eq!(tools::spec::<LaunchInput>("verify", "").schema, expected);
    }
}
