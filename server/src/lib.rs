//! The HTTP API and the dashboard.
//!
//! Invariant: the server keeps nothing of its own but the sandboxes of previews, to which other
//! replicas relay, so any replica can answer any request. Every route but the health probes, the
//! login page and the pages' fixed assets is behind one guard, and a run is reached only through
//! `OwnRun` or a pass for its preview.

mod access;
mod api;
mod bounds;
mod caller;
mod capacity;
mod dashboard;
mod listen;
mod previews;
mod problem;
mod settings;
mod state;
mod tokens;

use std::{net::SocketAddr, sync::Arc};

use access::login_link;
pub use api::{job_schema, openapi};
use axum::{Router, extract::DefaultBodyLimit, middleware};
use caller::{Caller, OwnApp, OwnRun};
use capacity::Capacity;
pub use previews::PreviewSettings;
use problem::Problem;
pub use settings::ServerSettings;
use state::AppState;
pub use state::Hooks;
pub use tokens::{Grant, IssuedToken, Token, Tokens};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::sync::CancellationToken;
use triyoke_client::{ErrorKind, ServiceError};
use triyoke_domain::job::MAX_SENT_BYTES;
use triyoke_runs::Runs;

const MAX_ANONYMOUS_BYTES: usize = 4 << 10;

/// Answers until `shutdown`, then closes event streams and lets other requests finish.
pub async fn serve(
    runs: Runs,
    settings: &ServerSettings,
    listener: TcpListener,
    hooks: Hooks,
    shutdown: CancellationToken,
) -> Result<(), ServiceError> {
    settings.check()?;
    let bound = listener.local_addr();
    let bound = bound.map_err(|error| ErrorKind::Internal.because(error))?;
    let state = AppState::new(runs, settings, hooks, bound, shutdown.clone());
    let previews = state.previews.clone();
    let capacity = Capacity::of_this_process(settings);
    listen::until_shutdown(
        listener,
        router(state, capacity),
        settings,
        capacity,
        shutdown,
    )
    .await;
    // What takes longer is left to lapse, and to the sweep.
    let _ = tokio::time::timeout(settings.shutdown_grace, previews.ended()).await;
    Ok(())
}

/// On an installation's first start, makes an operator's token and returns the link that logs in
/// with it. Later, or when the settings hold a token, it returns nothing.
pub async fn first_login_link(
    runs: &Runs,
    settings: &ServerSettings,
    bound: SocketAddr,
) -> Result<Option<String>, ServiceError> {
    if settings.token().is_some() {
        return Ok(None);
    }
    let first = Tokens::new(runs.store()).create_first().await?;
    Ok(first.map(|issued| login_link(settings, bound, &issued.secret)))
}

/// A request for a preview's host gets no further than the gate.
fn router(state: AppState, capacity: Capacity) -> Router {
    Router::new()
        .fallback_service(own_routes(state.clone(), capacity))
        .layer(middleware::from_fn_with_state(state, previews::gate))
}

fn own_routes(state: AppState, capacity: Capacity) -> Router {
    let read_body = |limit| {
        middleware::from_fn_with_state((limit, state.settings.read_timeout), bounds::read_body)
    };
    let open = api::open_routes()
        .merge(access::login_routes())
        .merge(dashboard::asset_routes())
        .route_layer(read_body(MAX_ANONYMOUS_BYTES));
    // Whatever is merged in here needs a token, and one that may write unless its method is safe.
    let guarded = api::guarded_routes().merge(dashboard::routes());
    guarded
        .route_layer(DefaultBodyLimit::max(MAX_SENT_BYTES))
        .route_layer(read_body(MAX_SENT_BYTES))
        .route_layer(middleware::from_fn_with_state(state.clone(), access::guard))
        .merge(open)
        .layer(middleware::from_fn_with_state(
            state.settings.request_timeout,
            bounds::answer_in_time,
        ))
        .layer(middleware::map_response_with_state(
            Arc::new(Semaphore::new(capacity.streams)),
            capacity::limit_streams,
        ))
        .layer(middleware::map_response(problem::plain_error_as_problem))
        .layer(middleware::map_response(bounds::add_safe_headers))
        .with_state(state)
}
