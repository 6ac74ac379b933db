//! Lets an analyst page through transcripts that would not fit its window.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    OtherRuns, Result, arguments,
    tools::{Returned, Tool, ToolContext, ToolSpec, spec},
};
use triyoke_domain::{RunId, StepId};
use triyoke_runs::RunDetail;
use triyoke_transcript::Entry;

use super::{pages, subjects::Subjects};

const PAGE_BYTES: usize = 24_000;
/// The size of the outlines in an analyst's task, for all steps of a run together.
const FIRST_OUTLINES_BYTES: usize = 48_000;

/// The `transcript` tool.
pub(super) struct TranscriptTool {
    pub runs: OtherRuns,
    pub subjects: Arc<Subjects>,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    #[schemars(with = "String")]
    run: RunId,
    step: String,
    /// The first turn; 1 by default.
    from: Option<usize>,
    /// The last turn; by default as many as fit.
    to: Option<usize>,
    /// One line for each turn.

    #[serde(default)]
    outline: bool,
}

impl TranscriptTool {
    /// The start of each step's outline, which for most runs is all of it.
    pub async fn first_outlines(&self, detail: &RunDetail) -> Result<String> {
        let with_turns: Vec<_> = detail.steps.iter().filter(|step| step.turns > 0).collect();
        let mut outlines = Vec::new();
        for step in &with_turns {
            let entries = self.entries(&detail.run.id.step(&step.name)).await?;
            let outline = pages::outline(
                &entries,
                1..=usize::MAX,
                FIRST_OUTLINES_BYTES / with_turns.len(),
            );
            outlines.push(format!("## {}\n\n{outline}", step.name));
        }
        Ok(outlines.join("\n\n"))
    }

    async fn entries(&self, step: &StepId) -> Result<Vec<Entry>> {
        self.runs.transcript(step, usize::MAX).await
    }
}

#[async_trait]
impl Tool for TranscriptTool {
    fn spec(&self) -> ToolSpec {
        let description = "Reads a step's turns: what the agent said, its calls and their results. Turn 0 is the task \
            that it was given. A page says where it stopped. Long texts are cut less when you ask for one turn.";
        spec::<Input>("transcript", description)
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let Input {
            run,
            step,
            from,
            to,
            outline,
        } = arguments!(input);
        if let Err(problem) = self.subjects.turns(&run, &step) {
            return Ok(Returned::error(problem));
        }
        let entries = self.entries(&run.step(&step)).await?;
        let turns = from.unwrap_or(1)..=to.unwrap_or(usize::MAX);
        let render = if outline {
            pages::outline
        } else {
            pages::in_full
        };
        Ok(Returned::text(render(&entries, turns, PAGE_BYTES)))
    }
}
