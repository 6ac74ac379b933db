//! The report: one page that needs no other file, no script and no network.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{Markup, html};
use triyoke_domain::{Mode, Progress};
use triyoke_runs::RunDetail;

use super::screenshots::Screenshot;
use crate::{
    StandalonePage,
    views::{self, Links},
};

/// Keeps the page small enough to send. Later screenshots are linked to.
const MAX_EMBEDDED_BYTES: usize = 16 << 20;

/// The report's screenshots. Each is stored once, however many criteria cite it.
struct Pictures<'a> {
    embedded: &'a [Screenshot],
    /// Each with whether it is embedded.
    by_hash: BTreeMap<&'a str, (&'a Screenshot, bool)>,
}

pub(super) fn report(detail: &RunDetail, screenshots: &[Screenshot]) -> String {
    let pictures = Pictures::of(screenshots);
    let page = StandalonePage {
        kind: "Report",
        title: &detail.run.title,
        more_style: "",
    };
    page.around(html! { main { (sections(detail, &pictures)) } (pictures.definitions()) })
}

fn sections(detail: &RunDetail, links: &Pictures) -> Markup {
    let run = &detail.run;
    let progress = &detail.artifacts;
    html! {
        (views::heading(run))
        @if let Some(reason) = &run.reason { p.reason { (reason) } }
        (views::delivery(run))
        (views::facts(detail))
        section { h2 { "Timeline" } (views::timeline(detail, links)) }
        @if !progress.rounds.is_empty() {
            section { h2 { "Scores" } (views::scores(detail, links)) }
            @if run.mode == Mode::Design {
                section { h2 { "Gallery" } (views::gallery(detail, links)) }
            }
            section { h2 { "Verdicts" } (verdicts(progress, links)) }
        }
        @if !detail.job.prompt.is_empty() {
            section { h2 { "Request" } p.request { (detail.job.prompt) } }
        }
        @if let Some(spec) = &progress.spec {
            section { h2 { "Spec" } (views::spec(spec)) }
            @if !spec.sprints.is_empty() {
                section { h2 { "Sprints" } (views::contracts(progress)) }
            }
        }
    }
}

/// The latest first. The one on the delivered commit is open.
fn verdicts(progress: &Progress, links: &Pictures) -> Markup {
    html! {
        @for round in progress.rounds.iter().rev() {
            details.round open[progress.verdict() == Some(&round.verdict)] {
                summary { "Round " (round.name) (views::tally(&round.verdict)) }
                div id={ "round-" (round.name) } { (views::verdict(round, links)) }
            }
        }
    }
}

impl<'a> Pictures<'a> {
    fn of(screenshots: &'a [Screenshot]) -> Self {
        let mut total = 0;
        let mut fitting = 0;
        for shot in screenshots {
            total += shot.bytes.len();
            if total > MAX_EMBEDDED_BYTES {
                break;
            }
            fitting += 1;
        }
        let entries = screenshots
            .iter()
            .enumerate()
            .map(|(index, shot)| (shot.hash.as_str(), (shot, index < fitting)));
        Self {
            embedded: &screenshots[..fitting],
            by_hash: entries.collect(),
        }
    }

    fn definitions(&self) -> Markup {
        html! {
            @for Screenshot { hash, format, bytes } in self.embedded {
                @let media_type = format.to_mime_type();
                div.enlarged popover id={ "large-" (hash) } {
                    button popovertarget={ "large-" (hash) } aria-label="Close the screenshot" {
                        svg {
                            image id={ "picture-" (hash) } width="100%" height="100%"
                                href={ "data:" (media_type) ";base64," (STANDARD.encode(bytes)) } {}
                        }
                    }
                }
            }
        }
    }
}

impl Links for Pictures<'_> {
    fn screenshot(&self, hash: &str, description: &str) -> Markup {
        html! {
            @match self.by_hash.get(hash) {
                Some((_, true)) => button.shot popovertarget={ "large-" (hash) }
                    aria-label=(description) {
                    svg { use href={ "#picture-" (hash) } {} }
                },
                Some((shot, false)) => a.shot.none href=(shot.path()) { (description) },
                None => {}
            }
        }
    }

    fn round(&self, name: &str) -> String {
        format!("#round-{name}")
    }

    fn step(&self, _: &str) -> Option<String> {
        None
    }
}
