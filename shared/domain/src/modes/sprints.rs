//! `sprints`: each sprint is negotiated, built and judged, and then the whole app is.

use super::{
    catch_up,
    flow::{Branch, Flow, OrHalt, ask, fail},
    judge::{Start, rounds},
    opening::{import, plan},
    scope::Scope,
    waves::in_waves,
};
use crate::{Contract, Criterion, Ending, Outcome, Sprint, Task, Verdict};

const MAX_EXCHANGES: u32 = 3;

pub(super) fn sprints(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let spec = plan(flow, &mut trunk)?;
    in_waves(flow, &spec.sprints, &mut trunk, complete)?;
    // A spec that the job brought has criteria of its own and no sprints, and is built in one
    // piece.
    let start = if spec.sprints.is_empty() {
        Start::Building
    } else {
        Start::Judging
    };
    trunk.settle(&spec.criteria);
    let own = flow.progress.own_criteria().collect::<Vec<_>>();
    let criteria: Vec<Criterion> = trunk
        .settled
        .iter()
        .filter(|it| own.contains(it))
        .cloned()
        .collect();
    let scope = Scope {
        prefix: "final-".to_owned(),
        ..Scope::whole(flow, &criteria)
    };
    let verdict = rounds(flow, &scope, &mut trunk, start)?;
    catch_up::finish(flow, &scope, &mut trunk, verdict)
}

/// Negotiates and builds one sprint, and cuts it into parts if it keeps failing.
pub(super) fn complete(flow: &mut Flow, sprint: &Sprint, branch: &mut Branch) -> OrHalt<()> {
    let contract = negotiate(flow, sprint, branch)?;
    flow.progress
        .contracts
        .insert(sprint.id.clone(), contract.clone());
    let Some(verdict) = attempt(flow, sprint, &contract.criteria, branch)? else {
        return Ok(());
    };
    let task = || Task::Split {
        sprint: sprint.clone(),
        contract: contract.criteria.clone(),
        verdict: Box::new(verdict),
    };
    let name = format!("split-{}", sprint.id);
    let parts = ask!(flow, &name, task(), Outcome::Split(parts) => parts)?;
    for part in parts {
        let own: Vec<_> = contract
            .criteria
            .iter()
            .filter(|c| part.criteria.contains(&c.id))
            .cloned()
            .collect();
        if let Some(verdict) = attempt(flow, part, &own, branch)? {
            return Err(fail(format!(
                "sprint {} kept failing after it was cut smaller: {}",
                part.id,
                verdict.gist()
            )));
        }
    }
    branch.settle(&contract.criteria);
    Ok(())
}

/// Builds and judges a sprint's rounds. Returns the last verdict if no round passed.
fn attempt(
    flow: &mut Flow,
    sprint: &Sprint,
    criteria: &[Criterion],
    branch: &mut Branch,
) -> OrHalt<Option<Verdict>> {
    let scope = Scope {
        prefix: format!("{}-", sprint.id),
        sprint: Some(sprint),
        ..Scope::whole(flow, criteria)
    };
    let verdict = rounds(flow, &scope, branch, Start::Building)?;
    if verdict.passed {
        branch.settle(criteria);
    }
    Ok((!verdict.passed).then_some(verdict))
}

/// The sprint's contract. If generator and evaluator cannot agree, the evaluator's last version
/// stands.
fn negotiate(flow: &mut Flow, sprint: &Sprint, branch: &Branch) -> OrHalt<Contract> {
    let mut counter = None;
    let mut exchange = 0;
    let mut contract = loop {
        exchange += 1;
        let propose = || Task::Propose {
            sprint: sprint.clone(),
            settled: branch.settled.clone(),
            counter,
        };
        let name = format!("propose-{}-{exchange}", sprint.id);
        let proposal = ask!(flow, &name, propose(), Outcome::Proposed(proposal) => proposal)?;
        let review = || Task::Review {
            sprint: sprint.clone(),
            proposal: proposal.clone(),
        };
        let name = format!("review-{}-{exchange}", sprint.id);
        let (agreed, amended) = ask!(
            flow, &name, review(),
            Outcome::Reviewed { agreed, contract } => (*agreed, contract)
        )?;
        if agreed {
            break proposal.clone();
        }
        if exchange == MAX_EXCHANGES {
            break amended.clone();
        }
        counter = Some(amended.clone());
    };
    for criterion in &mut contract.criteria {
        criterion.id = flow
            .heritage
            .unused(format!("{}.{}", sprint.id, criterion.id));
    }
    Ok(contract)
}
