//! The options of one call.

use triyoke_domain::Effort;

/// What may differ from one call to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ask {
    /// Thinking included. Lowered to the model's limit.
    pub max_tokens: u64,
    pub effort: Effort,
    /// The same for calls that share a prefix; OpenAI routes by it. May be empty.
    pub cache_key: String,
}
