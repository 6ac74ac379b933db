//! A loopback server that speaks Anthropic Messages with scripted or recorded replies.
//!
//! Invariant: it refuses the requests that the real service refuses, so a run that works against it
//! has sent well-formed, append-only conversations. It shares no code with the client whose
//! requests it checks.
//!
//! ```no_run
//! # async fn example() -> std::io::Result<()> {
//! use serde_json::json;
//! use triyoke_replay::{Answer, ModelServer};
//!
//! let server = ModelServer::start(|request| match request.turn() {
//!     0 => Answer::call("bash", json!({"command": "ls"})),
//!     _ => Answer::call("submit", json!({"summary": "done"})),
//! })
//! .await?;
//! // Set ANTHROPIC_BASE_URL to server.url(), and ANTHROPIC_API_KEY to anything.
//! # Ok(()) }
//! ```

mod answer;
mod cache;
mod outline;
mod recording;
mod render;
mod request;
mod rules;
mod server;
mod usage;

pub use answer::{Answer, Ending};
pub use recording::{RecordedCall, RecordedConversation, RecordedReply, Recording, RecordingError};
pub use request::Request;
pub use server::{ModelServer, ServerOptions};
pub use usage::Usage;
