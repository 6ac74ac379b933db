//! Rounds: build, replay what is already proven, have the rest judged, and go again.

use super::{
    Ending, Round,
    flow::{Branch, Flow, Flowing},
    unchanged::{Judged, standing_verdict},
};
use crate::{
    App, Assessment, Build, Built, Criterion, CriterionResult, Evaluation, Goal, Rubric, Sprint,
    Standing, Status, Task, Verdict,
};

/// Up to this many criteria, one evaluator is faster than starting several.
const SMALL_ROUND: usize = 8;
const SMALLEST_SHARE: usize = 4;

/// What a series of rounds must achieve.
pub(super) struct Scope<'a> {
    /// Goes before each round's number in its name.
    pub prefix: String,
    pub sprint: Option<&'a Sprint>,
    pub criteria: &'a [Criterion],
    pub rubric: Rubric,
}

/// How a series of rounds begins.
pub(super) enum Start {
    Building,
    /// The branch's app is built already.
    Judging,
    Fixing(Box<Verdict>),
}

impl<'a> Scope<'a> {
    pub fn whole(flow: &Flow, criteria: &'a [Criterion]) -> Self {
        Self {
            prefix: String::new(),
            sprint: None,
            criteria,
            rubric: flow.rubric(criteria),
        }
    }

    pub fn build(&self, goal: Goal, branch: &Branch, feedback: Option<&Verdict>) -> Build {
        Build {
            goal,
            base: branch.app.clone(),
            criteria: self.criteria.to_vec(),
            rubric: self.rubric.clone(),
            feedback: feedback.cloned(),
            checks: branch.checks.clone(),
        }
    }

    /// The same, but with no rubric if `verdict` has graded all of it.
    fn left_by(&self, verdict: &Verdict) -> Self {
        let graded = verdict.grades.iter().all(|grade| grade.score.is_some());
        let rubric = if graded {
            Rubric::default()
        } else {
            self.rubric.clone()
        };
        Self {
            prefix: self.prefix.clone(),
            rubric,
            ..*self
        }
    }
}

/// Returns the first verdict that passes, or else the last that the job allows.
pub(super) fn rounds(
    flow: &mut Flow,
    scope: &Scope,
    branch: &mut Branch,
    start: Start,
) -> Flowing<Verdict> {
    let mut built_already = matches!(start, Start::Judging);
    let mut last = if let Start::Fixing(verdict) = start {
        Some(*verdict)
    } else {
        None
    };
    let mut number = 0;
    loop {
        number += 1;
        let name = format!("{}{number}", scope.prefix);
        let goal = scope.sprint.cloned().map_or(Goal::Whole, Goal::Sprint);
        let (app, built) = match branch
            .app
            .clone()
            .filter(|_| std::mem::take(&mut built_already))
        {
            Some(app) => (app, None),
            None => {
                let built = flow.build(&name, branch, |branch| {
                    scope.build(goal, branch, last.as_ref())
                })?;
                (built.app.clone(), Some(built))
            }
        };
        let verdict = judge(flow, &name, scope, branch, (&app, built), last.as_ref())?;
        if verdict.passed || number >= flow.job.round_limit() {
            return Ok(verdict);
        }
        last = Some(verdict);
    }
}

pub(super) fn conclude(verdict: &Verdict) -> Ending {
    if verdict.passed {
        Ending::of(Status::Passed)
    } else {
        Ending::because(Status::Failed, verdict.gist())
    }
}

/// Ends a round with a verdict. A build that brings an app which is judged already is set aside for that app.
pub(super) fn judge(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    branch: &mut Branch,
    (app, built): (&App, Option<&Built>),
    last: Option<&Verdict>,
) -> Flowing<Verdict> {
    let criteria = with_regressions(scope.criteria, branch);
    let (app, verdict) = match built
        .and_then(|built| standing_verdict(flow, branch, &scope.prefix, &criteria, built))
    {
        Some((earlier, verdict)) => {
            flow.advance(branch, &earlier);
            (earlier, verdict)
        }
        None => (
            app.clone(),
            judge_anew(flow, name, scope, branch, app, last)?,
        ),
    };
    flow.deliver_checks(branch);
    branch.judged.push(Judged {
        series: scope.prefix.clone(),
        index: flow.progress.rounds.len(),
    });
    flow.progress.rounds.push(Round {
        name: name.to_owned(),
        app,
        summary: built.map(|built| built.summary.clone()).unwrap_or_default(),
        direction: built.and_then(|built| built.direction),
        verdict: verdict.clone(),
    });
    Ok(verdict)
}

/// Judges one commit. Settled criteria are only replayed, and reach an evaluator if their check is red.
fn judge_anew(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    branch: &mut Branch,
    app: &App,
    last: Option<&Verdict>,
) -> Flowing<Verdict> {
    let criteria = with_regressions(scope.criteria, branch);
    let derive = |assessments: &[&Assessment]| {
        Verdict::derive(&app.commit.id, &criteria, &scope.rubric, assessments)
    };
    let mut assessments: Vec<&Assessment> =
        replay(flow, name, app, &criteria, branch, scope.sprint.is_some())?
            .into_iter()
            .collect();
    let replayed = derive(&assessments);
    if replayed.blocker.is_none() {
        let replays = assessments.len();
        let shares = divide(name, app, scope, &replayed, last, flow.job.parallel_limit());
        assessments.extend(evaluate(flow, shares)?);
        let so_far = derive(&assessments);
        if so_far.is_inconclusive() {
            let rest = divide(
                &format!("{name}-again"),
                app,
                &scope.left_by(&so_far),
                &so_far,
                last,
                1,
            );
            assessments.extend(evaluate(flow, rest)?);
        }
        drop_outdated_checks(branch, &replayed, &derive(&assessments));
        note_doubts(branch, &derive(&assessments[replays..]));
        assessments
            .iter()
            .flat_map(|assessment| &assessment.checks)
            .for_each(|check| branch.keep_check(check));
    }
    Ok(derive(&assessments))
}

