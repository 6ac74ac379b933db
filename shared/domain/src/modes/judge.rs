//! Rounds: build, replay what is already proven, have the rest judged, and go again.

use super::{
    flow::{Branch, Flow, Judged, OrHalt},
    scope::Scope,
    shares::divide,
    unchanged::unchanged_verdict,
};
use crate::{
    App, Assessment, Built, Criterion, Ending, Evaluation, Goal, Round, Standing, Status, Task,
    Verdict,
};

/// How a series of rounds begins.
pub(super) enum Start {
    Building,
    /// The branch's app is built already.
    Judging,
    Fixing(Box<Verdict>),
}

/// What a round judges.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    /// An app that was there before the round.
    Existing(&'a App),
    /// The round's own build.
    Built(&'a Built),
}

impl<'a> Subject<'a> {
    fn app(self) -> &'a App {
        match self {
            Self::Existing(app) => app,
            Self::Built(built) => &built.app,
        }
    }

    fn build(self) -> Option<&'a Built> {
        match self {
            Self::Existing(_) => None,
            Self::Built(built) => Some(built),
        }
    }
}

/// Builds and judges in turn. Returns the first verdict that passes, or else the last that the job
/// allows.
pub(super) fn rounds(
    flow: &mut Flow,
    scope: &Scope,
    branch: &mut Branch,
    start: Start,
) -> OrHalt<Verdict> {
    let existing = match start {
        Start::Judging => branch.app.clone(),
        Start::Building | Start::Fixing(_) => None,
    };
    let mut last = match start {
        Start::Fixing(verdict) => Some(*verdict),
        Start::Building | Start::Judging => None,
    };
    let mut number = 0;
    loop {
        number += 1;
        let name = format!("{}{number}", scope.prefix);
        let subject = match &existing {
            Some(app) if number == 1 => Subject::Existing(app),
            _ => {
                let goal = scope.sprint.cloned().map_or(Goal::Whole, Goal::Sprint);
                let task = |branch: &Branch| scope.build(goal, branch, last.as_ref());
                Subject::Built(flow.build(&name, branch, task)?)
            }
        };
        let verdict = judge(flow, &name, scope, branch, subject, last.as_ref())?;
        if verdict.passed || number >= flow.job.round_limit() {
            return Ok(verdict);
        }
        last = Some(verdict);
    }
}

/// How a run ends whose last verdict this is.
pub(super) fn conclude(verdict: &Verdict) -> Ending {
    if verdict.passed {
        Ending::of(Status::Passed)
    } else {
        Ending::because(Status::Failed, verdict.gist())
    }
}

