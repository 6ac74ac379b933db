//! The evaluator's `submit`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_agent::tools::{Submit, Tool, ToolContext};
use triyoke_domain::{Score, text::excerpt};

use crate::record::Judging;

/// How often a submission is refused. After that it is taken as it is, and what it lacks counts
/// against the round.
const MAX_REFUSALS: u32 = 2;
const MAX_FINDINGS: usize = 40;
const MAX_TEXT_BYTES: usize = 4000;

/// What the evaluator submits, beside the results that it has recorded.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Submission {
    /// Faults that no criterion's note covers, worst first.
    #[serde(default)]
    pub findings: Vec<String>,
    /// One for each rubric line, if you were given a rubric.
    #[serde(default)]
    pub scores: Vec<ScoreInput>,
    /// Two or three sentences.
    pub summary: String,
}

/// A score as the evaluator submits it. The reason comes first, so that the score follows from it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ScoreInput {
    name: String,
    /// What you saw, and what would raise it.
    reason: String,
    /// 0 to 10.
    score: f64,
}

impl From<ScoreInput> for Score {
    fn from(input: ScoreInput) -> Self {
        Self {
            name: input.name,
            score: input.score,
            reason: input.reason,
        }
    }
}

pub(crate) fn submit(judging: Arc<Judging>) -> Box<dyn Tool> {
    let accept = move |submission, context: &ToolContext| accept(submission, &judging, context);
    Submit::boxed(
        "Ends your evaluation. Code derives the verdict from what you recorded.",
        accept,
    )
}

fn accept(
    mut submission: Submission,
    judging: &Judging,
    context: &ToolContext,
) -> Result<Submission, String> {
    let memory = context.memory;
    let evaluation = &judging.evaluation;
    let results = judging.latest(context.recorded());
    let mut problems: Vec<String> = results
        .iter()
        .filter_map(|result| judging.objection(result, memory))
        .collect();
    problems.extend(
        judging
            .open(&results)
            .into_iter()
            .map(|id| format!("{id} has no result")),
    );

    let lines = &evaluation.rubric.0;
    submission.scores.retain(|score| {
        (0.0..=10.0).contains(&score.score) && lines.iter().any(|line| line.name == score.name)
    });
    let ungraded = lines.iter().filter(|line| {
        submission
            .scores
            .iter()
            .all(|score| score.name != line.name)
    });
    problems.extend(ungraded.map(|line| format!("{} has no score from 0 to 10", line.name)));
    let has_looked = if evaluation.needs_page {
        memory.has_seen_page()
    } else {
        !memory.observations.is_empty()
    };
    if !lines.is_empty() && !has_looked {
        problems.push("scores do not count until you have used the app yourself".to_owned());
        submission.scores.clear();
    }
    if !problems.is_empty() && memory.refused_submits < MAX_REFUSALS {
        return Err(problems.join("; "));
    }
    let findings = submission
        .findings
        .iter()
        .take(MAX_FINDINGS)
        .map(|finding| excerpt(finding, MAX_TEXT_BYTES))
        .collect();
    Ok(Submission {
        summary: excerpt(&submission.summary, MAX_TEXT_BYTES),
        findings,
        scores: submission.scores,
    })
}
