//! A criterion's proof as plain text, for JUnit and the terminal.

use triyoke_domain::{Colour, CriterionResult, Replay, StepResult, text::headline};

const LONGEST_LINE: usize = 2000;

/// Its outcomes, its note, and its checks step by step, or the evidence of format 1.
pub fn proof_text(result: &CriterionResult) -> String {
    let outcomes = result.criterion.listed().1;
    let mut lines = Vec::new();
    for (number, words) in (1..).zip(&outcomes) {
        let fate = result.fate_of(number).map(|fate| format!(", {fate}"));
        let fate = fate.unwrap_or_default();
        lines.push(format!("Outcome {number}{fate}: {}", line(words)));
    }
    if !result.note.is_empty() {
        lines.push(format!("Note: {}", line(&result.note)));
    }
    for replay in result.checks() {
        lines.push(format!("{}:", replay.caption()));
        for (number, step) in (1..).zip(&replay.steps) {
            let remarks = result.remarks_on(step, outcomes.len()).join(", ");
            let remarks = (!remarks.is_empty()).then(|| format!(" ({remarks})"));
            let words = line(&step.words);
            lines.push(format!(
                "  {number}. {words}{}",
                remarks.unwrap_or_default()
            ));
            let output = step
                .found
                .iter()
                .filter(|_| step.result == StepResult::Done);
            lines.extend(output.map(|output| format!("     → {}", line(output))));
        }
        lines.extend(mismatch_text(replay));
    }
    for it in &result.evidence {
        lines.push(format!("{} in {}: {}", it.id, it.step, line(&it.action)));
        lines.extend(it.excerpt.lines().map(|excerpt| format!("  {excerpt}")));
    }
    lines.join("\n")
}

/// Where a check stopped, what was expected and what was there. A red one that stopped at no step
/// gives its cause.
pub fn mismatch_text(replay: &Replay) -> Vec<String> {
    match replay.mismatch() {
        Some(it) => vec![
            format!("Expected at step {}: {}", it.step, line(&it.expected)),
            format!("Found: {}", line(it.found)),
        ],
        None if replay.colour != Colour::Red || replay.note.is_empty() => Vec::new(),
        None => vec![format!("Cause: {}", line(&replay.note))],
    }
}

fn line(text: &str) -> String {
    headline(text, LONGEST_LINE)
}
