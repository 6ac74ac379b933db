//! `design`: rework a frontend until its scores level off, and deliver the best round.

use super::{
    flow::{Branch, Flow, OrHalt, fail},
    judge::{Subject, conclude, judge},
    opening::{given_spec, import},
    scope::Scope,
};
use crate::{Direction, Ending, Goal, Round, Verdict};

const FEWEST_ROUNDS: usize = 5;
/// Scores have levelled off when this many rounds in a row gain less than `REAL_GAIN` on the best
/// before.
const PATIENCE: usize = 2;
const REAL_GAIN: f64 = 0.25;

pub(super) fn design(flow: &mut Flow) -> OrHalt<Ending> {
    let mut trunk = import(flow)?;
    let criteria = given_spec(flow, &mut trunk)?.unwrap_or_default().criteria;
    let scope = Scope::whole(flow, &criteria);
    let reworked = rework(flow, &scope, &mut trunk);
    let best = best(&flow.progress.rounds).cloned();
    // A run that is cut short delivers its best round too, if that has passed.
    if let Some(best) = best
        .as_ref()
        .filter(|best| reworked.is_ok() || best.verdict.passed)
    {
        flow.advance(&mut trunk, &best.app);
    }
    reworked?;
    let best = best.ok_or_else(|| fail("no round was judged".to_owned()))?;
    Ok(conclude(&best.verdict))
}

fn rework(flow: &mut Flow, scope: &Scope, trunk: &mut Branch) -> OrHalt<()> {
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

/// The round to deliver. One that meets every threshold beats any that does not. Of equals, the
/// later wins.
fn best(rounds: &[Round]) -> Option<&Round> {
    rounds.iter().max_by(|a, b| {
        let a = &a.verdict;
        let b = &b.verdict;
        a.passed
            .cmp(&b.passed)
            .then(a.overall_score().total_cmp(&b.overall_score()))
    })
}
