//! Takes in what others have committed on the remote, so that what is pushed is what was judged.

use super::{
    flow::{Branch, Flow, OrHalt, ask, fail},
    judge::{Subject, conclude, judge},
    scope::Scope,
};
use crate::{App, Ending, Fetched, Goal, Outcome, Rubric, Task, Verdict};

/// A busy base may move during every replay. The delivery still refuses a conflict.
const MAX_CATCH_UPS: u32 = 3;

/// Puts a later change on top of the branch that the app was last delivered to.
pub(super) fn at_start(flow: &mut Flow, trunk: &mut Branch) -> OrHalt<()> {
    // A retry begins with the verdict on the very code that failed.
    if flow.heritage.delivered.is_some() && !flow.job.retry {
        let mut rounds_left = u32::MAX;
        take_in(flow, "start", trunk, &mut rounds_left)?;
        flow.progress.base = trunk.app.clone();
    }
    Ok(())
}

/// Brings an app that nobody judges up to date.
pub(super) fn unjudged(flow: &mut Flow, trunk: &mut Branch) -> OrHalt<()> {
    let mut rounds_left = u32::MAX;
    take_in(flow, "1", trunk, &mut rounds_left).map(drop)
}

/// How a run ends whose rounds in `scope` have come to `verdict`. An app that has passed must pass
/// again with what the remote has gained. A conflict costs a round, and so does each repair.
pub(super) fn finish(
    flow: &mut Flow,
    scope: &Scope,
    trunk: &mut Branch,
    mut verdict: Verdict,
) -> OrHalt<Ending> {
    let spent = trunk.judged.iter().filter(|it| it.series == scope.prefix);
    let mut rounds_left = flow.job.round_limit().saturating_sub(spent.count() as u32);
    for number in 1..=MAX_CATCH_UPS {
        if !verdict.passed {
            break;
        }
        let Some(fetched) = take_in(flow, &number.to_string(), trunk, &mut rounds_left)? else {
            break;
        };
        let name = format!("merged-{number}");
        let scope = Scope {
            prefix: format!("{name}-"),
            ..scope.with(scope.criteria)
        };
        verdict = replay_merged(flow, &name, &scope, trunk, fetched, verdict)?;
        verdict = repair(flow, &scope, trunk, verdict, &mut rounds_left)?;
        if !verdict.passed {
            return Err(fail(format!(
                "it fails once it is merged with {}: {}",
                fetched.names(),
                verdict.gist()
            )));
        }
    }
    Ok(conclude(&verdict))
}

/// Looks at the remote, and merges what is new there. None if nothing is.
fn take_in<'a>(
    flow: &mut Flow<'a>,
    name: &str,
    trunk: &mut Branch,
    rounds_left: &mut u32,
) -> OrHalt<Option<&'a Fetched>> {
    // A new app shares no history with any branch.
    let has_upstream = flow.job.deliver.is_some() && flow.progress.base.is_some();
    let Some(mut app) = trunk.app.clone().filter(|_| has_upstream) else {
        return Ok(None);
    };
    let task = Task::Fetch {
        head: app.commit.clone(),
        target: flow.progress.target.clone(),
    };
    let fetched = ask!(flow, &format!("fetch-{name}"), task, Outcome::Fetched(it) => it)?;
    flow.progress.target = Some(fetched.target.clone());
    let may_resolve = *rounds_left > 0;
    let mut has_cost_a_round = false;
    for (number, incoming) in (1..).zip(&fetched.incoming) {
        if incoming.replaces {
            app.commit = incoming.commit.clone();
        } else {
            let task = Task::CatchUp {
                into: app,
                from: incoming.clone(),
                may_resolve,
            };
            let (merged, had_conflict): (&App, &bool) = ask!(
                flow, &format!("merge-in-{name}-{number}"), task,
                Outcome::Merged { built, had_conflict } => (&built.app, had_conflict)
            )?;
            app = merged.clone();
            has_cost_a_round |= had_conflict;
        }
        flow.advance(trunk, &app);
    }
    *rounds_left = rounds_left.saturating_sub(has_cost_a_round.into());
    Ok(Some(fetched).filter(|it| !it.incoming.is_empty()))
}

/// Judges the merged app. It keeps the grades that it `passed` with, so green checks need no model.
fn replay_merged(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    trunk: &mut Branch,
    fetched: &Fetched,
    passed: Verdict,
) -> OrHalt<Verdict> {
    let app = trunk.app.clone();
    let app = app.ok_or_else(|| fail("there is no app to judge".to_owned()))?;
    // Grades are all that a design with no criteria is judged by.
    let needs_grades = passed.results.is_empty();
    let replayed = Scope {
        rubric: match needs_grades {
            true => scope.rubric.clone(),
            false => Rubric::default(),
        },
        ..scope.with(scope.criteria)
    };
    let subject = Subject::Existing(&app);
    let mut verdict = judge(flow, name, &replayed, trunk, subject, Some(&passed))?;
    if !needs_grades {
        verdict.grades = passed.grades;
    }
    if verdict.passed {
        verdict.summary = passed.summary;
        verdict.screenshots = passed.screenshots;
        let new = std::mem::replace(&mut verdict.findings, passed.findings);
        for finding in new {
            if !verdict.findings.contains(&finding) {
                verdict.findings.push(finding);
            }
        }
    } else {
        verdict.findings.push(format!(
            "It passed until other people's commits on {} were merged in. Their changes must stay.",
            fetched.names()
        ));
    }
    if let Some(round) = flow.progress.rounds.last_mut() {
        round.summary = format!("Merge {}", fetched.names());
        round.verdict = verdict.clone();
    }
    Ok(verdict)
}

/// Sends the app back to the generator until it passes, or no round is left.
fn repair(
    flow: &mut Flow,
    scope: &Scope,
    trunk: &mut Branch,
    mut verdict: Verdict,
    rounds_left: &mut u32,
) -> OrHalt<Verdict> {
    let mut number = 0;
    while !verdict.passed && *rounds_left > 0 {
        *rounds_left -= 1;
        number += 1;
        let name = format!("{}{number}", scope.prefix);
        let task = |branch: &Branch| scope.build(Goal::Whole, branch, Some(&verdict));
        let subject = Subject::Built(flow.build(&name, trunk, task)?);
        verdict = judge(flow, &name, scope, trunk, subject, Some(&verdict))?;
    }
    Ok(verdict)
}
