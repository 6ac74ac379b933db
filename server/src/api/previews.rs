//! Previews of a run's app.

use axum::{
    Json,
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, NoContent, Response},
};
use triyoke_client::{ErrorKind, wire::PreviewLink};

use super::describe::{Describe, Operation};
use crate::{AppState, Caller, OwnRun, Problem, previews};

pub(super) struct Opened(PreviewLink);

pub(super) async fn open_preview(
    State(state): State<AppState>,
    caller: Caller,
    OwnRun(run): OwnRun,
    headers: HeaderMap,
) -> Result<Opened, Problem> {
    let valid_for = state.settings.previews.link_ttl;
    let link = previews::open(&state, &caller, &run, &headers, valid_for).await?;
    Ok(Opened(link))
}

pub(super) async fn stop_preview(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<NoContent, Problem> {
    previews::stop(&state, &run).await?;
    Ok(NoContent)
}

impl IntoResponse for Opened {
    fn into_response(self) -> Response {
        Json(self.0).into_response()
    }
}

impl Describe for HeaderMap {}

impl Describe for Opened {
    fn describe(operation: &mut Operation) {
        Json::<PreviewLink>::describe(operation);
        operation.fail(
            ErrorKind::WrongStatus,
            "The tenant has as many previews awake as it may",
        );
        operation.fail(
            ErrorKind::Refused,
            "The run has delivered no app that starts, or the server is not set up for previews",
        );
    }
}
