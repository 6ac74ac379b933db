//! Conversations with a model, and the clients that carry them to its provider.
//!
//! Invariant: every reply is complete and can be sent back to any provider, and a message that has entered a
//! [`History`] goes out as the same bytes for ever after. A call is one attempt; retries belong to the caller.

mod catalog;
mod conversation;
mod failure;
mod forward;
mod history;
mod image;
mod model;
mod models;
mod price;
mod price_list;
mod protocol;
mod settings;
mod stated_wait;
mod stream;
mod wire;

pub use catalog::{ModelInfo, Thinking};
pub use conversation::{Message, Part, ToolResult};
pub use failure::{Billing, CallError, CallErrorKind};
pub use forward::{AppCall, Forwarded};
pub use history::History;
pub use image::{Image, ImageError};
pub use model::{Ask, Model};
pub use models::{Models, SetupError};
pub use price::{Allowance, LongContext, Price};
pub use protocol::Protocol;
pub use settings::{ModelOverrides, ModelSettings, ProviderSettings};
pub use triyoke_domain::Effort;
