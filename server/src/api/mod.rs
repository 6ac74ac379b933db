//! The route table, from which both the router and the OpenAPI document are made.

mod apps;
mod artifacts;
mod describe;
mod document;
mod events;
mod extract;
mod operations;
mod previews;
mod route;
mod runs;

use axum::{Router, http::Method};
pub use document::{job_schema, openapi};
pub(crate) use extract::Query;
use route::Route;

use crate::AppState;

pub(crate) fn open_routes() -> Router<AppState> {
    route::router(open())
}

pub(crate) fn guarded_routes() -> Router<AppState> {
    route::router(guarded())
}

fn open() -> Vec<Route> {
    vec![
        Route::new(
            Method::GET,
            "/healthz",
            operations::health,
            "Whether the process is alive",
        ),
        Route::new(
            Method::GET,
            "/readyz",
            operations::readiness,
            "Whether the store answers",
        ),
    ]
}

#[rustfmt::skip]
fn guarded() -> Vec<Route> {
    use {apps::*, artifacts::*, events::*, operations::*, previews::*, runs::*};
    vec![
        Route::new(Method::POST, "/v1/runs", submit_job, "Submit a job"),
        Route::new(Method::GET, "/v1/runs", list_runs, "List runs, newest first"),
        Route::new(Method::GET, "/v1/runs/{id}", show_run, "Show a run"),
        Route::new(Method::DELETE, "/v1/runs/{id}", delete_run, "Delete an ended run and all that it holds"),
        Route::new(Method::GET, "/v1/runs/{id}/detail", show_detail, "Show a run with its job, steps and verdicts"),
        Route::new(Method::GET, "/v1/runs/{id}/events", follow_events, "Follow a run's events to its final status"),
        Route::new(Method::POST, "/v1/runs/{id}/pause", pause_run, "Pause a run, keeping its work"),
        Route::new(Method::POST, "/v1/runs/{id}/resume", resume_run, "Resume a run, with new caps or another model"),
        Route::new(Method::POST, "/v1/runs/{id}/cancel", cancel_run, "Cancel a run"),
        Route::new(Method::POST, "/v1/runs/{id}/steer", steer_run, "Send a message to a run's agents"),
        Route::new(Method::POST, "/v1/runs/{id}/approve", approve_spec, "Approve the spec, with changes if given"),
        Route::new(Method::POST, "/v1/runs/{id}/continue", continue_run, "Start a new run on an ended run's app"),
        Route::new(Method::POST, "/v1/runs/{id}/retry", retry_run, "Start a new run that goes on from a failed one"),
        Route::new(Method::POST, "/v1/runs/{id}/deliver", deliver_run, "Push an ended run's app again"),
        Route::new(Method::POST, "/v1/runs/{id}/preview", open_preview, "Start an ended run's app, and get a link that expires"),
        Route::new(Method::DELETE, "/v1/runs/{id}/preview", stop_preview, "Put a run's preview to sleep"),
        Route::new(Method::GET, "/v1/runs/{id}/spec", fetch_spec, "Fetch the spec"),
        Route::new(Method::GET, "/v1/runs/{id}/bundle", fetch_bundle, "Fetch the repository as a git bundle"),
        Route::new(Method::GET, "/v1/runs/{id}/blobs/{hash}", fetch_blob, "Fetch a screenshot or another blob"),
        Route::new(Method::GET, "/v1/runs/{id}/steps/{step}/transcript", fetch_transcript, "Fetch a step's transcript"),
        Route::new(Method::GET, "/v1/apps", list_apps, "List named apps"),
        Route::new(Method::GET, "/v1/apps/{name}", show_app, "Show an app with its criteria and versions"),
        Route::new(Method::DELETE, "/v1/apps/{name}", delete_app, "Delete an app's name and versions, but not its runs"),
        Route::new(Method::GET, "/v1/demand", show_demand, "Count each role's waiting and running steps"),
        Route::new(Method::GET, "/metrics", show_metrics, "Scrape the metrics"),
        Route::new(Method::GET, "/v1/job.schema.json", show_job_schema, "Fetch the JSON Schema of a job"),
        Route::new(Method::GET, "/openapi.json", show_openapi, "Fetch this document"),
    ]
}
