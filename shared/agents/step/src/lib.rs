//! What a role is given to work on one step: its job, its sandboxes, its commits and its model
//! calls.
//!
//! Invariant: a role writes only for its own step, and can neither settle that step nor reach the
//! store. It returns an outcome or an [`Interrupt`], and the runtime does the rest.

mod commits;
mod context;
mod interrupt;
mod kept_setups;
mod materials;
mod model_call;
mod model_check;
mod other_runs;
mod profile;
mod sandboxes;
mod services;
mod settings;
mod storage;
mod worker;

pub use context::{SandboxSetup, StepContext};
pub use interrupt::{Interrupt, Result};
pub use kept_setups::SETUP_LIFETIME;
pub use model_call::{Caller, ChatSpan, ModelCall, NoReply, SHORTEST_REPLY, charge};
pub use model_check::check_models;
pub use other_runs::OtherRuns;
pub use profile::Profile;
pub use services::Services;
pub use settings::AgentSettings;
pub use worker::Worker;
