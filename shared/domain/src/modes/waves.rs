//! Builds the parts of a plan that do not depend on each other at the same time, and merges them
//! one by one.

use super::{
    flow::{Branch, Flow, Halt, OrHalt, ask, fail},
    judge::{Start, rounds},
    prove::replay,
    scope::Scope,
};
use crate::{Outcome, Rubric, Sprint, Task, proof::Ledger};

/// Does `work` on each sprint, wave by wave. A wave is every sprint whose dependencies are merged.
///
/// Merging in the plan's order, whichever sprint ends first, makes the result independent of
/// timing.
pub(super) fn in_waves(
    flow: &mut Flow,
    sprints: &[Sprint],
    trunk: &mut Branch,
    work: impl Fn(&mut Flow, &Sprint, &mut Branch) -> OrHalt<()>,
) -> OrHalt<()> {
    let mut left: Vec<&Sprint> = sprints.iter().collect();
    while !left.is_empty() {
        // Branches need a common first commit.
        let width = if trunk.app.is_some() {
            flow.job.parallel_limit()
        } else {
            1
        };
        let unblocked = |sprint: &&Sprint| {
            !left
                .iter()
                .any(|other| sprint.depends_on.contains(&other.id))
        };
        let mut wave: Vec<&Sprint> = left.iter().copied().filter(unblocked).take(width).collect();
        if wave.is_empty() {
            wave.push(left[0]);
        }
        let base = trunk.clone();
        let mut branches = Vec::new();
        for (index, sprint) in wave.iter().enumerate() {
            let mut branch = Branch {
                book: base.book.for_branch(index, wave.len()),
                ..base.clone()
            };
            let state = work(flow, sprint, &mut branch);
            branches.push((*sprint, branch, state));
        }
        // However the run ends from here on, it delivers the first branch, and all the others can
        // be fetched.
        flow.progress.head = branches[0].1.app.clone();
        flow.deliver_checks(&branches[0].1);
        for (sprint, branch, _) in branches
            .iter()
            .skip(1)
            .filter(|(_, branch, _)| branch.app != base.app)
        {
            flow.progress
                .unmerged
                .extend(branch.app.clone().map(|app| (sprint.id.clone(), app)));
        }
        if let Some(ended) = branches
            .iter()
            .position(|(.., state)| matches!(state, Err(Halt::End(_))))
        {
            return branches.swap_remove(ended).2;
        }
        for (index, (sprint, branch, state)) in branches.into_iter().enumerate() {
            state?;
            if index == 0 {
                *trunk = branch
            } else {
                merge(flow, sprint, trunk, &base, branch)?
            }
        }
        left.retain(|sprint| !wave.contains(sprint));
    }
    Ok(())
}

fn merge(
    flow: &mut Flow,
    sprint: &Sprint,
    trunk: &mut Branch,
    base: &Branch,
    branch: Branch,
) -> OrHalt<()> {
    let (Some(into), Some(from)) = (trunk.app.clone(), branch.app) else {
        return Ok(());
    };
    let name = format!("merge-{}", sprint.id);
    let task = || Task::Merge {
        into,
        from,
        sprint: sprint.clone(),
    };
    let app = ask!(flow, &name, task(), Outcome::Built(built) => &built.app)?;
    flow.advance(trunk, app);
    flow.progress.unmerged.remove(&sprint.id);
    trunk.book.merge(&base.book, &branch.book);
    trunk.settle(&branch.settled);
    flow.deliver_checks(trunk);

    let criteria = trunk.settled.clone();
    let mut ledger = Ledger::new(&app.commit.id, &criteria, trunk.book.clone(), true);
    if let Some(replayed) = replay(flow, &name, app, ledger.unreplayed(), false)? {
        ledger.take_replay(replayed);
    }
    if !ledger.is_blocked() && !ledger.has_red_check() {
        return Ok(());
    }
    let verdict = ledger.verdict(&Rubric::default());
    let scope = Scope {
        prefix: format!("{name}-"),
        sprint: Some(sprint),
        criteria: &criteria,
        rubric: Rubric::default(),
    };
    match rounds(flow, &scope, trunk, Start::Fixing(Box::new(verdict)))? {
        verdict if verdict.passed => Ok(()),
        verdict => Err(fail(format!(
            "sprint {} fails once it is merged: {}",
            sprint.id,
            verdict.gist()
        ))),
    }
}
