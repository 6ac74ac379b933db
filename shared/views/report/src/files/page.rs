//! The report: one page that needs no other file, no script and no network.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{Markup, html};
use triyoke_domain::{Mode, text::counted};
use triyoke_runs::RunDetail;

use super::{
    checks::unused_checks,
    screenshots::Screenshot,
    shown::{self, Shown},
    verdict_path,
};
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
    let rounds = shown::rounds(progress);
    let gist = rounds.first().map(|it| it.round.verdict.gist());
    let reason = run.reason.as_ref().filter(|it| gist.as_ref() != Some(it));
    html! {
        (views::heading(run))
        @if let Some(reason) = reason { p.reason { (reason) } }
        (views::delivery(run))
        @if let Some(unused) = unused_checks(detail) { p.reason { (unused) } }
        (links.left_out())
        @if let Some(leading) = rounds.first() {
            section aria-label="Verdict" {
                @if progress.verdict().is_none() {
                    p.reason {
                        "The latest commit is not judged. This is the verdict of round "
                        (leading.round.name) "."
                    }
                }
                (verdict(leading, links))
            }
        }
        section aria-label="Figures" { (views::facts(detail)) }
        section { h2 { "Timeline" } (views::timeline(detail, links)) }
        @if !progress.rounds.is_empty() {
            section { h2 { "Scores" } (views::scores(detail, links)) }
            @if run.mode == Mode::Design {
                section { h2 { "Gallery" } (views::gallery(detail, links)) }
            }
        }
        @if let [_, others @ ..] = &rounds[..] {
            @if !others.is_empty() { section { h2 { "Other rounds" } (folded(others, links)) } }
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

fn folded(rounds: &[Shown], links: &Pictures) -> Markup {
    html! {
        @for it in rounds {
            details.round {
                summary { "Round " (it.round.name) (views::tally(&it.round.verdict)) }
                (verdict(it, links))
            }
        }
    }
}

fn verdict(shown: &Shown, links: &Pictures) -> Markup {
    let Shown {
        index,
        round,
        extent,
    } = *shown;
    let results = round.verdict.all_results();
    let left_out = results.filter(|it| !extent.shows(it)).count();
    let path = verdict_path(index, &round.name);
    html! {
        div id={ "round-" (round.name) } {
            (views::verdict(round, extent, links))
            @if left_out > 0 {
                p.left-out {
                    "This page leaves out " (counted(left_out, "result")) " of this round. "
                    a href=(path) { (path) } " has them all."
                }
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

    /// Says how many pictures the page only links to.
    fn left_out(&self) -> Markup {
        let count = self.by_hash.len() - self.embedded.len();
        html! {
            @if count > 0 {
                p.left-out {
                    "To stay small, this page leaves out " (counted(count, "picture"))
                    ", and links to the folder " code { "screenshots" } " beside it."
                }
            }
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
