//! Carries Claude's prompt cache through a long command or a long reply.
//!
//! An entry lives five minutes from the start of the last request that used it. Repeating that
//! request with no reply costs one cache read, and only long turns pay it. The one-hour lifetime
//! adds 0.75 of the input price to every token that is written, which is the price of 7 reads or
//! more. So it is bought only for models that think on a budget, which refuse such a repeat.

use bytes::Bytes;
use serde_json::Value;
use triyoke_transcript::Usage;

use crate::{
    Ask, CallError, History, Model, ModelInfo, Protocol, Thinking,
    protocol::anthropic,
    stream::{self, within},
};

/// What a write for an hour costs, in input prices.
const HOUR_FACTOR: f64 = 2.0;
const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// A turn that has ended waits for the repeat that is under way.
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(45);

/// A request that renews the cache of another, and asks for no reply.
#[derive(Clone)]
pub struct Warming {
    body: Vec<Bytes>,
    /// How many of them cost no more than the miss that they prevent.
    pub worth_sending: u32,
}

impl Model {
    /// The model as it serves turns that may be long, at the price that this has.
    pub fn for_long_turns(&self) -> Self {
        let mut info = self.info().clone();
        if is_claude(&info) && info.thinking == Thinking::Budget {
            info.caches_for_an_hour = true;
            if let Some(price) = &mut info.price {
                price.cache_write = Some(price.input * HOUR_FACTOR);
            }
        }
        self.with_info(info)
    }

    /// What keeps the cache of this call warm. None if that cannot be done, or saves no money.
    pub fn warming(&self, history: &History, ask: &Ask) -> Option<Warming> {
        let info = self.info();
        if !is_claude(info) || info.thinking == Thinking::Budget {
            return None;
        }
        let worth_sending = info.price?.reads_in_a_miss();
        (worth_sending > 0).then(|| Warming {
            body: self.body_with(history, ask, |options| {
                options["max_tokens"] = 0.into();
                options["stream"] = false.into();
            }),
            worth_sending,
        })
    }

    /// Makes one attempt, and returns what it is billed for.
    pub async fn warm(&self, warming: &Warming) -> Result<Usage, CallError> {
        let attempt = async {
            let response = self.send(warming.body.clone()).await?;
            let body = stream::collect(response, MAX_RESPONSE_BYTES).await?;
            let message: Value = serde_json::from_slice(&body).unwrap_or_default();
            anthropic::usage(None, &message["usage"])
                .ok_or_else(|| CallError::broken("the answer holds no usage"))
        };
        let outcome = within(TIMEOUT, "deadline", attempt).await;
        outcome.flatten().map_err(|error| self.explained(error))
    }
}

/// Other servers speak this protocol too, and might read a limit of 0 as none.
fn is_claude(info: &ModelInfo) -> bool {
    info.protocol == Protocol::Anthropic && info.name.contains("claude")
}
