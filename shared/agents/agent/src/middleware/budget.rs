//! Tells an agent when money, tokens or time run low, so that its work turns to verifying.

use std::time::Duration;

use triyoke_domain::Budget;
use triyoke_transcript::{Note, NoteKind};

const LEVELS: [(u8, &str); 3] = [
    (
        90,
        "Start nothing new. Finish what is open, verify it, and submit.",
    ),
    (
        70,
        "Put what matters most first, and leave room to verify it.",
    ),
    (
        0,
        "Its caps have been raised, so the earlier warnings no longer hold.",
    ),
];

/// A note, if the run's use of its caps is no longer at the level `warned`.
pub(crate) fn budget_warning(budget: &Budget, running_time: Duration, warned: u8) -> Option<Note> {
    let caps = budget.caps;
    let room = budget.room(true);
    let money = (
        1.0 - room.usd.dollars() / caps.usd.dollars(),
        format!("{} of its budget", room.usd),
    );
    let tokens = caps.tokens.map(|cap| {
        (
            1.0 - room.tokens as f64 / cap as f64,
            format!("{} tokens", room.tokens),
        )
    });
    let time = caps.time.map(|cap| {
        let minutes = cap.saturating_sub(running_time).as_secs().div_ceil(60);
        (running_time.div_duration_f64(cap), format!("{minutes} min"))
    });
    let (used, left) = [Some(money), tokens, time]
        .into_iter()
        .flatten()
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    let (level, advice) = LEVELS
        .into_iter()
        .find(|(level, _)| used * 100.0 >= f64::from(*level))?;
    (level != warned).then(|| {
        Note::new(
            NoteKind::Budget(level),
            format!("The whole run has {left} left. {advice}"),
        )
    })
}

#[cfg(test)]
mod tests {
    use triyoke_domain::{Caps, Usd};

    use super::*;

    /// A budget of $100, 1000 tokens and 100 minutes, of which this much is spent.
    fn spent(dollars: u64, tokens: u64) -> Budget {
        let mut budget = Budget::new(Caps {
            usd: Usd(100_000_000),
            tokens: Some(1000),
            time: Some(Duration::from_mins(100)),
        });
        budget.spent.usd = Usd(dollars * 1_000_000);
        budget.spent.input = tokens;
        budget
    }

    #[test]
    fn each_level_is_told_once_and_a_raised_cap_is_told_too() {
        let level = |dollars, warned| {
            budget_warning(&spent(dollars, 0), Duration::ZERO, warned).map(|note| note.kind)
        };
        assert_eq!(level(69, 0), None);
        assert_eq!(level(71, 0), Some(NoteKind::Budget(70)));
        assert_eq!(level(89, 70), None);
        assert_eq!(level(91, 70), Some(NoteKind::Budget(90)));
        assert_eq!(level(10, 90), Some(NoteKind::Budget(0)));
    }

    #[test]
    fn the_warning_names_what_is_scarcest() {
        let text = |budget, minutes| {
            budget_warning(&budget, Duration::from_mins(minutes), 0)
                .unwrap()
                .text
        };
        assert!(text(spent(95, 800), 75).contains("of its budget left"));
        assert!(text(spent(75, 950), 80).contains("50 tokens left"));
        assert!(text(spent(75, 800), 95).contains("5 min left"));
    }
}