/// Ends a round with a verdict. A build that equals an app which is judged already gets that app
/// and its verdict.
pub(super) fn judge(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    branch: &mut Branch,
    subject: Subject,
    last: Option<&Verdict>,
) -> OrHalt<Verdict> {
    let criteria = with_regressions(scope.criteria, branch);
    let built = subject.build();
    let unchanged =
        built.and_then(|built| unchanged_verdict(flow, branch, &scope.prefix, &criteria, built));
    let (app, verdict) = if let Some((earlier, verdict)) = unchanged {
        flow.advance(branch, &earlier);
        (earlier, verdict)
    } else {
        let verdict = judge_anew(flow, name, scope, branch, subject.app(), last)?;
        (subject.app().clone(), verdict)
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

/// Judges one commit. Settled criteria are only replayed, and reach an evaluator if their check is
/// red.
fn judge_anew(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    branch: &mut Branch,
    app: &App,
    last: Option<&Verdict>,
) -> OrHalt<Verdict> {
    let criteria = with_regressions(scope.criteria, branch);
    let derive = |assessments: &[&Assessment]| {
        Verdict::derive(&app.commit.id, &criteria, &scope.rubric, assessments)
    };

    let is_partial = scope.sprint.is_some();
    let mut assessments = Vec::from_iter(replay(flow, name, app, &criteria, branch, is_partial)?);
    let replay_count = assessments.len();
    let replayed = derive(&assessments);
    if replayed.blocker.is_some() {
        return Ok(replayed);
    }

    let shares = divide(name, app, scope, &replayed, last, flow.job.parallel_limit());
    assessments.extend(evaluate(flow, shares)?);
    let so_far = derive(&assessments);
    // What the evaluators left unjudged gets one more evaluator.
    if so_far.is_inconclusive() {
        let name = format!("{name}-again");
        let rest = divide(&name, app, &scope.left_by(&so_far), &so_far, last, 1);
        assessments.extend(evaluate(flow, rest)?);
    }

    let verdict = derive(&assessments);
    let by_evaluators = derive(&assessments[replay_count..]);
    drop_outdated_checks(branch, &replayed, &verdict);
    note_doubts(branch, &by_evaluators);
    for check in assessments.iter().flat_map(|assessment| &assessment.checks) {
        branch.keep_check(check);
    }
    Ok(verdict)
}

/// `criteria`, and the settled ones that a check can vouch for.
pub(super) fn with_regressions(criteria: &[Criterion], branch: &Branch) -> Vec<Criterion> {
    let earlier = branch
        .settled
        .iter()
        .filter(|old| !criteria.contains(old) && branch.check_for(old).is_some());
    criteria.iter().chain(earlier).cloned().collect()
}

/// Asks for a step that runs the trusted checks of `criteria` and, unless the app is `partial`, the
/// job's tests. None if there is nothing to run.
pub(super) fn replay<'a>(
    flow: &mut Flow<'a>,
    name: &str,
    app: &App,
    criteria: &[Criterion],
    branch: &Branch,
    partial: bool,
) -> OrHalt<Option<&'a Assessment>> {
    let checks: Vec<_> = criteria
        .iter()
        .filter_map(|criterion| branch.check_for(criterion))
        .filter(|check| branch.trusts(check))
        .collect();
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

/// Drops each red check whose criterion an evaluator has passed, since the page has then rightly
/// changed.
fn drop_outdated_checks(branch: &mut Branch, replayed: &Verdict, judged: &Verdict) {
    for result in &replayed.results {
        let was_red = matches!(result.standing, Standing::Failed | Standing::Unsupported);
        let has_passed = judged
            .results
            .iter()
            .any(|later| later.criterion == result.criterion && later.passed());
        if was_red && has_passed {
            branch.drop_check(&result.criterion.id);
        }
    }
}

/// Doubts each criterion that an evaluator has failed, and clears each that one has passed.
///
/// The fault may be one that the criterion's check does not assert. So only an evaluator clears a
/// doubt, and the old check then goes.
fn note_doubts(branch: &mut Branch, by_evaluators: &Verdict) {
    for result in &by_evaluators.results {
        let id = &result.criterion.id;
        if result.standing == Standing::Failed {
            branch.doubted.insert(id.clone());
        } else if result.passed() && branch.doubted.contains(id) {
            branch.doubted.remove(id);
            branch.drop_check(id);
        }
    }
}

/// The assessments of these evaluator steps. It asks for all of them before it waits for any.
fn evaluate<'a>(
    flow: &mut Flow<'a>,
    evaluations: Vec<(String, Evaluation)>,
) -> OrHalt<Vec<&'a Assessment>> {
    let mut answers = Vec::new();
    for (name, evaluation) in evaluations {
        answers.push(flow.assess(&name, || Task::Evaluate(Box::new(evaluation))));
    }
    let mut assessments = answers.into_iter().collect::<OrHalt<Vec<_>>>()?;
    // An app that started for one evaluator was not at fault where it did not start for another.
    if assessments
        .iter()
        .any(|assessment| assessment.blocker.is_none())
    {
        assessments.retain(|assessment| assessment.blocker.is_none());
    }
    Ok(assessments)
}
