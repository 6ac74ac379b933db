//! Conversations with a model, and the clients that carry them to its provider.
//!
//! Invariant: every reply is complete and can be sent back to any provider, and a message that has
//! entered a [`History`] goes out as the same bytes for ever after. A call is one attempt; retries
//! belong to the caller.

mod ask;
mod cache_life;
mod call_error;
mod catalog;
mod conversation;
mod forward;
mod history;
mod image;
mod model;
mod models;
mod price;
mod price_list;
mod protocol;
mod provider;
mod settings;
mod setup_error;
mod stated_wait;
mod stream;
mod wire;

pub use ask::Ask;
pub use cache_life::Warming;
pub use call_error::{Billing, CallError, CallErrorKind};
pub use catalog::ModelInfo;
pub use conversation::{Message, Part, ToolResult};
pub use forward::{AppCall, Forwarded};
pub use history::History;
pub use image::{Image, ImageError};
pub use model::Model;
pub use models::Models;
pub use price::{Allowance, LongContext, Price};
pub use settings::{ModelOverrides, ModelSettings, Protocol, ProviderSettings, Thinking};
pub use setup_error::SetupError;
pub use triyoke_domain::Effort;
