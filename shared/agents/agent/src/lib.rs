//! The one agent loop, with its tools and middleware, that every role and mode runs on.
//!
//! Invariant: a step's transcript only grows, and all that the loop knows is a function of it. A reply is stored
//! before its tools run, and their results are stored with the files that they changed, so any worker can go on
//! from the last turn.

mod app_model;
mod asking;
pub mod briefing;
mod context_window;
mod conversation;
mod extensions;
mod interrupt;
mod memory;
mod middleware;
mod model_check;
mod observing;
mod sandboxes;
mod settings;
mod spending;
mod step;
pub mod tools;

pub use conversation::{Concluded, Conversation};
pub use extensions::{Extensions, McpSettings};
pub use interrupt::Interrupt;
pub use memory::{Memory, Observation};
pub use middleware::Checklist;
pub use model_check::check_models;
pub use settings::AgentSettings;
pub use step::{Services, StepContext, Worker};

pub type Result<T, E = Interrupt> = std::result::Result<T, E>;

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
