//! A run's latest events.

use maud::{Markup, html};
use triyoke_domain::{Event, EventKind, text::headline};
use triyoke_report::views;
use triyoke_runs::{Runs, RunsError};

use super::run::RunPage;

const SHOWN: u64 = 10;
const MAX_CHARS: usize = 400;

pub(super) async fn latest(runs: &Runs, page: &RunPage) -> Result<Markup, RunsError> {
    let from = page.events.saturating_sub(SHOWN);
    let events = runs
        .events(&page.detail.run.id, from, SHOWN as usize)
        .await?;
    Ok(html! {
        ol.activity {
            @for (offset, event) in events.iter().enumerate().rev() {
                li id={ "event-" (from + offset as u64) } { (line(event)) }
            }
        }
    })
}

fn line(event: &Event) -> Markup {
    html! {
        @match &event.kind {
            EventKind::Status { status, reason } => {
                (views::status(*status)) " " (reason.as_deref().unwrap_or(""))
            }
            EventKind::StepStarted { step, role, worker } => {
                b class={ "role " (role) } { (step) } " started on " (worker)
            }
            EventKind::Action { step, role, action, .. } => {
                b class={ "role " (role) } { (step) } " " code { (action) }
            }
            EventKind::Notice { step, text } => { b { (step) } " " (headline(text, MAX_CHARS)) }
            EventKind::StepFinished { step, summary } => { b { (step) } " ended: " (summary) }
            EventKind::Round { round, passed, summary, .. } => {
                b { "Round " (round) @if *passed { " passed" } @else { " failed" } } " " (summary)
            }
            EventKind::Steered { message } => {
                b { "Message" } " " q { (headline(message, MAX_CHARS)) }
            }
        }
    }
}
