//! The pages of a run that are made of the views it shares with the report.

use axum::{extract::State, response::Response};
use maud::html;
use serde::Deserialize;
use triyoke_client::ErrorKind;
use triyoke_domain::{Citation, PauseKind};
use triyoke_report::{
    unused_checks,
    views::{self, Extent, Links},
};

use super::{
    activity, approval, controls,
    form::Fields,
    page::empty,
    run::{RunPage, Tab, encoded, step_address},
};
use crate::{AppState, Problem};

#[derive(Deserialize)]
pub(super) struct Chosen {
    round: Option<String>,
}

pub(super) async fn timeline(
    State(state): State<AppState>,
    page: RunPage,
) -> Result<Response, Problem> {
    let activity = activity::latest(&state.runs, &page).await?;
    let progress = &page.detail.artifacts;
    let picture = page.picture().filter(|_| !page.has_showcase());
    let verdict = views::leading_round(progress).filter(|_| progress.verdict().is_some());
    let cited = |turn: &Citation| step_address(&turn.run, &turn.step);
    let content = html! {
        div.split {
            div {
                @if let Some(round) = verdict {
                    section #verdict aria-label="Verdict" {
                        (views::banner(&round.verdict))
                        a href=(page.round(&round.name)) { "See the proof, step by step" }
                    }
                }
                @if !progress.causes.is_empty() {
                    section #causes { h2 { "Causes" } (views::causes(&progress.causes, cited)) }
                }
                section #steps aria-label="Steps" { (views::timeline(&page.detail, &page)) }
                @if !progress.rounds.is_empty() {
                    section #scores { h2 { "Scores" } (views::scores(&page.detail, &page)) }
                }
            }
            aside {
                @if let Some(picture) = picture { (picture) }
                div #say { @if page.may_write() { (controls::message_form(&page)) } }
                section #activity { h2 { "Activity" } (activity) }
            }
        }
    };
    Ok(page.around(Tab::Timeline, content))
}

pub(super) async fn spec(page: RunPage) -> Response {
    let job = &page.detail.job;
    let progress = &page.detail.artifacts;
    let editable = page.may_write() && page.detail.run.paused_for == Some(PauseKind::Approval);
    let content = html! {
        section #request {
            p.request { (job.prompt) }
            p.byline {
                @if let Some(repo) = &job.repo { span { "On " (repo) } }
                @if let Some(folder) = job.folder() { span { "In " (folder) } }
                @for file in &job.attachments { span { "Attached: " (file.name) } }
                @if let Some(earlier) = &job.continues {
                    span { "Continues " a href={ "/runs/" (earlier) } { (earlier) } }
                }
            }
        }
        @if let Some(reading) = &page.detail.criteria { p #reading .quiet { (reading) } }
        @if let Some(unused) = unused_checks(&page.detail) { p #unused .reason { (unused) } }
        @if let Some(spec) = &progress.spec {
            @if editable { (approval::editor(&page, spec)) }
            section #spec aria-label="Spec" { (views::spec(spec)) }
            @if !spec.sprints.is_empty() {
                section #sprints { h2 { "Sprints and contracts" } (views::contracts(progress)) }
            }
        } @else {
            (empty("This run has no spec so far."))
        }
    };
    page.around(Tab::Spec, content)
}

pub(super) async fn verdict(
    page: RunPage,
    Fields(chosen): Fields<Chosen>,
) -> Result<Response, Problem> {
    let progress = &page.detail.artifacts;
    let unknown =
        || ErrorKind::NotFound.because(format!("run {} has no such round", page.detail.run.id));
    let round = match &chosen.round {
        Some(name) => Some(
            progress
                .rounds
                .iter()
                .find(|round| round.name == *name)
                .ok_or_else(unknown)?,
        ),
        None => views::leading_round(progress),
    };
    let Some(round) = round else {
        return Ok(page.around(Tab::Verdict, empty("No round has been judged so far.")));
    };
    let name = encoded(&round.name);
    let content = html! {
        // The script keeps to this address, so that a new round does not replace the one that is
        // being read.
        section #round data-address=(page.address(&format!("/verdict?round={name}"))) {
            header.inline {
                h2 { "Round " (round.name) }
                @if progress.rounds.len() > 1 { a href="#scores" { "All rounds" } }
                a href=(page.address(&format!("/changes?to={name}"))) { "What changed" }
                a href={ "/v1/runs/" (page.detail.run.id) "/bundle?round=" (name) } {
                    "Download this commit"
                }
            }
            (views::verdict(round, Extent::Whole, &page))
        }
        section #scores { h2 { "All rounds" } (views::scores(&page.detail, &page)) }
    };
    Ok(page.around(Tab::Verdict, content))
}

pub(super) async fn gallery(page: RunPage) -> Response {
    let progress = &page.detail.artifacts;
    let content = html! {
        @if progress.rounds.is_empty() { (empty("No round has been judged so far.")) }
        section #gallery aria-label="Gallery" { (views::gallery(&page.detail, &page)) }
    };
    page.around(Tab::Gallery, content)
}
