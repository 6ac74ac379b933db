//! What a worker and its sandbox say to each other.
//!
//! One byte stream carries many [`Channel`]s. Each call opens its own channel with a [`Request`],
//! and dropping the channel abandons the call.
//!
//! Invariant: nothing is read without a bound, because the other end may be an app's code.

pub mod limits;

mod frame;
mod launch;
mod message;
mod mux;

pub use frame::{queue, receive, send};
pub use launch::{DaemonOptions, NOT_CUT_OFF, SECRET_VARIABLE, admit, present_secret};
pub use message::*;
pub use mux::{Channel, Mux, Side, exchange_heartbeats};
