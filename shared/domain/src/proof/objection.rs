//! What can be seen to be wrong with a check without running it.

use triyoke_action::{Action, text::quote};

use super::{Check, Move};
use crate::Criterion;

/// With its files and its model replies.
pub const MAX_CHECK_BYTES: usize = 256 << 10;
const MAX_MOVES: usize = 300;

/// Why `check` cannot count for `criterion`, worded for the evaluator who must mend it.
pub fn objection(check: &Check, criterion: &Criterion) -> Option<String> {
    examine(check, criterion).err()
}

fn examine(check: &Check, criterion: &Criterion) -> Result<(), String> {
    let moves = check.moves()?;
    let bytes = serde_json::to_vec(check).map_or(0, |json| json.len());
    if moves.len() > MAX_MOVES || bytes > MAX_CHECK_BYTES {
        let size = MAX_CHECK_BYTES >> 10;
        return Err(format!(
            "a check may have {MAX_MOVES} steps, and {size} KiB with its files and model replies"
        ));
    }
    let outcomes = criterion.outcomes();
    let reads_mail = moves
        .iter()
        .any(|it| matches!(it.action(), Some(Action::Mail { .. })));
    let mut shown = Vec::new();
    for (index, step) in moves.iter().enumerate() {
        let at_step = |problem: String| format!("step {}: {problem}", index + 1);
        if matches!(step, Move::Act(request) if request.uses_refs()) {
            let advice = "a ref means nothing once the app is reset; use `role` and `name`";
            return Err(at_step(advice.into()));
        }
        if reads_mail
            && matches!(step, Move::Shell { command, .. } if command.to_lowercase().contains("smtp"))
        {
            return Err(at_step(
                "only the app may send the mail that a check reads".into(),
            ));
        }
        shown.extend(step.shows(&outcomes).map_err(at_step)?);
    }
    if !moves.iter().any(Move::asserts) {
        return Err("it asserts nothing; add an `expect`, or a command that can fail".into());
    }
    // A failure's steps need to show only what is wrong.
    if check.failure.is_some() {
        return Ok(());
    }
    let asserts_on_page = |step: &Move| step.asserts() && step.action().is_some();
    if criterion.interface && !moves.iter().any(asserts_on_page) {
        return Err("the criterion is about the page, so the check needs an `expect`".into());
    }
    let unshown = (1..=outcomes.len()).filter(|number| !shown.contains(number));
    let unshown: Vec<String> = unshown
        .map(|number| format!("{number} {}", quote(&outcomes[number - 1], 80)))
        .collect();
    if unshown.is_empty() {
        return Ok(());
    }
    Err(format!(
        "no assertion shows outcome {}; an assertion names its outcome's number in `shows`",
        unshown.join(" or ")
    ))
}
