//! A verdict in the terminal. Open defects and findings always show, since a pass may have both.

use triyoke_domain::{CriterionResult, Grade, Verdict, text::headline};
use triyoke_report::{format, mismatch_text, proof_text};

use crate::{
    describe::{mark, paragraphs},
    terminal::table,
};

/// A line for each criterion, and the reason for what did not pass.
pub fn short(verdict: &Verdict) -> String {
    text(verdict, false)
}

/// Also every outcome and step, mended defects, and the reasons of grades.
pub fn in_full(verdict: &Verdict) -> String {
    text(verdict, true)
}

fn text(verdict: &Verdict, in_full: bool) -> String {
    let findings = verdict.findings.iter();
    let findings = list(
        "Findings",
        findings.map(|it| format!("- {}", headline(it, 2000))),
    );
    if let Some(blocker) = &verdict.blocker {
        return paragraphs([format!("{} {blocker}", mark(false)), findings]);
    }
    let entry = |result| entry(verdict, result, in_full);
    let criteria: Vec<_> = verdict.results.iter().map(entry).collect();
    let defects = verdict.defects.iter().filter(|it| in_full || !it.passed());
    let grades: Vec<_> = verdict.grades.iter().map(|it| grade(it, in_full)).collect();
    paragraphs([
        criteria.join("\n"),
        list("Defects that no criterion named", defects.map(entry)),
        list(
            "Retired criteria",
            verdict
                .retired
                .iter()
                .map(|it| format!("- {}", headline(&it.words(), 2000))),
        ),
        table(&grades),
        findings,
        headline(&verdict.summary, 2000),
        verdict.basis().unwrap_or_default(),
    ])
}

fn entry(verdict: &Verdict, result: &CriterionResult, in_full: bool) -> String {
    let (words, outcomes) = result.criterion.listed();
    let standing = verdict.standing_of(result);
    let mut details = Vec::new();
    if in_full {
        details.extend((!result.passed()).then(|| standing.to_owned()));
        details.extend(proof_text(result).lines().map(str::to_owned));
    } else if !result.passed() {
        details.push(match headline(&result.note, 2000) {
            note if note.is_empty() => standing.to_owned(),
            note => format!("{standing}: {note}"),
        });
        for (number, outcome) in (1..).zip(&outcomes) {
            let has_failed = result.fate_of(number) == Some("failed");
            details.extend(
                has_failed.then(|| format!("Outcome {number}: {}", headline(outcome, 400))),
            );
        }
        details.extend(result.replays.iter().flat_map(mismatch_text));
    } else if !result.replays.is_empty() && !result.note.is_empty() {
        // Beside a green check, a note says why a failure was withdrawn.
        details.push(headline(&result.note, 2000));
    }
    let details: String = details.iter().map(|line| format!("\n    {line}")).collect();
    let id = headline(&result.criterion.id, 40);
    let words = headline(&words, 400);
    format!("{} {id} {words}{details}", mark(result.passed()))
}

fn grade(grade: &Grade, in_full: bool) -> [String; 3] {
    let name = headline(&format::words(&grade.name), 60);
    let score = grade
        .score
        .map_or("not graded".to_owned(), |score| format!("{score} of 10"));
    let reason = if in_full || !grade.passed() {
        headline(&grade.reason, 2000)
    } else {
        String::new()
    };
    [format!("{} {name}", mark(grade.passed())), score, reason]
}

/// Empty if there are no lines.
fn list(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("\n{line}")).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("{title}:{lines}")
    }
}
