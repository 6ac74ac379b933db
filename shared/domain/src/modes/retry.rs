//! A retry: more rounds on a failed run's code, with its criteria and its findings.

use super::{
    catch_up,
    continuous::build_alone,
    flow::{Flow, OrHalt},
    judge::{Start, rounds},
    opening::import,
    scope::Scope,
    sprints::complete,
    waves::in_waves,
};
use crate::{Criterion, Ending, Mode, Retried, Sprint};

pub(super) fn retry(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let Retried {
        base,
        spec,
        contracts,
        verdict,
    } = flow.heritage.retried.clone().unwrap_or_default();
    // It is still the same change, so it is held to blame for all that the failed run did.
    flow.progress.base = base;
    let sprints = spec.iter().flat_map(|spec| &spec.sprints);
    let is_unbegun =
        |it: &&Sprint| flow.job.mode == Mode::Sprints && !contracts.contains_key(&it.id);
    let unbegun: Vec<Sprint> = sprints.filter(is_unbegun).cloned().collect();
    flow.progress.spec = spec;
    flow.progress.contracts = contracts;
    in_waves(flow, &unbegun, &mut trunk, complete)?;

    let own = flow
        .progress
        .own_criteria()
        .filter(|it| trunk.settled.contains(it));
    let criteria: Vec<Criterion> = own.cloned().collect();
    if flow.job.mode == Mode::Solo {
        return build_alone(flow, &mut trunk, &criteria);
    }
    let start = match verdict {
        _ if !unbegun.is_empty() => Start::Judging,
        Some(verdict) => Start::Fixing(Box::new(verdict)),
        // It had passed, and failed only at a merge.
        None if flow.heritage.open.is_empty() && !criteria.is_empty() => Start::Judging,
        None => Start::Building,
    };
    let scope = Scope::whole(flow, &criteria);
    let verdict = rounds(flow, &scope, &mut trunk, start)?;
    catch_up::finish(flow, &scope, &mut trunk, verdict)
}
