//! Made-up runs for tests and benchmarks, with no worker, model or sandbox.
//!
//! Invariant: they are made by claiming and finishing steps as a worker does, so the store holds
//! just what it would after real runs. Nothing here is linked into the product, and anything that
//! goes wrong panics.

mod fill;
mod history;
mod play;

pub use fill::fill;
pub use history::{VERSIONS, commits, commits_of};
pub use play::{SCREENSHOT, claim, play, play_step, talk};
