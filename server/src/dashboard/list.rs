//! The runs, newest first.

use axum::{extract::State, response::Response};
use futures::future::try_join_all;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use triyoke_client::wire::ListQuery;
use triyoke_domain::{Mode, Status, text::counted};
use triyoke_report::{format, views};
use triyoke_runs::RunView;

use super::{
    form::Fields,
    page::{Page, Updates, empty},
    submit,
};
use crate::{AppState, Caller, Problem};

const PAGE: usize = 30;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Selection {
    status: Option<Status>,
    mode: Option<Mode>,
    label: Option<String>,
    cursor: Option<String>,
}

pub(super) async fn show(
    State(state): State<AppState>,
    caller: Caller,
    Fields(selection): Fields<Selection>,
) -> Result<Response, Problem> {
    let Selection {
        status,
        mode,
        label,
        cursor,
    } = selection.clone();
    let label = label.into_iter().collect();
    let tenant = caller.scope().map(str::to_owned);
    let filter = ListQuery {
        status,
        mode,
        label,
        tenant,
        ..ListQuery::default()
    }
    .filter()?;
    let counting = try_join_all(Status::ALL.map(|status| state.runs.count(caller.scope(), status)));
    let (page, counts) =
        tokio::try_join!(state.runs.list(&filter, cursor.as_deref(), PAGE), counting)?;
    let content = html! {
        @if caller.grant.read_only {
            h1 { "Runs" }
        } @else {
            (submit::quick_form(state.runs.policy()))
        }
        div #filters { (statuses(&selection, &counts)) (filter_form(&selection)) }
        @if page.runs.is_empty() {
            @let is_all = selection == Selection::default();
            (empty(if is_all { "No runs yet." } else { "No run matches." }))
        }
        ol #runs { @for run in &page.runs { (row(run, &caller)) } }
        nav.pager aria-label="Pages" {
            @if cursor.is_some() {
                a href=(Selection { cursor: None, ..selection.clone() }.address()) { "Newest" }
            }
            @if page.next.is_some() {
                a href=(Selection { cursor: page.next.clone(), ..selection }.address()) { "Older" }
            }
        }
    };
    Ok(Page {
        caller: &caller,
        section: "/",
        title: "Runs",
        updates: Updates::Regularly,
    }
    .around(content))
}

fn statuses(selection: &Selection, counts: &[u64]) -> Markup {
    let each = Status::ALL
        .into_iter()
        .map(Some)
        .zip(counts.iter().copied());
    let shown = each.filter(|(status, count)| *count > 0 || *status == selection.status);
    html! {
        nav.tabs aria-label="Status" {
            @for (status, count) in [(None, counts.iter().sum())].into_iter().chain(shown) {
                @let name = status.map_or("all".to_owned(), |status| status.to_string());
                a id={ "status-" (name) }
                    href=(Selection { status, cursor: None, ..selection.clone() }.address())
                    aria-current=[(status == selection.status).then_some("page")] {
                        (name) " " small { (count) }
                    }
            }
        }
    }
}

fn filter_form(selection: &Selection) -> Markup {
    html! {
        form #narrow.inline action="/" {
            @if let Some(status) = selection.status {
                input type="hidden" name="status" value=(status);
            }
            select name="mode" aria-label="Filter by mode" {
                option value="" { "any mode" }
                @for (mode, _) in submit::MODES {
                    option selected[selection.mode == Some(mode)] { (mode) }
                }
            }
            input name="label" aria-label="Filter by label" placeholder="label=value"
                pattern=".+=.*" size="12" value=[&selection.label];
            button { "Filter" }
        }
    }
}

fn row(run: &RunView, caller: &Caller) -> Markup {
    html! {
        li id={ "run-" (run.id) } {
            (views::status(run.status))
            div {
                a.title href={ "/runs/" (run.id) } {
                    @if run.title.is_empty() { (run.id) } @else { (run.title) }
                }
                p.byline {
                    (views::moment(&run.created_at))
                    span { (run.mode) }
                    @if caller.grant.operator && run.tenant != caller.grant.tenant {
                        span { (run.tenant) }
                    }
                    @for (key, value) in &run.labels {
                        @let label = format!("{key}={value}");
                        @let labelled = Selection {
                            label: Some(label.clone()), ..Selection::default()
                        };
                        a.tag href=(labelled.address()) { (label) }
                    }
                    span.why { (explanation(run)) }
                }
            }
            span.figures {
                span { (format::duration(run.running_seconds)) }
                span { (counted(run.rounds as usize, "round")) }
                span { (format::dollars(run.cost_usd)) }
            }
        }
    }
}

/// Why the run is not delivered, or why it has its status, or else what it is doing.
fn explanation(run: &RunView) -> String {
    match (&run.delivery, &run.reason) {
        (Some(delivery), _) if !delivery.is_delivered() => delivery.to_string(),
        (_, Some(reason)) => reason.clone(),
        (_, None) => run.live_steps.join(", "),
    }
}

impl Selection {
    fn address(&self) -> String {
        format!(
            "/?{}",
            serde_html_form::to_string(self).expect("a selection is flat")
        )
    }
}
