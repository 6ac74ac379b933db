//! Lets a run go on that was stored in format 1, when an evaluator's word could pass a criterion.

use super::flow::{Branch, Flow};
use crate::{Outcome, Standing, Verdict};

/// The verdict of the round `name`, if it was given in format 1. It stands, and its checks go into
/// the branch's book, to be tried under today's rules when they are next replayed.
pub(super) fn stored_verdict(flow: &Flow, name: &str, branch: &mut Branch) -> Option<Verdict> {
    let round = flow.known.rounds.iter().find(|round| round.name == name)?;
    let verdict = Some(&round.verdict).filter(|verdict| verdict.outcomes.is_none())?;
    let evaluator = format!("evaluate-{name}");
    let is_of_round = |step: &str| {
        let suffix = step.strip_prefix(&evaluator);
        suffix.is_some_and(|it| it.is_empty() || it.starts_with('-'))
    };
    let steps = flow.finished.iter().filter(|step| is_of_round(&step.name));
    let checks = steps.flat_map(|step| match &step.outcome {
        Outcome::Assessed(assessment) => &assessment.checks[..],
        _ => &[],
    });
    for result in &verdict.results {
        let criterion = &result.criterion;
        if result.standing == Standing::Failed {
            branch.book.drop_checks(&criterion.id);
        } else if let Some(check) = checks.clone().find(|it| it.criterion == criterion.id) {
            branch.book.keep(check.clone(), criterion);
        }
    }
    Some(verdict.clone())
}