/// `criteria`, and the settled ones that a check can vouch for.
pub(super) fn with_regressions(criteria: &[Criterion], branch: &Branch) -> Vec<Criterion> {
    let earlier = branch
        .settled
        .iter()
        .filter(|old| !criteria.contains(old) && branch.check_for(old).is_some());
    criteria.iter().chain(earlier).cloned().collect()
}

pub(super) fn replay<'a>(
    flow: &mut Flow<'a>,
    name: &str,
    app: &App,
    criteria: &[Criterion],
    branch: &Branch,
    partial: bool,
) -> Flowing<Option<&'a Assessment>> {
    let checks = criteria
        .iter()
        .filter_map(|criterion| branch.check_for(criterion));
    let checks: Vec<_> = checks.filter(|check| branch.trusts(check)).collect();
    if checks.is_empty() && (partial || flow.job.tests.is_empty()) {
        return Ok(None);
    }
    let task = || Task::Replay {
        app: app.clone(),
        checks: checks.into_iter().cloned().collect(),
        partial,
    };
    flow.assess(&format!("replay-{name}"), task).map(Some)
}

/// A red check stays while its criterion is really broken, and goes if the page has rightly changed.
fn drop_outdated_checks(branch: &mut Branch, replayed: &Verdict, judged: &Verdict) {
    let is_red =
        |it: &&CriterionResult| !matches!(it.standing, Standing::Passed | Standing::Missing);
    for red in replayed.results.iter().filter(is_red) {
        if judged
            .results
            .iter()
            .any(|it| it.criterion == red.criterion && it.passed())
        {
            branch.drop_check(&red.criterion.id);
        }
    }
}

/// What an evaluator found may be something that the criterion's check does not assert, so only an evaluator clears it,
/// and leaves a new check.
fn note_doubts(branch: &mut Branch, by_evaluators: &Verdict) {
    for CriterionResult {
        criterion,
        standing,
        ..
    } in &by_evaluators.results
    {
        match standing {
            Standing::Failed => _ = branch.doubted.insert(criterion.id.clone()),
            Standing::Passed if branch.doubted.remove(&criterion.id) => {
                branch.drop_check(&criterion.id)
            }
            _ => {}
        }
    }
}

/// Asks for all of the steps before it waits for any.
fn evaluate<'a>(
    flow: &mut Flow<'a>,
    evaluations: Vec<(String, Evaluation)>,
) -> Flowing<Vec<&'a Assessment>> {
    let ask =
        |(name, task): (String, Evaluation)| flow.assess(&name, || Task::Evaluate(Box::new(task)));
    let asked: Vec<_> = evaluations.into_iter().map(ask).collect();
    let mut assessments = asked.into_iter().collect::<Flowing<Vec<_>>>()?;
    // An app that started for one evaluator was not at fault where it did not start for another.
    if assessments
        .iter()
        .any(|assessment| assessment.blocker.is_none())
    {
        assessments.retain(|assessment| assessment.blocker.is_none());
    }
    Ok(assessments)
}

/// Shares the open criteria among evaluators. The step that grades comes last.
fn divide(
    name: &str,
    app: &App,
    scope: &Scope,
    replayed: &Verdict,
    last: Option<&Verdict>,
    parallel: usize,
) -> Vec<(String, Evaluation)> {
    let open: Vec<Criterion> = replayed
        .results
        .iter()
        .filter(|r| !r.passed())
        .map(|r| r.criterion.clone())
        .collect();
    let evaluation = |criteria: &[Criterion], rubric: Rubric| {
        let earlier = last
            .into_iter()
            .chain([replayed])
            .flat_map(|verdict| &verdict.results);
        let suspect =
            earlier.filter(|r| r.standing == Standing::Failed && criteria.contains(&r.criterion));
        Evaluation {
            app: app.clone(),
            sprint: scope.sprint.cloned(),
            criteria: criteria.to_vec(),
            needs_page: Criterion::need_page(scope.criteria),
            suspicions: suspect
                .map(|result| (result.criterion.id.clone(), result.note.clone()))
                .collect(),
            since: last
                .filter(|last| last.blocker.is_none())
                .map(|last| last.commit.clone()),
            earlier_findings: last
                .filter(|_| !rubric.0.is_empty())
                .map(|last| last.findings.clone())
                .unwrap_or_default(),
            rubric,
        }
    };
    let grades = !scope.rubric.0.is_empty();
    let shares = (open.len() / SMALLEST_SHARE).min(parallel - usize::from(grades));
    if open.is_empty() && !grades {
        return Vec::new();
    }
    if open.len() <= SMALL_ROUND || shares < 2 {
        return vec![(
            format!("evaluate-{name}"),
            evaluation(&open, scope.rubric.clone()),
        )];
    }
    let share = |index: usize| {
        let criteria = &open[index * open.len() / shares..(index + 1) * open.len() / shares];
        (
            format!("evaluate-{name}-p{}", index + 1),
            evaluation(criteria, Rubric::default()),
        )
    };
    let grade = grades.then(|| {
        (
            format!("grade-{name}"),
            evaluation(&[], scope.rubric.clone()),
        )
    });
    (0..shares).map(share).chain(grade).collect()
}
