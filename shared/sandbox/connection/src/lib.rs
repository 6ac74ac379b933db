//! The worker's side of one sandbox, whichever back end started it.
//!
//! Invariant: all that a sandbox sends is bounded and checked here before a caller sees it, and
//! every call ends: with a result, with a sentence for the model, or with the news that the sandbox
//! is gone.

mod backend;
mod connection;
mod error;
mod files;
mod piped;
mod ports;
mod shell;
mod snapshot;

pub use backend::{Backend, Owner, Started, Stream, Tunnel};
pub use connection::Sandbox;
pub use error::SandboxError;
pub use piped::{Piped, PipedStderr};
pub use shell::Command;
pub use snapshot::Snapshot;
pub use triyoke_protocol::{
    Confined, Confinement, DaemonOptions, Exit, Freedom, JobId, JobOutput, NOT_CUT_OFF, Output,
    SECRET_VARIABLE, limits, present_secret,
};
