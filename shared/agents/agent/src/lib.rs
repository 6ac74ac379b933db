//! The one agent loop, with its tools and middleware, that every role and mode runs on.
//!
//! Invariant: a step's transcript only grows, and all that the loop knows is a function of it. A
//! reply is stored before its tools run, and their results are stored with the files that they
//! changed, so any worker can go on from the last turn.

pub mod briefing;
mod context_window;
mod conversation;
mod loop_detection;
mod memory;
mod middleware;
mod model_client;
#[cfg(test)]
mod test_entries;
pub mod tools;
mod warm_cache;

pub use conversation::{Agent, Concluded, Conversation, WorkspaceUse};
pub use memory::Memory;
pub use middleware::Checklist;
// What a role needs of the crates below. `Services`, which holds the store, is not among it.
pub use triyoke_step::{Interrupt, OtherRuns, Result, StepContext, Worker};
pub use triyoke_tool::arguments;

/// The text of the calling crate's `prompts/NAME.md`, unless the job or the operator replaces it.
#[macro_export]
macro_rules! prompt {
    ($step:expr, $name:literal) => {
        $step.prompt(
            $name,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/prompts/",
                $name,
                ".md"
            )),
        )
    };
}
