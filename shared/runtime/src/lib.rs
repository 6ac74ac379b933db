//! What every Triyoke process does: read settings, connect, claim steps, keep their leases, settle
//! them, and stop.
//!
//! Invariant: a claimed step is always settled or left to lapse, its sandboxes are removed either
//! way, and neither a shutdown nor an outage uses up one of its attempts.

mod consume;
mod duties;
mod error;
mod hold;
mod lazy_backend;
mod node;
mod probes;
mod process;
mod prompts;
mod quarantine;
mod serve;
mod settings;
mod signals;

pub use duties::Scope;
pub use error::SetupError;
pub use node::{Node, Queues};
pub use process::{raise_open_file_limit, worker_main};
pub use prompts::PROMPT_NAMES;
pub use settings::{Settings, WorkerSettings};
pub use signals::Signals;
pub use triyoke_telemetry as telemetry;
