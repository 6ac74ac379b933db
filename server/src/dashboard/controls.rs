//! What a person can do to a run: the buttons, and what they call.

use axum::{extract::State, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use triyoke_client::RunService;
use triyoke_domain::{Delivery, Origin, PauseKind, Run, Status, job::Retry};
use triyoke_report::views;
use triyoke_runs::NewCaps;

use super::{
    apps,
    form::{Fields, form, typed},
    run::{RunPage, Tab},
};
use crate::{AppState, OwnRun, Problem};

#[derive(Deserialize)]
pub(super) struct Steering {
    message: String,
}

pub(super) fn buttons(page: &RunPage) -> Markup {
    let run = &page.detail.run;
    let confirmed = |verb: &str, label: &str, warning: &str| {
        let fields = html! { p { (warning) } button.danger { "Yes, " (verb) " the run" } };
        html! {
            details.confirm id={ "confirm-" (verb) } {
                summary { (label) } (form(verb, &page.address(&format!("/{verb}")), fields))
            }
        }
    };
    html! {
        @if run.status.is_active() {
            (form("pause", &page.address("/pause"), html! { button { "Pause" } }))
        }
        @if run.delivery.as_ref().is_some_and(|it| *it != Delivery::Pending) {
            (form("deliver", &page.address("/deliver"), html! { button { "Deliver again" } }))
        }
        @if run.status.is_final() {
            (confirmed("delete", "Delete", "This removes the app, its verdicts and its transcripts for good."))
        } @else {
            (confirmed("cancel", "Cancel", "A cancelled run cannot be resumed. Its work so far can still be fetched."))
        }
    }
}

/// Why the run waits or has ended, and how to go on.
pub(super) fn status_notice(page: &RunPage, tab: Tab) -> Markup {
    let run = &page.detail.run;
    html! {
        @match run.paused_for {
            Some(PauseKind::Approval) => div.waiting #awaiting {
                p { "The spec is ready. Nothing is built until someone approves it." }
                @if tab != Tab::Spec {
                    a.button.primary href=(page.address("/spec")) { "Review the spec" }
                }
            },
            Some(_) => div.waiting #paused {
                p {
                    (run.reason.as_deref().unwrap_or("paused"))
                    @if let Some(wakes_at) = &run.wakes_at {
                        ". It goes on by itself at " (views::moment(wakes_at))
                    }
                }
                @if page.may_write() { (resume_form(page)) }
            },
            None => {
                @if let Some(reason) = &run.reason { p.reason { (reason) } }
                @if let Some(name) = &run.app {
                    p.quiet { "A run of the app " a href=(apps::address(&run.tenant, name)) { (name) } }
                }
            },
        }
    }
}

pub(super) fn message_form(page: &RunPage) -> Markup {
    let steering = html! {
        label {
            "Steer the agents"
            textarea name="message" rows="3" required
                placeholder="They read this at their next turn" {}
        }
        button.primary { "Send" }
    };
    html! {
        @if !page.detail.run.status.is_final() {
            (form("steer", &page.address("/steer"), steering))
        } @else if page.detail.artifacts.head.is_some() {
            @if page.detail.run.status == Status::Failed && page.detail.run.mode.builds() { (retry_form(page)) }
        }
    }
}

pub(super) async fn steer(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Fields(steering): Fields<Steering>,
) -> Result<Redirect, Problem> {
    state.runs.steer(&run.id, &typed(&steering.message)).await?;
    Ok(back_to(&run))
}

pub(super) async fn pause(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Redirect, Problem> {
    RunService::pause(&state.runs, &run.id, None).await?;
    Ok(back_to(&run))
}

pub(super) async fn resume(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Fields(caps): Fields<NewCaps>,
) -> Result<Redirect, Problem> {
    state.runs.resume(&run.id, caps).await?;
    Ok(back_to(&run))
}

/// Sending the form twice makes one run.
pub(super) async fn retry(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Fields(more): Fields<Retry>,
) -> Result<Redirect, Problem> {
    let job = more.of_run(run.id);
    let origin = Origin {
        idempotency_key: Some(format!("retry-{}", triyoke_runs::format::digest(&job))),
        ..Origin::of_tenant(&run.origin.tenant)
    };
    Ok(Redirect::to(&format!(
        "/runs/{}",
        state.submit(job, origin).await?.id
    )))
}

pub(super) async fn cancel(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Redirect, Problem> {
    state.runs.cancel(&run.id).await?;
    Ok(back_to(&run))
}

pub(super) async fn deliver(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Redirect, Problem> {
    state.runs.deliver_again(&run.id).await?;
    Ok(back_to(&run))
}

pub(super) async fn delete(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Redirect, Problem> {
    state.runs.delete(&run.id).await?;
    Ok(Redirect::to("/"))
}

pub(super) fn back_to(run: &Run) -> Redirect {
    Redirect::to(&format!("/runs/{}", run.id))
}

fn resume_form(page: &RunPage) -> Markup {
    let run = &page.detail.run;
    let job = &page.detail.job;
    let fields = html! {
        div.inline {
            label {
                "New cap in dollars"
                input name="max_usd" type="number" min="0" step="any" placeholder=(run.max_usd);
            }
            @if job.max_tokens.is_some() || run.cost_usd.is_none() {
                label { "New cap in tokens" input name="max_tokens" type="number" min="1"; }
            }
            @if job.max_time.is_some() {
                label { "New cap in time" input name="max_time" placeholder="such as 4h"; }
            }
            label { "Another model" input name="model" placeholder=(run.model); }
            @if run.paused_for == Some(PauseKind::Blocked) {
                label.choice {
                    input name="fresh" type="checkbox" value="true"; "Fresh conversations"
                }
            }
            button.primary { "Resume" }
        }
    };
    form("resume", &page.address("/resume"), fields)
}

fn retry_form(page: &RunPage) -> Markup {
    let run = &page.detail.run;
    let fields = html! {
        div.inline {
            label {
                "More rounds"
                input name="max_rounds" type="number" min="1" max="50" placeholder=(page.detail.job.round_limit());
            }
            label { "More dollars" input name="max_usd" type="number" min="0" step="any" placeholder=(run.max_usd); }
            label { "Retry on model" input name="model" placeholder=(run.model); }
            button.primary { "Retry" }
        }
    };
    form("retry", &page.address("/retry"), fields)
}
