//! One criterion or defect: its words and outcomes, beside its proof.

use maud::{Markup, html};
use triyoke_domain::{CriterionResult, Evidence, EvidenceKind, Round};

use super::{Links, check::check, mark, remark, shots, step_link};

pub(super) fn result(
    round: &Round,
    result: &CriterionResult,
    is_unfolded: bool,
    links: &dyn Links,
) -> Markup {
    let criterion = &result.criterion;
    let (words, outcomes) = criterion.listed();
    let has_no_proof = result.replays.is_empty() && result.evidence.is_empty();
    html! {
        article.result id={ "result-" (round.name) "-" (criterion.id) } {
            div {
                p.byline {
                    (mark(result.passed(), round.verdict.standing_of(result)))
                    code { (criterion.id) }
                    span { (criterion.story) }
                }
                h4 { (words) @if outcomes.is_empty() && result.passed() { (fate(result, 1)) } }
                @if !outcomes.is_empty() {
                    ol.outcomes aria-label="Outcomes" {
                        @for (number, outcome) in (1..).zip(&outcomes) {
                            li { (outcome) (fate(result, number)) }
                        }
                    }
                }
                @if !result.note.is_empty() { p.note { (result.note) } }
            }
            div {
                @for replay in result.checks() {
                    (check(result, replay, outcomes.len(), is_unfolded, links))
                }
                @for item in &result.evidence { (evidence(item, links)) }
                @if has_no_proof {
                    p.quiet {
                        @if round.verdict.outcomes.is_some() { "No check has run." }
                        @else { "No evidence was cited." }
                    }
                }
            }
        }
    }
}

fn fate(result: &CriterionResult, outcome: usize) -> Markup {
    html! { @if let Some(fate) = result.fate_of(outcome) { (remark(fate)) } }
}

/// What an evaluator cited in a verdict of format 1.
fn evidence(evidence: &Evidence, links: &dyn Links) -> Markup {
    let kind = match evidence.kind {
        EvidenceKind::Browser => "browser",
        EvidenceKind::Shell => "shell",
        EvidenceKind::File => "file",
    };
    html! {
        div.evidence {
            div {
                p.byline {
                    span.tag { (kind) }
                    span { (evidence.id) " in " (step_link(&evidence.step, links)) }
                    @if evidence.failed { (mark(false, "the action failed")) }
                }
                pre tabindex="0" { b { (evidence.action) } "\n" (evidence.excerpt) }
            }
            @let description = format!("Screenshot of evidence {}", evidence.id);
            (shots(&evidence.screenshots, &description, links))
        }
    }
}
