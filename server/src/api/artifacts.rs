//! What a run has produced.

use axum::{
    Json,
    extract::{Path, State},
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use triyoke_client::{
    ErrorKind, RunService,
    wire::{BundleQuery, MAX_ENTRIES, TranscriptPage, TranscriptQuery},
};
use triyoke_domain::{RunId, Spec};

use super::{
    describe::{Describe, Operation},
    extract::{Query, page_size},
};
use crate::{AppState, OwnRun, Problem};

const USUAL_ENTRIES: usize = 100;
const OPAQUE: &str = "application/octet-stream";

/// The only types that a browser is asked to show. Neither can hold a script.
const PICTURES: [(&str, &[u8]); 2] = [
    ("image/png", b"\x89PNG\r\n\x1a\n"),
    ("image/jpeg", b"\xff\xd8\xff"),
];

#[derive(Deserialize, JsonSchema)]
pub(super) struct BlobPath {
    /// As a verdict or a transcript gives it.
    hash: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct StepPath {
    /// The name of one of the run's steps.
    step: String,
}

/// Bytes from a sandbox.
pub(super) struct Untrusted(Bytes);

pub(super) struct Bundle(RunId, Bytes);

pub(super) async fn fetch_spec(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Json<Spec>, Problem> {
    let spec = state.runs.progress(&run.id).await?.spec;
    Ok(Json(spec.ok_or_else(|| {
        ErrorKind::NotFound.because(format!("run {} has no spec so far", run.id))
    })?))
}

pub(super) async fn fetch_blob(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Path(path): Path<BlobPath>,
) -> Result<Untrusted, Problem> {
    Ok(Untrusted(
        RunService::blob(&state.runs, &run.id, &path.hash).await?,
    ))
}

pub(super) async fn fetch_bundle(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Query(query): Query<BundleQuery>,
) -> Result<Bundle, Problem> {
    let _permit = state.git_permits.acquire().await;
    let bytes = RunService::bundle(&state.runs, &run.id, query.round.as_deref()).await?;
    Ok(Bundle(run.id, bytes))
}

pub(super) async fn fetch_transcript(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Path(path): Path<StepPath>,
    Query(query): Query<TranscriptQuery>,
) -> Result<Json<TranscriptPage>, Problem> {
    let limit = page_size(query.limit, USUAL_ENTRIES, MAX_ENTRIES)?;
    Ok(Json(
        RunService::transcript(&state.runs, &run.id.step(&path.step), query.from, limit).await?,
    ))
}

impl IntoResponse for Untrusted {
    fn into_response(self) -> Response {
        let picture = PICTURES
            .iter()
            .find(|(_, opening)| self.0.starts_with(opening));
        let (kind, disposition) =
            picture.map_or((OPAQUE, "attachment"), |(kind, _)| (kind, "inline"));
        let cache = "private, max-age=86400, immutable";
        (
            [
                (CONTENT_TYPE, kind),
                (CONTENT_DISPOSITION, disposition),
                (CACHE_CONTROL, cache),
            ],
            self.0,
        )
            .into_response()
    }
}

impl Describe for Untrusted {
    fn describe(operation: &mut Operation) {
        let kinds = PICTURES.iter().map(|(kind, _)| *kind).chain([OPAQUE]);
        operation.respond(
            200,
            "The bytes",
            kinds.map(|kind| (kind, json!({}))).collect(),
        );
    }
}

impl IntoResponse for Bundle {
    fn into_response(self) -> Response {
        let disposition = format!("attachment; filename=\"{}.bundle\"", self.0);
        (
            [(CONTENT_TYPE, OPAQUE), (CONTENT_DISPOSITION, &disposition)],
            self.1,
        )
            .into_response()
    }
}

impl Describe for Bundle {
    fn describe(operation: &mut Operation) {
        operation.respond(
            200,
            "A bundle that `git clone` accepts",
            json!({ OPAQUE: {} }),
        );
    }
}
