//! `continuous`, and the modes that are each one part of it.

use super::{
    catch_up,
    flow::{Branch, Flow, OrHalt, ask, fail},
    judge::{Start, Subject, conclude, judge, rounds},
    opening::{given_spec, import, plan},
    scope::Scope,
    waves::in_waves,
};
use crate::{Criterion, Ending, Goal, Outcome, Status, Task};

pub(super) fn continuous(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let spec = plan(flow, &mut trunk)?;
    in_waves(flow, &spec.sprints, &mut trunk, |flow, track, branch| {
        let own: Vec<_> = spec
            .criteria
            .iter()
            .filter(|c| track.criteria.contains(&c.id))
            .cloned()
            .collect();
        let scope = Scope::whole(flow, &own);
        flow.build(&track.id, branch, |branch| {
            scope.build(Goal::Sprint(track.clone()), branch, None)
        })
        .map(drop)
    })?;
    let start = if spec.sprints.is_empty() {
        Start::Building
    } else {
        Start::Judging
    };
    let scope = Scope::whole(flow, &spec.criteria);
    let verdict = rounds(flow, &scope, &mut trunk, start)?;
    catch_up::finish(flow, &scope, &mut trunk, verdict)
}

pub(super) fn solo(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let criteria = given_spec(flow, &mut trunk)?.unwrap_or_default().criteria;
    build_alone(flow, &mut trunk, &criteria)
}

/// One build, which nobody judges.
pub(super) fn build_alone(
    flow: &mut Flow,
    trunk: &mut Branch,
    criteria: &[Criterion],
) -> OrHalt<Ending> {
    let scope = Scope::whole(flow, criteria);
    let built = flow.build("1", trunk, |branch| scope.build(Goal::Whole, branch, None))?;
    if let Some(reason) = &built.stalled {
        return Ok(Ending::because(Status::Failed, reason));
    }
    catch_up::unjudged(flow, trunk)?;
    Ok(Ending::of(Status::Unverified))
}

pub(super) fn terminal(flow: &mut Flow) -> OrHalt<Ending> {
    ask!(flow, "operate", Task::Operate, Outcome::Operated(_) => Ending::of(Status::Unverified))
}

pub(super) fn evaluate(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let criteria = given_spec(flow, &mut trunk)?.unwrap_or_default().criteria;
    let app = trunk
        .app
        .clone()
        .ok_or_else(|| fail("there is no app to judge".to_owned()))?;
    let scope = Scope::whole(flow, &criteria);
    let verdict = judge(flow, "1", &scope, &mut trunk, Subject::Existing(&app), None)?;
    Ok(conclude(&verdict))
}
