//! What all pages of one run have in common.

use axum::{extract::FromRequestParts, http::request::Parts, response::Response};
use maud::{Markup, html};
use triyoke_domain::{Delivery, Mode, RunId};
use triyoke_report::views::{
    Links, {self},
};
use triyoke_runs::RunDetail;
use url::form_urlencoded::byte_serialize;

use super::{
    controls,
    page::{Page, Updates},
};
use crate::{AppState, Caller, OwnRun, Problem};

pub(super) struct RunPage {
    pub caller: Caller,
    pub detail: RunDetail,
    /// Counted before `detail` was read, so that a stream which starts here misses no change.
    pub events: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tab {
    Timeline,
    Spec,
    Verdict,
    Gallery,
    Changes,
    Transcripts,
}

impl RunPage {
    pub fn address(&self, rest: &str) -> String {
        format!("/runs/{}{rest}", self.detail.run.id)
    }

    pub fn may_write(&self) -> bool {
        !self.caller.grant.read_only
    }

    pub fn around(&self, tab: Tab, content: Markup) -> Response {
        let run = &self.detail.run;
        // A diff takes git to make, and does not change once it is there.
        let updates = match run.status.is_final() || tab == Tab::Changes {
            true if tab != Tab::Changes
                && run.delivery.as_ref().is_some_and(Delivery::is_under_way) =>
            {
                Updates::Regularly
            }
            true => Updates::Never,
            false => Updates::Following(format!("/v1/runs/{}/events?from={}", run.id, self.events)),
        };
        let content = html! {
            header #run {
                div { (views::heading(run)) }
                div #controls { @if self.may_write() { (controls::buttons(self)) } }
                (views::facts(&self.detail))
            }
            div #standing role="status" { (controls::standing(self, tab)) (views::delivery(run)) }
            (self.tabs(tab))
            div #tab { (content) }
        };
        let title = format!("{} · {}", run.status, run.title);
        Page {
            caller: &self.caller,
            section: "/",
            title: &title,
            updates,
        }
        .around(content)
    }

    fn tabs(&self, current: Tab) -> Markup {
        let RunDetail {
            run,
            artifacts,
            steps,
            ..
        } = &self.detail;
        let latest = steps
            .iter()
            .rfind(|step| step.role.is_some() && step.started_at.is_some());
        let has_gallery = run.mode == Mode::Design
            || artifacts
                .rounds
                .iter()
                .any(|it| !it.verdict.screenshots.is_empty());
        let has_app = run.mode != Mode::Analyze;
        let tabs = [
            (Tab::Timeline, "timeline", Some(self.address(""))),
            (Tab::Spec, "spec", Some(self.address("/spec"))),
            (
                Tab::Verdict,
                "verdict",
                (has_app && run.mode != Mode::Solo).then(|| self.address("/verdict")),
            ),
            (
                Tab::Gallery,
                "gallery",
                has_gallery.then(|| self.address("/gallery")),
            ),
            (
                Tab::Changes,
                "changes",
                has_app.then(|| self.address("/changes")),
            ),
            (
                Tab::Transcripts,
                "transcripts",
                latest.and_then(|step| self.step(&step.name)),
            ),
        ];
        html! {
            nav #tabs.tabs aria-label="This run" {
                @for (tab, name, address) in tabs {
                    @if let Some(address) = address {
                        a id={ "tab-" (name) } href=(address)
                            aria-current=[(tab == current).then_some("page")] { (name) }
                    }
                }
            }
        }
    }
}

impl Links for RunPage {
    fn screenshot(&self, hash: &str, description: &str) -> Markup {
        let address = format!("/v1/runs/{}/blobs/{}", self.detail.run.id, encoded(hash));
        html! { a.shot href=(address) { img src=(address) alt=(description) loading="lazy"; } }
    }

    fn round(&self, name: &str) -> String {
        self.address(&format!("/verdict?round={}#round", encoded(name)))
    }

    fn step(&self, name: &str) -> Option<String> {
        Some(step_address(&self.detail.run.id, name))
    }
}

impl FromRequestParts<AppState> for RunPage {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, state).await?;
        let OwnRun(run) = OwnRun::from_request_parts(parts, state).await?;
        let events = state.runs.event_count(&run.id).await?;
        Ok(Self {
            caller,
            events,
            detail: state.runs.detail(&run.id).await?,
        })
    }
}

pub(super) fn step_address(run: &RunId, step: &str) -> String {
    format!("/runs/{run}/steps/{}", encoded(step))
}

pub(super) fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}
