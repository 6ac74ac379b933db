//! A worker's only port, for an orchestrator's probes and for Prometheus.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::{net::TcpListener, time::timeout};
use triyoke_runs::Runs;
use triyoke_telemetry::metrics;

use crate::SetupError;

const PATIENCE: Duration = Duration::from_secs(2);

/// Whether the worker takes steps: not while it prepares the sandbox image, and not while it hands
/// over.
#[derive(Clone, Default)]
pub(crate) struct Working(Arc<AtomicBool>);

impl Working {
    pub fn set(&self, working: bool) {
        self.0.store(working, Relaxed);
    }
}

/// Serves until the process ends.
pub(crate) async fn listen(
    address: SocketAddr,
    runs: Runs,
    working: Working,
) -> Result<(), SetupError> {
    let refused = |error| {
        SetupError(format!(
            "cannot listen on {address}: {error}; change worker.listen"
        ))
    };
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route(
            "/readyz",
            get(move || readiness(runs.clone(), working.clone())),
        )
        .route(
            "/metrics",
            get(async || ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::text())),
        );
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

async fn readiness(runs: Runs, working: Working) -> (StatusCode, &'static str) {
    let (store, broker) = tokio::join!(
        timeout(PATIENCE, runs.store().health()),
        timeout(PATIENCE, runs.broker().is_ready())
    );
    let problem = if !working.0.load(Relaxed) {
        "the worker is starting or handing over\n"
    } else if !store.is_ok_and(|health| health.reachable) {
        "the store is out of reach\n"
    } else if broker != Ok(true) {
        "the broker is out of reach\n"
    } else {
        return (StatusCode::OK, "ok\n");
    };
    (StatusCode::SERVICE_UNAVAILABLE, problem)
}
