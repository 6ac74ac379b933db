//! What goes into `checks.json`. An evaluation rewrites the file that it read, so it must not cost
//! the user a check.

use triyoke_domain::{
    Check, Mode, Verdict,
    text::{counted, headline},
};
use triyoke_runs::RunDetail;

const MAX_NAMED: usize = 10;

pub(super) fn delivered(detail: &RunDetail) -> Vec<Check> {
    let saved = &detail.job.checks;
    let mut checks = detail.artifacts.checks.clone();
    match detail.artifacts.verdict() {
        _ if keeps_all_saved(detail) => return saved.clone(),
        Some(verdict) if keeps_unused(detail) => {
            let lost = distrusted(saved, &checks, verdict);
            checks.extend(lost);
            // A check that a later one overrules must stay before it.
            checks.splice(..0, unused(detail).into_iter().cloned());
        }
        _ => {}
    }
    checks
}

/// Names the saved checks that the run could not use, and says what becomes of them.
pub fn unused_checks(detail: &RunDetail) -> Option<String> {
    let unused = unused(detail);
    let named = unused.iter().take(MAX_NAMED).map(|check| {
        let id = headline(&check.criterion, 40);
        format!("\n- {id}: {}", headline(&check.proves, 120))
    });
    let more =
        (unused.len() > MAX_NAMED).then(|| format!("\n- and {} more", unused.len() - MAX_NAMED));
    let fate = if keeps_unused(detail) {
        "kept in"
    } else {
        "left out of"
    };
    let verb = if unused.len() == 1 { "is" } else { "are" };
    (!unused.is_empty()).then(|| {
        format!(
            "{} did not run, and {verb} {fate} checks.json. A check runs only if exactly one \
             criterion has its words and heading, and no later check takes its place.{}{}",
            counted(unused.len(), "saved check"),
            named.collect::<String>(),
            more.unwrap_or_default()
        )
    })
}

/// An evaluation that only replayed, or was cut short, has made nothing to put in their place.
fn keeps_all_saved(RunDetail { job, artifacts, .. }: &RunDetail) -> bool {
    job.replay_only || job.mode == Mode::Evaluate && artifacts.verdict().is_none()
}

/// Only a pass gives every criterion a check, and so makes the others needless.
fn keeps_unused(detail: &RunDetail) -> bool {
    let has_failed = detail.artifacts.verdict().is_some_and(|it| !it.passed);
    keeps_all_saved(detail) || detail.job.mode == Mode::Evaluate && has_failed
}

/// The saved checks that fit no criterion, or that a later check of their criterion overrules.
fn unused(RunDetail { job, artifacts, .. }: &RunDetail) -> Vec<&Check> {
    let Some(spec) = &artifacts.spec else {
        return Vec::new();
    };
    let mut proven = Vec::new();
    let mut unused = Vec::new();
    for check in job.checks.iter().rev().filter(|check| !check.defect) {
        match Check::matching(std::slice::from_ref(check), &spec.criteria).pop() {
            Some(placed) if placed.failure.is_some() => {}
            Some(placed) if !proven.contains(&placed.criterion) => proven.push(placed.criterion),
            _ => unused.insert(0, check),
        }
    }
    unused
}

/// The saved checks that an evaluator's failure has put out of use. Each is kept as a check of that
/// failure, which must be green but cannot pass its criterion alone.
fn distrusted(saved: &[Check], kept: &[Check], verdict: &Verdict) -> Vec<Check> {
    let open = verdict.results.iter().filter(|result| !result.passed());
    let lost = open.filter_map(|result| {
        let criterion = &result.criterion;
        let fitting = Check::matching(saved, std::slice::from_ref(criterion));
        let own = fitting.into_iter().rfind(|check| check.failure.is_none())?;
        let mut others = kept.iter().filter(|it| it.criterion == criterion.id);
        let is_kept = others.any(|it| it.failure.is_none() || it.steps == own.steps);
        (!is_kept).then(|| Check {
            failure: Some(result.note.clone()),
            ..own
        })
    });
    lost.collect()
}
