//! Logs.

use std::io;

use tracing_subscriber::EnvFilter;

/// JSON lines on stderr, each with the ids of its run and step. `RUST_LOG` filters them.
pub fn log_as_service() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,lapin=off"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .init();
}
