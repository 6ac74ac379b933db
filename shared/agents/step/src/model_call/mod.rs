//! What every model call goes through, whether the agent makes it or the app.

mod retry;
mod spending;
mod telemetry;

pub use retry::{Caller, ModelCall, NoReply};
pub use spending::{SHORTEST_REPLY, charge};
pub use telemetry::ChatSpan;
