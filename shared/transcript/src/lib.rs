//! The stored format of a step's conversations, and the ways to read it.
//!
//! Invariant: it needs no model client, browser or image decoder, so anything that shows a run can
//! read one.

mod entry;
mod reply;
mod thread;

pub use entry::*;
pub use reply::*;
pub use thread::*;
