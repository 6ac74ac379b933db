//! The evaluator's `submit`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_agent::tools::{Submit, Tool, ToolContext};
use triyoke_domain::{Score, text::excerpt};

use crate::{desk::Desk, notes::Notes};

/// How often a submission is refused. After that it is taken as it is, and what it lacks counts
/// against the round.
const MAX_REFUSALS: u32 = 2;
const MAX_FINDINGS: usize = 40;
const MAX_TEXT_BYTES: usize = 4000;

/// What the evaluator submits, beside its checks.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Submission {
    /// Milder faults, worst first.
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

pub(crate) fn submit(desk: Arc<Desk>) -> Box<dyn Tool> {
    let accept = move |submission, context: &ToolContext| accept(submission, &desk, context);
    Submit::boxed(
        "Ends your evaluation. The verdict comes from a replay of your checks.",
        accept,
    )
}

fn accept(
    mut submission: Submission,
    desk: &Desk,
    context: &ToolContext,
) -> Result<Submission, String> {
    let memory = context.memory;
    let evaluation = &desk.evaluation;
    let notes = Notes::read(context.recorded());
    let seen = Notes::read(memory.recorded.iter());
    let judged = |notes: &Notes, id| {
        notes
            .case(id)
            .green
            .map(|check| check.judged)
            .unwrap_or_default()
    };
    let mut ids = evaluation
        .criteria
        .iter()
        .map(|criterion| criterion.id.as_str());
    if let Some(id) = ids.find(|id| {
        !judged(&notes, id)
            .iter()
            .all(|it| judged(&seen, id).contains(it))
    }) {
        return Err(format!(
            "you have not yet seen the pictures of {id}; judge them, and submit again"
        ));
    }
    let open = notes.open(&evaluation.criteria).into_iter();
    let mut problems: Vec<String> = open
        .map(|id| format!("{id} has neither a green `check` nor a `fail`"))
        .collect();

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
    let has_looked = memory.has_seen_page
        || seen
            .checks()
            .any(|check| check.uses_browser() || !evaluation.needs_page)
        || memory.has_run_command && !evaluation.needs_page;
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
