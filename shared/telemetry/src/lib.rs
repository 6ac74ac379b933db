//! Logs, metrics and traces.
//!
//! Invariant: metrics and traces hold only names, ids and numbers, never a prompt, a tool's output or a key, and no
//! job can make the number of series grow without bound.

mod logs;
pub mod metrics;
pub mod trace;

use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

/// Writes JSON lines to stderr, filtered by `RUST_LOG`, and exports traces if the `OTEL_*` variables ask for that.
/// Call [`trace::flush`] before the process exits.
pub fn log_as_service() {
    let (traces, problem) = trace::layer().map_or_else(|error| (None, Some(error)), |layer| (layer, None));
    tracing_subscriber::registry().with(traces).with(logs::layer()).init();
    if let Some(problem) = problem {
        tracing::warn!("{problem}");
    }
}
