//! Routes for probes, scrapers, autoscalers and client generators.

use std::sync::LazyLock;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::{header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use futures::future::try_join_all;
use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use triyoke_client::{ErrorKind, wire::Demand};
use triyoke_domain::{Role, Status};

use super::describe::{Describe, Operation};
use crate::{AppState, Caller, Problem};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const END_OF_METRICS: &str = "# EOF";

#[derive(Serialize, JsonSchema)]
pub(super) struct Probe {
    /// Always `ok`.
    status: &'static str,
}

/// A caller who sees all tenants.
pub(super) struct Operator;

pub(super) struct Metrics(String);

pub(super) async fn health() -> Json<Probe> {
    Json(Probe { status: "ok" })
}

/// The broker is left out: without it jobs are still stored, and the sweep publishes their steps
/// later.
pub(super) async fn readiness(State(state): State<AppState>) -> Result<Json<Probe>, Problem> {
    if !state.runs.store().health().await.reachable {
        return Err(ErrorKind::Unavailable
            .because("the store is out of reach; `triyoke doctor` says why")
            .into());
    }
    Ok(health().await)
}

pub(super) async fn show_demand(
    State(AppState { runs, .. }): State<AppState>,
    _: Operator,
) -> Result<Json<Demand>, Problem> {
    let (planner, generator, evaluator) = tokio::try_join!(
        runs.demand(Role::Planner),
        runs.demand(Role::Generator),
        runs.demand(Role::Evaluator)
    )?;
    Ok(Json(Demand {
        planner,
        generator,
        evaluator,
    }))
}

pub(super) async fn show_metrics(
    State(state): State<AppState>,
    _: Operator,
) -> Result<Metrics, Problem> {
    let demand = try_join_all(Role::ALL.map(|role| state.runs.demand(role))).await?;
    let counts = try_join_all(Status::ALL.map(|status| state.runs.count(None, status))).await?;
    let mut registry = Registry::with_prefix("triyoke");
    registry.register(
        "steps_demand",
        "Steps that wait for a worker or have one",
        gauges("role", &Role::ALL, demand),
    );
    registry.register(
        "runs",
        "Stored runs",
        gauges("status", &Status::ALL, counts),
    );
    let mut text = String::new();
    encode_registry(&mut text, &registry).map_err(|error| ErrorKind::Internal.because(error))?;
    let more = state.hooks.more_metrics();
    let lines = more
        .lines()
        .filter(|line| !line.is_empty() && *line != END_OF_METRICS);
    text.extend(lines.chain([END_OF_METRICS]).flat_map(|line| [line, "\n"]));
    Ok(Metrics(text))
}

pub(super) async fn show_job_schema() -> Json<Value> {
    Json(super::job_schema())
}

pub(super) async fn show_openapi() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(super::openapi);
    Json(&DOCUMENT)
}

fn gauges(
    label: &'static str,
    names: &[impl ToString],
    values: Vec<u64>,
) -> Family<[(&'static str, String); 1], Gauge> {
    let family = Family::<_, Gauge>::default();
    for (name, value) in names.iter().zip(values) {
        family
            .get_or_create(&[(label, name.to_string())])
            .set(value as i64);
    }
    family
}

impl FromRequestParts<AppState> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        Caller::from_request_parts(parts, state)
            .await?
            .require_operator()
            .map(|()| Self)
    }
}

impl IntoResponse for Metrics {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, OPEN_METRICS)], self.0).into_response()
    }
}

impl Describe for Operator {
    fn describe(operation: &mut Operation) {
        operation.fail(ErrorKind::Forbidden, "The token is not an operator's");
    }
}

impl Describe for Metrics {
    fn describe(operation: &mut Operation) {
        operation.respond(
            200,
            "The metrics",
            json!({ "application/openmetrics-text": {} }),
        );
    }
}
