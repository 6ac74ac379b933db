//! Merges a sprint's branch, or one of the remote's. The model is called only for a conflict.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde_json::Value;
use triyoke_agent::{
    Conversation, Result, StepContext,
    briefing::{self, Briefing},
    prompt,
    tools::{Returned, Tool, ToolContext, spec},
};
use triyoke_domain::{App, Built, Incoming, Launch, Outcome, Sprint, text::headline};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use crate::workbench;

#[derive(JsonSchema)]
#[expect(
    dead_code,
    reason = "the summary is only for those who read the transcript"
)]
struct Input {
    summary: String,
}

/// A `submit` that accepts a merge once no conflict marker is left, unless it was given up.
struct SubmitMerge {
    workspace: Workspace,
    since: String,
    incoming: String,
}

/// The commits that come in.
struct Other<'a> {
    app: &'a App,
    /// For the commit's subject.
    name: &'a str,
    /// For the model.
    account: String,
}

pub(crate) async fn merge(
    step: &StepContext,
    into: &App,
    from: &App,
    sprint: &Sprint,
) -> Result<Outcome> {
    let other = Other {
        app: from,
        name: &sprint.title,
        account: briefing::sprint(sprint),
    };
    Ok(match join(step, into, other, true).await? {
        Outcome::Merged { built, .. } => Outcome::Built(built),
        unfinished => unfinished,
    })
}

pub(crate) async fn catch_up(
    step: &StepContext,
    into: &App,
    from: &Incoming,
    may_resolve: bool,
) -> Result<Outcome> {
    let other = Other {
        app: &App {
            commit: from.commit.clone(),
            launch: into.launch.clone(),
        },
        name: &from.name,
        account: format!(
            "Commits that others have made on {} meanwhile. Read them with `git log`, and undo none of them.",
            from.name
        ),
    };
    Ok(match join(step, into, other, may_resolve).await? {
        // The run keeps its last sound commit, from which a retry merges again.
        Outcome::Unfinished { reason, .. } => Outcome::Stalled(reason),
        outcome => outcome,
    })
}

async fn join(
    step: &StepContext,
    into: &App,
    other: Other<'_>,
    may_resolve: bool,
) -> Result<Outcome> {
    let (agent, workspace) = workbench::open(step, Some(into)).await?;
    let from = other.app;
    let summary = format!("Merge {}", other.name);
    let mut conflicts = Vec::new();
    if !agent.has_files() {
        step.fetch(&workspace, &from.commit).await?;
        conflicts = workspace.merge(&from.commit.id, &summary).await?;
    }
    let had_conflict = !conflicts.is_empty() || !agent.is_new();
    if had_conflict && !may_resolve {
        return Ok(Outcome::Stalled(format!(
            "it conflicts with {} in {}, and no round is left; retry it with more",
            other.name,
            headline(&conflicts.join(", "), 300)
        )));
    }
    let mut stalled = None;
    if had_conflict {
        let submit = Box::new(SubmitMerge {
            workspace: workspace.clone(),
            since: into.commit.id.clone(),
            incoming: from.commit.id.clone(),
        });
        let task = Briefing::default()
            .section("Your task", prompt!(step, "merge"))
            .section("The incoming part", other.account)
            .section("Files in conflict", briefing::bullets(&conflicts))
            .section("How the app runs", briefing::launch(&into.launch));
        let conversation = Conversation {
            shared: Briefing::of_run(step).text(),
            task: task.text(),
            ..workbench::conversation(step, &workspace, vec![submit])
        };
        let concluded = agent.run::<()>(conversation).await?;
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
    let built = Built {
        app,
        tree,
        summary,
        stalled: None,
        direction: None,
        feature_passes: false,
    };
    Ok(Outcome::Merged {
        built,
        had_conflict,
    })
}

#[async_trait]
impl Tool for SubmitMerge {
    fn spec(&self) -> ToolSpec {
        spec::<Input>("submit", "Hands in the merge, which is committed for you.")
    }

    async fn call(&self, _: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        // The commit would claim to hold the incoming work, and so undo it.
        if !self.workspace.is_merging(&self.incoming).await? {
            return Ok(Returned::error(format!(
                "Not accepted: the merge was given up. Run `git merge {}` again, and resolve it.",
                self.incoming
            )));
        }
        Ok(match self.workspace.unresolved(&self.since).await?.trim() {
            "" => Returned::submitted(&()),
            files => Returned::error(format!(
                "Not accepted: these files still hold conflict markers:\n{files}"
            )),
        })
    }
}
