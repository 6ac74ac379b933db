//! Builds the parts of a plan that do not depend on each other at the same time, and merges them one by one.

use super::{
    flow::{Branch, Flow, Flowing, Halt, ask, fail},
    judge::{Scope, Start, replay, rounds, with_regressions},
};
use crate::{Outcome, Rubric, Sprint, Task, Verdict};

/// A wave is every sprint whose dependencies are merged. Merging in the plan's order, whichever sprint ends
/// first, makes the result independent of timing.
pub(super) fn in_waves(
    flow: &mut Flow,
    sprints: &[Sprint],
    trunk: &mut Branch,
    work: impl Fn(&mut Flow, &Sprint, &mut Branch) -> Flowing<()>,
) -> Flowing<()> {
    let mut left: Vec<&Sprint> = sprints.iter().collect();
    while !left.is_empty() {
        // Branches need a common first commit.
        let width = if trunk.app.is_some() { flow.job.parallel_limit() } else { 1 };
        let unblocked = |sprint: &&Sprint| !left.iter().any(|other| sprint.depends_on.contains(&other.id));
        let mut wave: Vec<&Sprint> = left.iter().copied().filter(unblocked).take(width).collect();
        if wave.is_empty() {
            wave.push(left[0]);
        }
        let mut branches = Vec::new();
        for sprint in &wave {
            let mut branch = trunk.clone();
            match work(flow, sprint, &mut branch) {
                Err(Halt::Waiting) => branches.push(None),
                other => branches.push(Some(other.map(|()| branch)?)),
            }
        }
        for (index, (sprint, branch)) in wave.iter().zip(branches).enumerate() {
            match (index, branch.ok_or(Halt::Waiting)?) {
                (0, branch) => *trunk = branch,
                (_, branch) => merge(flow, sprint, trunk, branch)?,
            }
        }
        left.retain(|sprint| !wave.contains(sprint));
    }
    Ok(())
}

fn merge(flow: &mut Flow, sprint: &Sprint, trunk: &mut Branch, branch: Branch) -> Flowing<()> {
    let (Some(into), Some(from)) = (trunk.app.clone(), branch.app) else { return Ok(()) };
    let name = format!("merge-{}", sprint.id);
    let app =
        ask!(flow, &name, Task::Merge { into, from, sprint: sprint.clone() }, Outcome::Built(built) => &built.app)?;
    flow.advance(trunk, app);
    let new = |id: &String| !trunk.settled.iter().any(|criterion| criterion.id == *id);
    let checks: Vec<_> = branch.checks.into_iter().filter(|check| new(&check.criterion)).collect();
    checks.iter().for_each(|check| trunk.keep_check(check));
    trunk.settle(&branch.settled);

    let criteria = with_regressions(&[], trunk);
    let Some(replayed) = replay(flow, &name, app, &criteria, trunk)? else { return Ok(()) };
    let verdict = Verdict::derive(&app.commit.id, &criteria, &Rubric::default(), &[replayed]);
    if verdict.blocker.is_none() && verdict.results.iter().all(|result| result.passed()) {
        return Ok(());
    }
    let rubric = if criteria.is_empty() { flow.rubric(&[]) } else { Rubric::default() };
    let scope = Scope { prefix: format!("{name}-"), sprint: Some(sprint), criteria: &criteria, rubric };
    match rounds(flow, &scope, trunk, Start::Fixing(Box::new(verdict)))? {
        verdict if verdict.passed => Ok(()),
        verdict => Err(fail(format!("sprint {} fails once it is merged: {}", sprint.id, verdict.gist()))),
    }
}
