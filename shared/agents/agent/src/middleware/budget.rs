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
