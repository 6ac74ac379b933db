//! The run that a page shows, and the addresses of its parts.

use axum::{extract::FromRequestParts, http::request::Parts};
use maud::{Markup, html};
use triyoke_domain::RunId;
use triyoke_report::views::Links;
use triyoke_runs::RunDetail;
use url::form_urlencoded::byte_serialize;

use crate::{AppState, Caller, OwnRun, Problem};

pub(super) struct RunPage {
    pub caller: Caller,
    pub detail: RunDetail,
    /// Counted before `detail` was read, so that a stream which starts here misses no change.
    pub events: u64,
    /// Whether the server starts previews at all.
    pub has_previews: bool,
    /// Whether this run's preview is awake.
    pub is_awake: bool,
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
    /// The caller must be one who may see the run.
    pub async fn load(state: &AppState, caller: Caller, id: &RunId) -> Result<Self, Problem> {
        let events = state.runs.event_count(id).await?;
        let detail = state.runs.detail(id).await?;
        let run = &detail.run;
        let is_awake =
            run.status.is_final() && state.runs.previews(&run.tenant).await?.contains_key(id);
        Ok(Self {
            caller,
            detail,
            events,
            has_previews: state.settings.previews.per_tenant > 0,
            is_awake,
        })
    }

    pub fn address(&self, rest: &str) -> String {
        format!("/runs/{}{rest}", self.detail.run.id)
    }

    pub fn may_write(&self) -> bool {
        !self.caller.grant.read_only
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
        Self::load(state, caller, &run.id).await
    }
}

pub(super) fn step_address(run: &RunId, step: &str) -> String {
    format!("/runs/{run}/steps/{}", encoded(step))
}

pub(super) fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}
