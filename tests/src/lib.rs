//! A whole installation for tests: the real worker binaries on real Redis, RabbitMQ, Docker and Chromium.
//!
//! Invariant: only the model is scripted, and it is reached over HTTP like any other.

mod fleet;
pub mod roles;
mod worker;

pub use fleet::{Fleet, KEY, Setup};
pub use worker::{WorkerProcess, binary};
