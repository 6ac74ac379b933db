//! Results for criteria, recorded one by one so that none is lost to an interruption.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use triyoke_agent::{
    Memory, Result, arguments,
    tools::{Returned, Tool, ToolContext, spec},
};
use triyoke_domain::{Claim, Criterion, Evaluation, Evidence, text::excerpt};
use triyoke_transcript::{Fact, ToolSpec};

use crate::citing;

const MAX_NOTE_BYTES: usize = 4000;
const MAX_CITATIONS: usize = 12;

/// What one step has been asked to judge.
pub(crate) struct Judging {
    pub step: String,
    pub evaluation: Evaluation,
}

/// The evaluator's result for one criterion.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Recorded {
    pub criterion: String,
    pub passed: bool,
    /// What you saw. For a failure: steps, expected, actual, and the file, line and cause if found.
    #[serde(default)]
    #[schemars(!default)]
    pub note: String,
    /// Ids such as ev7, from earlier turns.
    #[serde(default)]
    #[schemars(!default)]
    pub evidence: Vec<String>,
    /// True if the cited calls assert all of the criterion, so that replaying them can stand in for
    /// you.
    #[serde(default)]
    #[schemars(!default)]
    pub check: bool,
}

/// The `record` tool.
pub(crate) struct Record(pub Arc<Judging>);

#[derive(Deserialize, JsonSchema)]
struct Input {
    results: Vec<Recorded>,
}

impl Judging {
    pub fn criterion(&self, id: &str) -> Option<&Criterion> {
        self.evaluation
            .criteria
            .iter()
            .find(|criterion| criterion.id == id)
    }

    /// The last result for each criterion that has one, in the criteria's order.
    pub fn latest<'a>(&self, recorded: impl Iterator<Item = &'a Value>) -> Vec<Recorded> {
        let all: Vec<Recorded> = recorded
            .filter_map(|value| Vec::deserialize(value).ok())
            .flatten()
            .collect();
        let last = |criterion: &Criterion| {
            all.iter()
                .rfind(|result| result.criterion == criterion.id)
                .cloned()
        };
        self.evaluation.criteria.iter().filter_map(last).collect()
    }

    pub fn claim(&self, result: &Recorded, memory: &Memory) -> Claim {
        let cited = result
            .evidence
            .iter()
            .filter_map(|id| citing::evidence(memory, id))
            .take(MAX_CITATIONS);
        let commit = &self.evaluation.app.commit.id;
        Claim {
            criterion: result.criterion.clone(),
            passed: result.passed,
            note: excerpt(&result.note, MAX_NOTE_BYTES),
            evidence: cited
                .map(|evidence| Evidence {
                    step: self.step.clone(),
                    commit: commit.clone(),
                    ..evidence
                })
                .collect(),
        }
    }

    /// Why a result would not count as it stands.
    pub fn objection(&self, result: &Recorded, memory: &Memory) -> Option<String> {
        let id = &result.criterion;
        let Some(criterion) = self.criterion(id) else {
            return Some(format!("{id} is not one of your criteria"));
        };
        if !result.passed {
            return result
                .note
                .trim()
                .is_empty()
                .then(|| format!("{id} needs a note that says what went wrong"));
        }
        let needed = if criterion.interface {
            "a browser call on the app that succeeded"
        } else {
            "a call that succeeded"
        };
        let supported = self
            .claim(result, memory)
            .is_supported(criterion, &self.evaluation.app.commit.id);
        (!supported).then(|| {
            format!("the pass of {id} does not count until it cites the evidence id of {needed}")
        })
    }

    /// The criteria that have no result yet.
    pub fn open(&self, results: &[Recorded]) -> Vec<&str> {
        let ids = self
            .evaluation
            .criteria
            .iter()
            .map(|criterion| criterion.id.as_str());
        ids.filter(|id| results.iter().all(|result| result.criterion != *id))
            .collect()
    }
}

#[async_trait]
impl Tool for Record {
    fn spec(&self) -> ToolSpec {
        let description = "Records results for criteria. A later result replaces an earlier one.";
        spec::<Input>("record", description)
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let Input { mut results } = arguments!(input);
        for result in &mut results {
            // An id that is only guessed now must not come true later.
            result
                .evidence
                .retain(|id| citing::evidence(context.memory, id).is_some());
        }
        let objections: Vec<String> = results
            .iter()
            .filter_map(|result| self.0.objection(result, context.memory))
            .collect();
        let recap = results.iter().map(|result| {
            format!(
                "{} {}",
                result.criterion,
                if result.passed { "passed" } else { "failed" }
            )
        });
        let recap = recap.collect::<Vec<_>>().join(", ");
        let value = json!(results);
        let open = self
            .0
            .open(&self.0.latest(context.recorded().chain([&value])))
            .join(", ");
        let left = if open.is_empty() {
            "Every criterion has a result.".to_owned()
        } else {
            format!("Still open: {open}.")
        };
        let returned = if objections.is_empty() {
            Returned::text(format!("Recorded. {left}"))
        } else {
            Returned::error(format!("Recorded, but {}. {left}", objections.join("; ")))
        };
        Ok(returned.with_fact(Fact::Recorded { recap, value }))
    }
}
