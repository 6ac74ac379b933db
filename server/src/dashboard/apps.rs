//! Named apps: their versions, what each promises, and what they cost.

use std::collections::HashSet;

use axum::{extract::State, response::Response};
use futures::future::join_all;
use maud::{Markup, html};
use triyoke_domain::{Criterion, Status, text::counted};
use triyoke_report::{format, views};
use triyoke_runs::{AppVersion, AppView};

use super::{
    page::{Page, Updates, empty},
    run::{RunPage, encoded},
};
use crate::{AppState, Caller, OwnApp, Problem};

pub(super) async fn list(
    State(state): State<AppState>,
    caller: Caller,
) -> Result<Response, Problem> {
    let apps = state.runs.apps(caller.scope()).await?;
    let content = html! {
        h1 { "Apps" }
        @if apps.is_empty() { (empty("A job that names an app, by its key `app`, makes one.")) }
        @for app in &apps {
            section.app {
                h2 {
                    a href=(address(&app.tenant, &app.name)) { (app.name) }
                    @if caller.scope().is_none() { " " span.quiet { (app.tenant) } }
                }
                (facts(app))
            }
        }
    };
    Ok(page(&caller, "Apps").around(content))
}

pub(super) async fn show(
    State(state): State<AppState>,
    caller: Caller,
    OwnApp(detail): OwnApp,
) -> Result<Response, Problem> {
    let app = &detail.app;
    let latest = match &app.latest {
        Some(run) => Some(RunPage::load(&state, caller.clone(), run).await?),
        None => None,
    };
    // Old versions outlive their runs, but only a run has the code.
    let mut to_try = HashSet::new();
    if latest.as_ref().is_some_and(RunPage::may_try) {
        let runs = detail
            .versions
            .iter()
            .map(|version| state.runs.run(&version.run));
        to_try.extend(join_all(runs).await.into_iter().flatten().map(|run| run.id));
    }
    let content = html! {
        h1 { (app.name) }
        @if let Some(latest) = &latest { (latest.showcase()) }
        (facts(app))
        @if let Some(run) = &app.current {
            p { "Run " a href={ "/runs/" (run) } { (run) } " is changing it." }
        }
        h2.part { "Versions" }
        @if detail.versions.is_empty() { (empty("No job of this app has passed so far.")) }
        @for shown in detail.versions.iter().rev() { (version(shown, to_try.contains(&shown.run))) }
        @if !detail.criteria.is_empty() {
            h2.part { "What it promises now" }
            (criteria(&detail.criteria))
        }
    };
    Ok(page(&caller, &app.name).around(content))
}

pub(super) fn address(tenant: &str, name: &str) -> String {
    format!("/apps/{name}?tenant={}", encoded(tenant))
}

fn page<'a>(caller: &'a Caller, title: &'a str) -> Page<'a> {
    Page {
        caller,
        section: "/apps",
        title,
        updates: Updates::Regularly,
    }
}

fn facts(app: &AppView) -> Markup {
    html! {
        dl.facts {
            div { dt { "Version" } dd { b { (app.version) } } }
            div { dt { "Criteria" } dd { b { (app.criteria_count) } } }
            div { dt { "Cost" } dd { b { (format::dollars(Some(app.cost_usd))) } } }
            div { dt { "Jobs waiting" } dd { b { (app.waiting.len()) } } }
        }
    }
}

fn version(version: &AppVersion, may_try: bool) -> Markup {
    html! {
        section.app.version {
            h3 { (version.number) ". " a href={ "/runs/" (version.run) } { (version.title) } }
            @if may_try {
                a.button href={ "/runs/" (version.run) "/try" } { "Try version " (version.number) }
            }
            p.quiet {
                @if version.status == Status::Unverified { "Not judged. " }
                (views::moment(&version.finished_at)) ", commit " code { (format::commit(&version.commit)) }
                ", " (format::dollars(version.cost_usd))
            }
            @for retired in &version.retired { p { "Retired " (retired.words()) } }
            @if !version.added.is_empty() {
                details id={ "added-" (version.number) } {
                    summary { "Added " (counted(version.added.len(), "criterion")) }
                    (criteria(&version.added))
                }
            }
        }
    }
}

fn criteria(criteria: &[Criterion]) -> Markup {
    html! {
        ul.findings {
            @for criterion in criteria {
                @let (words, outcomes) = criterion.listed();
                li {
                    b { (criterion.id) } " " (words)
                    @if !outcomes.is_empty() { ul { @for outcome in outcomes { li { (outcome) } } } }
                }
            }
        }
    }
}
