//! One round's verdict: each criterion beside its evidence, then the rubric.

use maud::{Markup, html};
use triyoke_domain::{CriterionResult, Evidence, EvidenceKind, Grade, Round, Verdict};

use super::{Links, mark, outcome, percent, step_link};
use crate::{format, markdown};

/// Beyond this many criteria the tally is a count alone.
const MAX_TALLY: usize = 60;

pub fn verdict(round: &Round, links: &dyn Links) -> Markup {
    let verdict = &round.verdict;
    let (passed, open): (Vec<_>, Vec<_>) =
        verdict.results.iter().partition(|result| result.passed());
    html! {
        div.verdict {
            div {
                p.byline {
                    (outcome(verdict.passed)) span { (verdict.gist()) }
                    code { (format::commit(&verdict.commit)) }
                }
                @if let Some(blocker) = &verdict.blocker { pre.blocker tabindex="0" { (blocker) } }
                @if !verdict.summary.is_empty() {
                    h3 { "The evaluator says" } (markdown(&verdict.summary))
                }
                @if !verdict.findings.is_empty() {
                    ul.findings { @for finding in &verdict.findings { li { (finding) } } }
                }
                @if !round.summary.is_empty() {
                    h3 { "The generator says" } (markdown(&round.summary))
                }
            }
            (shots(&verdict.screenshots, &format!("The app in round {}", round.name), links))
        }
        @if !verdict.results.is_empty() { h3.part { "Criteria and evidence" } }
        @for result in open.into_iter().chain(passed) { (criterion(&round.name, result, links)) }
        @if !verdict.grades.is_empty() {
            h3.part { "Rubric" }
            div.grades { @for line in &verdict.grades { (grade(line)) } }
        }
    }
}

/// One tick for each criterion.
pub fn tally(verdict: &Verdict) -> Markup {
    let passed = verdict
        .results
        .iter()
        .filter(|result| result.passed())
        .count();
    let all = verdict.results.len();
    html! {
        span.tally {
            @if all > 0 { span { (passed) "/" (all) } }
            @if all <= MAX_TALLY {
                @for result in &verdict.results {
                    i.failed[!result.passed()] title=(result.criterion.id) {}
                }
            }
        }
    }
}

fn criterion(round: &str, result: &CriterionResult, links: &dyn Links) -> Markup {
    let criterion = &result.criterion;
    html! {
        article.result id={ "result-" (round) "-" (criterion.id) } {
            div {
                p.byline {
                    (mark(result.passed(), result.standing.as_str()))
                    code { (criterion.id) }
                    span { (criterion.story) }
                }
                h4 { (criterion.text) }
                @if !result.note.is_empty() { p.note { (result.note) } }
            }
            div {
                @for item in &result.evidence { (evidence(item, links)) }
                @if result.evidence.is_empty() { p.quiet { "No evidence was cited." } }
            }
        }
    }
}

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

fn shots(hashes: &[String], description: &str, links: &dyn Links) -> Markup {
    html! {
        @if !hashes.is_empty() {
            div.shots { @for hash in hashes { (links.screenshot(hash, description)) } }
        }
    }
}

fn grade(grade: &Grade) -> Markup {
    let threshold = percent(grade.threshold / 10.0);
    html! {
        div.grade.failed[!grade.passed()] {
            h4 { (format::words(&grade.name)) }
            p.byline {
                b { (grade.score.map_or("not graded".to_owned(), |score| score.to_string())) }
                span { @if grade.passed() { "needs " } @else { "below " } (grade.threshold) }
            }
            svg height="14" aria-hidden="true" {
                rect.track y="4" height="6" rx="3" width="100%" {}
                rect y="4" height="6" rx="3" width=(percent(grade.score.unwrap_or(0.0) / 10.0)) {}
                line x1=(threshold) x2=(threshold) y1="0" y2="14" {}
            }
            p.note { (grade.reason) }
        }
    }
}
