//! `design`: rework a frontend until its scores level off, and deliver the best round.

use super::{
    catch_up,
    flow::{Branch, Flow, OrHalt, fail},
    judge::{Subject, judge},
    opening::{given_spec, import},
    prove::replay,
    scope::Scope,
};
use crate::{Check, Direction, Ending, Goal, Round, Verdict, proof::Book};

const FEWEST_ROUNDS: usize = 5;
/// Scores have levelled off when this many rounds in a row gain less than `REAL_GAIN` on the best
/// before.
const PATIENCE: usize = 2;
const REAL_GAIN: f64 = 0.25;

pub(super) fn design(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let criteria = given_spec(flow, &mut trunk)?.unwrap_or_default().criteria;
    let scope = Scope::whole(flow, &criteria);
    let mut books = Vec::new();
    let reworked = rework(flow, &scope, &mut trunk, &mut books);
    let settled = reworked.and_then(|()| replay_later_defects(flow, &trunk.book, &mut books));
    let best =
        best(&flow.progress.rounds).map(|index| (index, flow.progress.rounds[index].clone()));
    // A run that is cut short delivers its best round too, if that has passed.
    if let Some((index, best)) = best
        .as_ref()
        .filter(|(_, it)| settled.is_ok() || it.verdict.passed)
    {
        flow.advance(&mut trunk, &best.app);
        trunk.book = books[*index].clone();
        flow.deliver_checks(&trunk);
    }
    settled?;
    let (_, best) = best.ok_or_else(|| fail("no round was judged".to_owned()))?;
    catch_up::finish(flow, &scope, &mut trunk, best.verdict)
}

/// Replays the defects that later rounds found on the best one. If it has one of them, it has not
/// passed after all, and the next best is tried.
fn replay_later_defects(flow: &mut Flow, latest: &Book, books: &mut [Book]) -> OrHalt<()> {
    while let Some(index) = best(&flow.progress.rounds) {
        let Round {
            name, app, verdict, ..
        } = flow.progress.rounds[index].clone();
        if !verdict.passed {
            break;
        }
        let is_later = |check: &Check| check.defect && !books[index].is_defect(&check.criterion);
        let later: Vec<Check> = latest.checks().into_iter().filter(is_later).collect();
        let name = format!("{name}-later");
        let Some(replayed) = replay(flow, &name, &app, later.iter().collect(), false)? else {
            break;
        };
        let found = books[index].adopt_defects(&later, &app.commit.id, replayed);
        if found.is_empty() {
            break;
        }
        // A round that handed in the same app again shares its verdict.
        for round in flow.progress.rounds.iter_mut().filter(|it| it.app == app) {
            round.verdict.passed = false;
            round.verdict.defects.extend(found.iter().cloned());
        }
    }
    Ok(())
}

/// Notes in `books` the checks as they are after each round.
fn rework(flow: &mut Flow, scope: &Scope, trunk: &mut Branch, books: &mut Vec<Book>) -> OrHalt<()> {
    let mut scores = Vec::new();
    let mut pivoted_at = None;
    let mut last: Option<Verdict> = None;
    for number in 1..=flow.job.round_limit() as usize {
        let level = scores.len() >= FEWEST_ROUNDS && has_levelled_off(&scores);
        // A new direction gets one more round, since its first is rarely its best.
        if level && pivoted_at.is_some_and(|pivot| number > pivot + 1) {
            break;
        }
        let must_pivot = level && pivoted_at.is_none();
        let goal = || Goal::Design {
            scores: scores.clone(),
            must_pivot,
        };
        let name = number.to_string();
        let built = flow.build(&name, trunk, |branch| {
            scope.build(goal(), branch, last.as_ref())
        })?;
        let verdict = judge(
            flow,
            &name,
            scope,
            trunk,
            Subject::Built(built),
            last.as_ref(),
        )?;
        books.push(trunk.book.clone());
        if number > 1 && built.direction == Some(Direction::Pivot) {
            pivoted_at = Some(number);
        }
        scores.push(verdict.overall_score());
        last = Some(verdict);
    }
    Ok(())
}

fn has_levelled_off(scores: &[f64]) -> bool {
    let (before, lately) = scores.split_at(scores.len() - PATIENCE);
    let highest = |scores: &[f64]| scores.iter().copied().fold(0.0, f64::max);
    highest(lately) < highest(before) + REAL_GAIN
}

/// The index of the round to deliver. One that has passed beats any that has not. Of equals, the
/// later wins.
fn best(rounds: &[Round]) -> Option<usize> {
    (0..rounds.len()).max_by(|a, b| {
        let a = &rounds[*a].verdict;
        let b = &rounds[*b].verdict;
        a.passed
            .cmp(&b.passed)
            .then(a.overall_score().total_cmp(&b.overall_score()))
    })
}
