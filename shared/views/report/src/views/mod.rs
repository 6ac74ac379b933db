//! The parts of a run's pages.

mod causes;
mod chart;
mod check;
mod result;
mod rounds;
mod spec;
mod summary;
mod timeline;
mod verdict;

pub use causes::causes;
use maud::{Markup, html};
pub use rounds::{gallery, leading_round, look, scores};
pub use spec::{contracts, spec};
pub use summary::{delivery, facts, heading, logo, moment, status};
pub use timeline::timeline;
use triyoke_domain::Verdict;
pub use verdict::{Extent, banner, tally, verdict};

/// How a view links to screenshots, rounds and steps. Only here do the dashboard and the report
/// differ.
pub trait Links {
    /// A small picture that opens in full.
    fn screenshot(&self, hash: &str, description: &str) -> Markup;
    fn round(&self, name: &str) -> String;
    /// The address of a step's transcript, if there is one.
    fn step(&self, name: &str) -> Option<String>;
}

/// A word with a sign before it, so that colour is never the only cue.
fn mark(passed: bool, word: &str) -> Markup {
    html! { span.mark.passed[passed].failed[!passed] { (word) } }
}

/// A few words after a step or an outcome. The styles colour them by what they say.
fn remark(words: &str) -> Markup {
    html! { " " span.remark data-says=(words) { (words) } }
}

fn shots(hashes: &[String], description: &str, links: &dyn Links) -> Markup {
    html! {
        @if !hashes.is_empty() {
            div.shots { @for hash in hashes { (links.screenshot(hash, description)) } }
        }
    }
}

fn outcome(passed: bool) -> Markup {
    mark(passed, if passed { "passed" } else { "failed" })
}

/// None if no line was graded, as when the app did not start.
fn overall_score(verdict: &Verdict) -> Option<f64> {
    verdict
        .grades
        .iter()
        .any(|grade| grade.score.is_some())
        .then(|| verdict.overall_score())
}

fn step_link(name: &str, links: &dyn Links) -> Markup {
    html! {
        @if let Some(address) = links.step(name) { a href=(address) { (name) } } @else { (name) }
    }
}

/// Drawings are laid out in shares of their width, so that they fit any screen while their text
/// keeps its size.
fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}
