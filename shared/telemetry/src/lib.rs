//! Logs, metrics and traces.
//!
//! Invariant: metrics and traces hold only names, ids and numbers, never a prompt, a tool's output
//! or a key, and no job can make the number of series grow without bound.

mod logs;
pub mod metrics;
pub mod trace;

use tracing_subscriber::{Layer, Registry, layer::SubscriberExt, util::SubscriberInitExt};

/// Writes JSON lines to stderr, filtered by `RUST_LOG`.
pub fn log_as_service() {
    log_with(logs::layer());
}

/// Also exports traces, if the `OTEL_*` variables ask for that. Call [`trace::flush`] before the
/// process exits.
pub fn log_with(logs: impl Layer<Registry> + Send + Sync) {
    let logging = tracing_subscriber::registry().with(logs);
    match trace::layer() {
        Ok(Some(traces)) => logging.with(traces).init(),
        Ok(None) => logging.init(),
        Err(problem) => {
            logging.init();
            tracing::warn!("{problem}");
        }
    }
}
