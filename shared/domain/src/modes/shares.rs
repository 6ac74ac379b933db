//! Shares a round's open criteria among evaluators.

use super::scope::Scope;
use crate::{App, Criterion, Evaluation, Rubric, Standing, Verdict};

/// Up to this many criteria, one evaluator is faster than starting several.
const SMALL_ROUND: usize = 8;
const SMALLEST_SHARE: usize = 4;

/// The named steps that judge what has not passed `so_far`. The step that grades comes last.
pub(super) fn divide(
    name: &str,
    app: &App,
    scope: &Scope,
    so_far: &Verdict,
    last: Option<&Verdict>,
    parallel: usize,
) -> Vec<(String, Evaluation)> {
    let open: Vec<Criterion> = so_far
        .results
        .iter()
        .filter(|result| !result.passed())
        .map(|result| result.criterion.clone())
        .collect();
    let needs_grades = !scope.rubric.0.is_empty();
    if open.is_empty() && !needs_grades {
        return Vec::new();
    }
    let task = |criteria: &[Criterion], rubric: Rubric| {
        evaluation(app, scope, so_far, last, criteria, rubric)
    };
    let shares = (open.len() / SMALLEST_SHARE).min(parallel - usize::from(needs_grades));
    if open.len() <= SMALL_ROUND || shares < 2 {
        let whole = task(&open, scope.rubric.clone());
        return vec![(format!("evaluate-{name}"), whole)];
    }
    let mut steps = Vec::new();
    for index in 0..shares {
        let criteria = &open[index * open.len() / shares..(index + 1) * open.len() / shares];
        let share = task(criteria, Rubric::default());
        steps.push((format!("evaluate-{name}-p{}", index + 1), share));
    }
    if needs_grades {
        steps.push((format!("grade-{name}"), task(&[], scope.rubric.clone())));
    }
    steps
}

/// One evaluator's task, with what is already known against its `criteria`.
fn evaluation(
    app: &App,
    scope: &Scope,
    so_far: &Verdict,
    last: Option<&Verdict>,
    criteria: &[Criterion],
    rubric: Rubric,
) -> Evaluation {
    let suspicions = last
        .into_iter()
        .chain([so_far])
        .flat_map(|verdict| &verdict.results)
        .filter(|result| result.standing == Standing::Failed)
        .filter(|result| criteria.contains(&result.criterion))
        .map(|result| (result.criterion.id.clone(), result.note.clone()))
        .collect();
    let since = last
        .filter(|last| last.blocker.is_none())
        .map(|last| last.commit.clone());
    let earlier_findings = match last {
        Some(last) if !rubric.0.is_empty() => last.findings.clone(),
        _ => Vec::new(),
    };
    Evaluation {
        app: app.clone(),
        sprint: scope.sprint.cloned(),
        criteria: criteria.to_vec(),
        needs_page: Criterion::need_page(scope.criteria),
        rubric,
        suspicions,
        since,
        earlier_findings,
    }
}
