//! Which rounds a report shows, and how much of each.

use triyoke_domain::{Progress, Round};

use crate::views::Extent;

/// How many criteria and defects of other rounds than the leading one a report shows.
const MAX_OTHER_RESULTS: usize = 500;

pub(super) struct Shown<'a> {
    /// Its place among the run's rounds.
    pub index: usize,
    pub round: &'a Round,
    pub extent: Extent,
}

/// The leading round whole, and then the others, the latest first. Those show what did not pass,
/// while there is room. One of format 1 has little to leave out, and is shown whole.
pub(super) fn rounds(progress: &Progress) -> Vec<Shown<'_>> {
    let leading = crate::views::leading_round(progress);
    let mut room = MAX_OTHER_RESULTS;
    let mut shown = Vec::new();
    for (index, round) in progress.rounds.iter().enumerate().rev() {
        let whole = Shown {
            index,
            round,
            extent: Extent::Whole,
        };
        if leading.is_some_and(|it| std::ptr::eq(it, round)) {
            shown.insert(0, whole);
        } else if round.verdict.outcomes.is_none() {
            shown.push(whole);
        } else {
            let open = round.verdict.all_results().filter(|it| !it.passed());
            let left = room.checked_sub(open.count());
            room = left.unwrap_or(room);
            let extent = left.map_or(Extent::None, |_| Extent::NotPassed);
            shown.push(Shown { extent, ..whole });
        }
    }
    shown
}
