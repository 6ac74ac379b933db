//! Rounds: build, judge, and go again.

use super::{
    flow::{Branch, Flow, Judged, OrHalt},
    format_1::stored_verdict,
    prove::prove,
    scope::Scope,
    unchanged::unchanged_verdict,
};
use crate::{App, Built, Criterion, Ending, Goal, Round, Status, Verdict};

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
        let app = subject.app();
        let verdict = match stored_verdict(flow, name, branch) {
            Some(verdict) => verdict,
            None => prove(flow, name, &scope.with(&criteria), branch, app, last)?,
        };
        (app.clone(), verdict)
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

/// `criteria`, and those that have passed before and must go on passing.
fn with_regressions(criteria: &[Criterion], branch: &Branch) -> Vec<Criterion> {
    let earlier = branch.settled.iter().filter(|old| !criteria.contains(old));
    criteria.iter().chain(earlier).cloned().collect()
}
