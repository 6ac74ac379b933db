//! Submitting, listing and controlling runs.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::LOCATION},
    response::{IntoResponse, NoContent, Response},
};
use triyoke_client::{
    ErrorKind, RunService,
    wire::{ListQuery, PauseRequest, SteerRequest},
};
use triyoke_domain::{Job, Origin, SpecEdit, job::Retry};
use triyoke_runs::{MAX_PAGE, NewCaps, Page, RunDetail, RunView, Submitted};

use super::{
    describe::{Describe, Operation},
    extract::{Body, Query, Submitter, page_size},
};
use crate::{AppState, Caller, OwnRun, Problem};

const USUAL_PAGE: usize = 50;

type Shown = Result<Json<RunView>, Problem>;

pub(super) struct Started {
    run: RunView,
    created: bool,
}

pub(super) async fn submit_job(
    State(state): State<AppState>,
    Submitter(origin): Submitter,
    Body(job): Body<Job>,
) -> Result<Started, Problem> {
    start(&state, job, origin).await
}

/// The app stays with its tenant, even when an operator asks.
pub(super) async fn continue_run(
    State(state): State<AppState>,
    OwnRun(earlier): OwnRun,
    Submitter(origin): Submitter,
    Body(mut job): Body<Job>,
) -> Result<Started, Problem> {
    if job.continues.as_ref().is_some_and(|id| *id != earlier.id) {
        return Err(ErrorKind::Refused
            .because("continues names another run than the path; leave it out")
            .into());
    }
    job.continues = Some(earlier.id);
    start(
        &state,
        job,
        Origin {
            tenant: earlier.origin.tenant,
            ..origin
        },
    )
    .await
}

pub(super) async fn retry_run(
    state: State<AppState>,
    earlier: OwnRun,
    submitter: Submitter,
    Body(more): Body<Retry>,
) -> Result<Started, Problem> {
    let job = more.of_run(earlier.0.id.clone());
    continue_run(state, earlier, submitter, Body(job)).await
}

pub(super) async fn list_runs(
    State(state): State<AppState>,
    caller: Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page>, Problem> {
    let mut filter = query.filter()?;
    let limit = page_size(query.limit, USUAL_PAGE, MAX_PAGE)?;
    if let Some(own) = caller.scope() {
        if filter.tenant.as_deref().is_some_and(|asked| asked != own) {
            return Ok(Json(Page {
                runs: Vec::new(),
                next: None,
            }));
        }
        filter.tenant = Some(own.to_owned());
    }
    Ok(Json(
        state
            .runs
            .list(&filter, query.cursor.as_deref(), limit)
            .await?,
    ))
}

pub(super) async fn show_run(State(state): State<AppState>, OwnRun(run): OwnRun) -> Shown {
    Ok(Json(state.runs.view(&run.id).await?))
}

pub(super) async fn show_detail(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<Json<RunDetail>, Problem> {
    Ok(Json(state.runs.detail(&run.id).await?))
}

pub(super) async fn pause_run(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Body(body): Body<PauseRequest>,
) -> Shown {
    Ok(Json(
        RunService::pause(&state.runs, &run.id, body.reason.as_deref()).await?,
    ))
}

pub(super) async fn resume_run(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Body(caps): Body<NewCaps>,
) -> Shown {
    Ok(Json(RunService::resume(&state.runs, &run.id, caps).await?))
}

pub(super) async fn cancel_run(State(state): State<AppState>, OwnRun(run): OwnRun) -> Shown {
    Ok(Json(RunService::cancel(&state.runs, &run.id).await?))
}

pub(super) async fn deliver_run(State(state): State<AppState>, OwnRun(run): OwnRun) -> Shown {
    Ok(Json(RunService::deliver(&state.runs, &run.id).await?))
}

pub(super) async fn steer_run(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Body(body): Body<SteerRequest>,
) -> Shown {
    Ok(Json(
        RunService::steer(&state.runs, &run.id, &body.message).await?,
    ))
}

pub(super) async fn approve_spec(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
    Body(edit): Body<SpecEdit>,
) -> Shown {
    Ok(Json(
        RunService::approve(&state.runs, &run.id, &edit).await?,
    ))
}

pub(super) async fn delete_run(
    State(state): State<AppState>,
    OwnRun(run): OwnRun,
) -> Result<NoContent, Problem> {
    state.runs.delete(&run.id).await?;
    Ok(NoContent)
}

async fn start(state: &AppState, job: Job, origin: Origin) -> Result<Started, Problem> {
    let Submitted { id, created } = state.submit(job, origin).await?;
    Ok(Started {
        run: state.runs.view(&id).await?,
        created,
    })
}

impl IntoResponse for Started {
    fn into_response(self) -> Response {
        let status = if self.created {
            StatusCode::CREATED
        } else {
            StatusCode::OK
        };
        (
            status,
            [(LOCATION, format!("/v1/runs/{}", self.run.id))],
            Json(self.run),
        )
            .into_response()
    }
}

impl Describe for Started {
    fn describe(operation: &mut Operation) {
        let content = operation.json::<RunView>();
        operation.respond(201, "The new run", content.clone());
        operation.respond(200, "The run that this key started before", content);
    }
}
