//! A whole installation for tests: the real worker binaries on real Redis, RabbitMQ, Docker and
//! Chromium.
//!
//! Invariant: only the model is scripted, and it is reached over HTTP like any other.

pub mod chaos;
mod faults;
pub mod fixtures;
mod fleet;
mod listener;
pub mod lists;
pub mod plain;
pub mod playwright;
pub mod roles;
mod worker;

pub use faults::Links;
pub use fleet::{Fleet, KEY, Setup};
pub use listener::Listener;
pub use worker::{WorkerProcess, binary};
