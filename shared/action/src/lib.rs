//! What a browser can be asked to do: read from JSON, and told in plain words.
//!
//! Invariant: no I/O. The browser, the rules of checks and every view read an action through this
//! one parser, so they cannot disagree about what it means.

mod action;
mod clock;
mod expectation;
mod fields;
pub mod keys;
mod network;
mod parse;
pub mod text;
mod values;
mod words;

pub use action::{Action, Emulation, Files, Point, Request, Target};
pub use clock::ClockChange;
pub use expectation::{Download, Expectation, Traits};
pub use network::{Effect, NetworkFault};
pub use parse::{MAX_SIDE, VERBS, request, requests};
pub use values::Values;
