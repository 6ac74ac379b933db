//! What one build and its grading say about a variant.

use serde::Serialize;
use triyoke_domain::{Mode, RunId, Standing, Status, Verdict};
use triyoke_runs::RunDetail;

use super::Plan;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trial {
    pub task: String,
    pub variant: String,
    pub repeat: usize,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub build: Option<RunId>,
    pub grade: Option<RunId>,
    /// The share of the task's criteria that passed.
    pub criteria: f64,
    /// Of the build alone. Null if a model's price is unknown.
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    pub grading_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// Paused, or not yet begun.
    Unfinished,
    Error,
}

impl Trial {
    /// The build's own status plays no part in passing: only the grader's verdict does.
    pub fn of(
        plan: &Plan,
        repeat: usize,
        build: Option<&RunDetail>,
        grade: Option<&RunDetail>,
    ) -> Self {
        let verdict = grade.and_then(|grade| grade.artifacts.verdict());
        let (outcome, reason) = match (grade.or(build), verdict) {
            (Some(last), _) if is_void(last) => (Outcome::Error, last.run.reason.clone()),
            (_, Some(verdict)) if verdict.passed => (Outcome::Passed, None),
            (_, Some(verdict)) => (Outcome::Failed, Some(verdict.gist())),
            (Some(last), _) if last.run.status.is_final() && last.artifacts.head.is_none() => {
                (Outcome::Failed, last.run.reason.clone())
            }
            (last, _) => (
                Outcome::Unfinished,
                last.and_then(|last| last.run.reason.clone()),
            ),
        };
        Self {
            task: plan.task.clone(),
            variant: plan.variant.clone(),
            repeat,
            outcome,
            reason,
            build: build.map(|build| build.run.id.clone()),
            grade: grade.map(|grade| grade.run.id.clone()),
            criteria: verdict.map_or(0.0, share_passed),
            cost_usd: build.map_or(Some(0.0), |build| build.run.cost_usd),
            seconds: build.map_or(0.0, |build| build.run.running_seconds),
            grading_usd: grade.map_or(Some(0.0), |grade| grade.run.cost_usd),
        }
    }

    pub fn is_judged(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Failed)
    }
}

/// Whether a run has ended and says nothing about the variant, so that it is worth another attempt.
pub fn is_void(detail: &RunDetail) -> bool {
    match detail.run.status {
        Status::Error | Status::Cancelled => true,
        Status::Failed if detail.run.mode == Mode::Evaluate => {
            !detail.artifacts.verdict().is_some_and(finds_fault)
        }
        _ => false,
    }
}

/// Whether the grader found something wrong. Leaving criteria unjudged does not count.
fn finds_fault(verdict: &Verdict) -> bool {
    verdict.blocker.is_some()
        || verdict
            .results
            .iter()
            .any(|result| result.standing == Standing::Failed)
        || verdict
            .grades
            .iter()
            .any(|grade| grade.score.is_some() && !grade.passed())
}

fn share_passed(verdict: &Verdict) -> f64 {
    verdict
        .results
        .iter()
        .filter(|result| result.passed())
        .count() as f64
        / verdict.results.len().max(1) as f64
}
