//! Starting, sharing and stopping a run's preview.

use std::time::Duration;

use axum::{
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use triyoke_client::ErrorKind;
use triyoke_domain::{Run, RunId};
use triyoke_report::views;

use super::{
    form::{Fields, form},
    page::{Page, Updates, notice},
};
use crate::{AppState, Caller, OwnRun, Problem, access::headers::text, previews};

/// A person's own link is followed at once.
const REDIRECT_VALID_FOR: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub(super) struct Stopping {
    to_make_room_for: Option<RunId>,
}

pub(super) fn buttons(run: &RunId, is_awake: bool) -> Markup {
    html! {
        div.inline {
            a.button.primary href={ "/runs/" (run) "/try" } { "Try it" }
            a.button href={ "/runs/" (run) "/share" } { "Share" }
            @if is_awake { (stop_form(run, html! { button { "Stop" } })) }
        }
    }
}

/// Starts the app and goes there.
pub(super) async fn open(
    State(state): State<AppState>,
    caller: Caller,
    OwnRun(run): OwnRun,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    if let Some(question) = ask_first(&state, &caller, &run, &headers).await? {
        return Ok(question);
    }
    match previews::open(&state, &caller, &run, &headers, REDIRECT_VALID_FOR).await {
        Ok(link) => Ok(leading_to(&link.url)),
        Err(problem) => explain(&state, &caller, &run, problem).await,
    }
}

pub(super) async fn share(
    State(state): State<AppState>,
    caller: Caller,
    OwnRun(run): OwnRun,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    if let Some(question) = ask_first(&state, &caller, &run, &headers).await? {
        return Ok(question);
    }
    let valid_for = state.settings.previews.link_ttl;
    let link = match previews::open(&state, &caller, &run, &headers, valid_for).await {
        Ok(link) => link,
        Err(problem) => return explain(&state, &caller, &run, problem).await,
    };
    let content = html! {
        p { "Anyone with this link can use the app until " (views::moment(&link.expires_at)) ". It opens nothing else." }
        pre #link { (link.url) }
        p { a href={ "/runs/" (run.id) } { "Back to the run" } }
    };
    Ok(page(&caller, "Share the app", content))
}

pub(super) async fn stop(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Fields(stopping): Fields<Stopping>,
) -> Result<Redirect, Problem> {
    previews::stop(&state, &run).await?;
    let next = stopping.to_make_room_for.unwrap_or(run.id);
    Ok(Redirect::to(&format!("/runs/{next}")))
}

/// Any page can send a browser here, an app's too, so one that comes from elsewhere must click.
async fn ask_first(
    state: &AppState,
    caller: &Caller,
    run: &Run,
    headers: &HeaderMap,
) -> Result<Option<Response>, Problem> {
    if caller.grant.read_only {
        let reason = "this token is read-only; ask for a link to the app";
        return Err(ErrorKind::Forbidden.because(reason).into());
    }
    let is_own = match text(headers, "sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none"),
        // Browsers send that header only to HTTPS and loopback addresses.
        None => text(headers, "referer")
            .and_then(|page| page.split('/').nth(2))
            .is_some_and(|host| Some(host) == text(headers, "host")),
    };
    if is_own {
        return Ok(None);
    }
    let content = html! {
        p { "This starts the app of run " a href={ "/runs/" (run.id) } { (run.id) } " in a sandbox." }
        (buttons(&run.id, false))
    };
    let title = state.runs.view(&run.id).await?.title;
    Ok(Some(page(caller, &title, content)))
}

/// At the tenant's limit, offers to stop one of the others.
async fn explain(
    state: &AppState,
    caller: &Caller,
    run: &Run,
    problem: Problem,
) -> Result<Response, Problem> {
    if problem.0.kind != ErrorKind::WrongStatus {
        return Err(problem);
    }
    let mut awake = Vec::new();
    for id in state.runs.previews(&run.origin.tenant).await?.keys() {
        awake.extend(state.runs.view(id).await);
    }
    let content = html! {
        p { "Stop one of these to make room, or wait until one sleeps." }
        @for other in &awake {
            (stop_form(&other.id, html! {
                input type="hidden" name="to_make_room_for" value=(run.id);
                div.inline {
                    button { "Stop" }
                    span { a href={ "/runs/" (other.id) } { (other.title) } }
                }
            }))
        }
    };
    Ok(page(caller, "Too many apps are awake", content))
}

/// No redirect: after the login form, the pages' policy would stop one to another origin.
fn leading_to(url: &str) -> Response {
    let page = notice(
        "Opening the app",
        html! { p { a href=(url) { "Go there now" } } },
    );
    ([("refresh", format!("0; url={url}"))], page).into_response()
}

fn stop_form(run: &RunId, fields: Markup) -> Markup {
    let action = format!("/runs/{run}/stop");
    form(&format!("stop-{run}"), &action, fields)
}

fn page(caller: &Caller, title: &str, content: Markup) -> Response {
    let page = Page {
        caller,
        section: "/",
        title,
        updates: Updates::Never,
    };
    page.around(html! { div.brief { h1 { (title) } (content) } })
}
