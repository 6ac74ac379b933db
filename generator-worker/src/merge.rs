//! Merges a sprint's branch. The model is called only for a conflict.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use triyoke_agent::{
    Result, StepContext,
    briefing::{
        Briefing, {self},
    },
    prompt,
    tools::{Returned, Tool, ToolContext, spec},
};
use triyoke_domain::{App, Built, Launch, Outcome, Sprint};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use crate::workbench;

struct SubmitMerge {
    workspace: Workspace,
    since: String,
}

pub(crate) async fn merge(
    step: &Arc<StepContext>,
    into: &App,
    from: &App,
    sprint: &Sprint,
) -> Result<Outcome> {
    let (mut conversation, workspace) = workbench::open(step, Some(into)).await?;
    let summary = format!("Merge {}", sprint.title);
    let mut conflicts = Vec::new();
    if !conversation.has_files() {
        step.fetch(&workspace, &from.commit).await?;
        conflicts = workspace.merge(&from.commit.id, &summary).await?;
    }
    let mut stalled = None;
    if !conflicts.is_empty() || !conversation.is_new() {
        conversation.tools.push(Box::new(SubmitMerge {
            workspace: workspace.clone(),
            since: into.commit.id.clone(),
        }));
        let task = Briefing::default()
            .section("Your task", prompt!(step, "merge"))
            .section("The incoming part", briefing::sprint(sprint))
            .section("Files in conflict", briefing::bullets(&conflicts))
            .section("How the app runs", briefing::launch(&into.launch));
        let concluded = conversation
            .run::<()>(
                prompt!(step, "generator"),
                Briefing::of_run(step).text(),
                task.text(),
            )
            .await?;
        stalled = concluded.submitted.err();
    }
    let app =
        workbench::hand_in(step, &workspace, &[into, from], Launch::default(), &summary).await?;
    if let Some(mut reason) = stalled {
        let unresolved = workspace.unresolved(&into.commit.id).await?;
        if !unresolved.is_empty() {
            reason += &format!(
                "; conflict markers are left in {}",
                Vec::from_iter(unresolved.lines()).join(", ")
            );
        }
        return Ok(Outcome::Unfinished { app, reason });
    }
    let tree = Some(workspace.tree_of(&app.commit.id).await?);
    Ok(Outcome::Built(Built {
        app,
        tree,
        summary,
        stalled: None,
        direction: None,
        feature_passes: false,
    }))
}

#[async_trait]
impl Tool for SubmitMerge {
    fn spec(&self) -> ToolSpec {
        spec(
            "submit",
            "Hands in the merge, which is committed for you.",
            json!({"summary": {"type": "string"}}),
            &["summary"],
        )
    }

    async fn call(&self, _: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        Ok(match self.workspace.unresolved(&self.since).await?.trim() {
            "" => Returned::submitted(&()),
            files => Returned::error(format!(
                "Not accepted: these files still hold conflict markers:\n{files}"
            )),
        })
    }
}
