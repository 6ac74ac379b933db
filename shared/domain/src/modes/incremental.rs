//! `incremental`: one feature for each fresh conversation, and then the evaluator judges them all.

use std::collections::VecDeque;

use super::{
    catch_up,
    flow::{Flow, OrHalt, ask, fail},
    judge::{Start, rounds},
    opening::{freeze, given_spec, import},
    scope::Scope,
};
use crate::{Ending, Goal, Outcome, Task};

pub(super) fn incremental(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let given = given_spec(flow, &mut trunk)?;
    let task = || Task::Initialize {
        base: trunk.app.clone(),
    };
    let (app, written) =
        ask!(flow, "initialize", task(), Outcome::Initialized { app, spec } => (app, spec))?;
    flow.advance(&mut trunk, app);
    let features = freeze(flow, &mut trunk, given.unwrap_or_else(|| written.clone()))?.criteria;

    let mut failing: VecDeque<_> = features.iter().collect();
    let mut passing = Vec::new();
    let mut conversations = 0;
    let mut without_progress = 0;
    while let Some(feature) = failing.pop_front() {
        conversations += 1;
        let scope = Scope::whole(flow, std::slice::from_ref(feature));
        let goal = || Goal::Feature {
            passing: passing.clone(),
        };
        let name = format!("f{conversations}");
        let built = flow.build(&name, &mut trunk, |branch| {
            scope.build(goal(), branch, None)
        })?;
        if built.feature_passes {
            passing.push(feature.id.clone());
            without_progress = 0;
            continue;
        }
        // A feature that does not pass waits behind the others, which may be what it lacks.
        failing.push_back(feature);
        without_progress += 1;
        if without_progress >= flow.job.round_limit() {
            let done = passing.len();
            let all = features.len();
            return Err(fail(format!(
                "incomplete: {done} of {all} features pass, after {without_progress} conversations without progress"
            )));
        }
    }
    let scope = Scope::whole(flow, &features);
    let verdict = rounds(flow, &scope, &mut trunk, Start::Judging)?;
    catch_up::finish(flow, &scope, &mut trunk, verdict)
}
