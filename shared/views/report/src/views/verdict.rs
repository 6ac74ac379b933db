//! One round's verdict: how it stands, then each criterion and defect with its proof, then the
//! rubric.

use maud::{Markup, html};
use triyoke_domain::{CriterionResult, Grade, Round, Verdict};

use super::{Links, outcome, percent, result::result, shots};
use crate::{format, markdown};

/// Beyond this many criteria the tally is a count alone.
const MAX_TALLY: usize = 60;
/// Beyond this many criteria the steps of those that passed are folded.
const MAX_UNFOLDED: usize = 12;

/// Which of a verdict's criteria and defects are shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    NotPassed,
    None,
}

impl Extent {
    pub fn shows(self, result: &CriterionResult) -> bool {
        self == Self::Whole || self == Self::NotPassed && !result.passed()
    }
}

/// Whether it passed, why, and what that rests on.
pub fn banner(verdict: &Verdict) -> Markup {
    html! {
        div.banner.failed[!verdict.passed] {
            p { (outcome(verdict.passed)) " " b { (verdict.gist()) } }
            @if let Some(basis) = verdict.basis() { p { (basis) } }
            p.byline { span { "On commit " code { (format::commit(&verdict.commit)) } } }
        }
    }
}

pub fn verdict(round: &Round, extent: Extent, links: &dyn Links) -> Markup {
    let verdict = &round.verdict;
    let unfolds_all = verdict.results.len() <= MAX_UNFOLDED;
    html! {
        (banner(verdict))
        div.verdict {
            div {
                @if let Some(blocker) = &verdict.blocker { pre.blocker tabindex="0" { (blocker) } }
                @if !verdict.summary.is_empty() {
                    h3 { "Summary" } (markdown(&verdict.summary))
                }
                @if !verdict.retired.is_empty() {
                    h3 { "Retired criteria" }
                    ul.findings { @for retired in &verdict.retired { li { (retired.words()) } } }
                }
                @if !verdict.findings.is_empty() {
                    h3 { "Findings" }
                    ul.findings { @for finding in &verdict.findings { li { (finding) } } }
                }
            }
            (shots(&verdict.screenshots, &format!("The app in round {}", round.name), links))
        }
        @for section in verdict.sections() {
            @let shown: Vec<_> = section.results.iter().filter(|it| extent.shows(it)).collect();
            @if !shown.is_empty() { h3.part { (section.title) " " span.quiet { "(" (shown.len()) ")" } } }
            @for it in shown { (result(round, it, unfolds_all || !it.passed(), links)) }
        }
        @if !verdict.grades.is_empty() {
            h3.part { "Rubric" }
            div.grades { @for line in &verdict.grades { (grade(line)) } }
        }
        @if !round.summary.is_empty() {
            h3.part { "What the generator says it built" } (markdown(&round.summary))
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
