//! The pages that people use. Each is rendered whole on the server and works without its script,
//! which only keeps a page up to date and shows a refusal beside the form that caused it.

mod activity;
mod approval;
mod apps;
mod assets;
mod changes;
mod controls;
mod form;
mod list;
mod page;
mod queues;
mod run;
mod run_frame;
mod showcase;
mod submit;
mod tabs;
mod transcript;
mod try_it;

pub(crate) use assets::{address as asset_address, asset_routes};
use axum::{
    Router, middleware,
    routing::{get, post},
};
pub(crate) use page::notice;

use crate::AppState;

pub(crate) fn routes() -> Router<AppState> {
    Router::new()
        .route("/", get(list::show))
        .route("/new", get(submit::show).post(submit::start))
        .route("/apps", get(apps::list))
        .route("/apps/{name}", get(apps::show))
        .route("/runs/{id}/retry", post(controls::retry))
        .route("/queues", get(queues::show))
        .route("/runs/{id}", get(tabs::timeline))
        .route("/runs/{id}/spec", get(tabs::spec))
        .route("/runs/{id}/verdict", get(tabs::verdict))
        .route("/runs/{id}/gallery", get(tabs::gallery))
        .route("/runs/{id}/changes", get(changes::show))
        .route("/runs/{id}/steps/{step}", get(transcript::show))
        .route("/runs/{id}/try", get(try_it::open))
        .route("/runs/{id}/share", get(try_it::share))
        .route("/runs/{id}/stop", post(try_it::stop))
        .route("/runs/{id}/approve", post(approval::approve))
        .route("/runs/{id}/continue", post(submit::continue_run))
        .route("/runs/{id}/steer", post(controls::steer))
        .route("/runs/{id}/pause", post(controls::pause))
        .route("/runs/{id}/resume", post(controls::resume))
        .route("/runs/{id}/cancel", post(controls::cancel))
        .route("/runs/{id}/deliver", post(controls::deliver))
        .route("/runs/{id}/delete", post(controls::delete))
        .route_layer(middleware::from_fn(page::explain_problem))
}
