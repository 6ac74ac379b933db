//! Lets an analyst page through transcripts that would not fit its window.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_agent::{
    Result, arguments,
    tools::{Returned, Tool, ToolContext, ToolSpec, spec},
};
use triyoke_domain::{RunId, StepId};
use triyoke_runs::{RunDetail, Runs};
use triyoke_transcript::Entry;

use super::{Subjects, pages};

const PAGE_BYTES: usize = 24_000;
/// Shared among the steps of a run.
const FIRST_OUTLINES_BYTES: usize = 48_000;

pub(super) struct Transcript {
    pub runs: Runs,
    pub subjects: Arc<Subjects>,
}

#[derive(Deserialize)]
struct Input {
    run: RunId,
    step: String,
    from: Option<usize>,
    to: Option<usize>,
    #[serde(default)]
    outline: bool,
}

impl Transcript {
    /// The start of each step's outline, which for most runs is all of it.
    pub async fn first_outlines(&self, detail: &RunDetail) -> Result<String> {
        let spoken: Vec<_> = detail.steps.iter().filter(|step| step.turns > 0).collect();
        let mut outlines = Vec::new();
        for step in &spoken {
            let entries = self.entries(&detail.run.id.step(&step.name)).await?;
            let outline = pages::outline(
                &entries,
                1..=usize::MAX,
                FIRST_OUTLINES_BYTES / spoken.len(),
            );
            outlines.push(format!("## {}\n\n{outline}", step.name));
        }
        Ok(outlines.join("\n\n"))
    }

    async fn entries(&self, step: &StepId) -> Result<Vec<Entry>> {
        Ok(self.runs.transcript(step, 0, usize::MAX).await?)
    }
}

#[async_trait]
impl Tool for Transcript {
    fn spec(&self) -> ToolSpec {
        let description = "Reads a step's turns: what the agent said, its calls and their results. Turn 0 is the task \
            that it was given. A page says where it stopped. Long texts are cut less when you ask for one turn.";
        let properties = json!({
            "run": {"type": "string"},
            "step": {"type": "string"},
            "from": {"type": "integer", "description": "The first turn; 1 by default."},
            "to": {"type": "integer", "description": "The last turn; by default as many as fit."},
            "outline": {"type": "boolean", "description": "One line for each turn."},
        });
        spec("transcript", description, properties, &["run", "step"])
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
