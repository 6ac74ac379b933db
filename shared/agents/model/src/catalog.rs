//! What is known about each model without asking anyone.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use triyoke_domain::Effort;

use crate::{ModelOverrides, Price, Protocol, Thinking, price_list::Vendor, provider::Provider};
use triyoke_transcript::Usage;

/// What Anthropic charges for inference that is kept to one region, which a workspace can make its
/// default.
const REGIONAL_FACTOR: f64 = 1.1;
/// A conversation that had to stay below a lower step would do little but summarise itself.
const LOWEST_USEFUL_STEP: u64 = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ModelInfo {
    pub provider: String,
    pub name: String,
    pub protocol: Protocol,
    /// `None` is unknown, never free.
    pub price: Option<Price>,
    /// Nobody bills for its calls.
    pub self_hosted: bool,
    /// The context window, in tokens.
    pub window: u64,
    pub max_output: u64,
    /// The prompt size above which the price rises, if a conversation can stay below it.
    pub price_step: Option<u64>,
    pub thinking: Thinking,
    pub max_effort: Effort,
    pub images: bool,
    /// Its cache marks ask for the longer lifetime, and `price` is that of such writes.
    #[serde(skip)]
    pub caches_for_an_hour: bool,
}

/// The sizes that a provider states for one of its models.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct Limits {
    max_input_tokens: Option<NonZeroU64>,
    max_tokens: Option<NonZeroU64>,
}

impl ModelInfo {
    /// `provider/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.provider, self.name)
    }

    /// In micro-dollars, and never less than what the provider says that it billed. `None` if the
    /// price is unknown.
    pub fn cost(&self, usage: &Usage) -> Option<u64> {
        let price = if usage.regional {
            self.price?.times(REGIONAL_FACTOR)
        } else {
            self.price?
        };
        Some(price.cost(usage).max(usage.billed.unwrap_or(0)))
    }

    /// The price at which to reserve, since only the reply says whether a surcharge applies.
    pub fn dearest_price(&self) -> Option<Price> {
        let price = self.price?;
        Some(if self.protocol == Protocol::Anthropic {
            price.times(REGIONAL_FACTOR)
        } else {
            price
        })
    }

    /// Each fact comes from the operator's overrides, else from the provider, else from the price
    /// list, else from the model's name.
    pub(crate) fn new(
        provider: &Provider,
        name: &str,
        overrides: &ModelOverrides,
        stated: Limits,
    ) -> Self {
        let listing = provider.vendor().and_then(|vendor| vendor.listing(name));
        let price = overrides.price.or(listing.map(|listing| listing.price));
        // A reseller sets its own prices, but the window is the maker's.
        let makers = ["anthropic", "openai"]
            .into_iter()
            .filter(|_| !provider.self_hosted);
        let resold = makers.filter_map(|maker| Vendor::named(maker)?.listing(name));
        let listed_window = listing
            .into_iter()
            .chain(resold)
            .find_map(|listing| listing.window);
        let (usual_window, usual_output, thinking, max_effort) =
            family(&provider.name, name, provider.protocol);
        let stated_window = stated.max_input_tokens.map(NonZeroU64::get);
        let window = overrides
            .window
            .or(stated_window)
            .or(listed_window)
            .unwrap_or(usual_window);
        let max_output = stated
            .max_tokens
            .map_or(usual_output, NonZeroU64::get)
            .min(window.div_ceil(3));
        let price_step = price
            .and_then(|price| price.long_context)
            .map(|long| long.above);
        Self {
            provider: provider.name.clone(),
            name: name.into(),
            protocol: provider.protocol,
            price,
            self_hosted: provider.self_hosted,
            window,
            max_output: overrides.max_output.unwrap_or(max_output),
            price_step: price_step.filter(|&step| step >= LOWEST_USEFUL_STEP),
            thinking: overrides.thinking.unwrap_or(thinking),
            max_effort: overrides.max_effort.unwrap_or(max_effort),
            images: overrides.images.unwrap_or(true),
            caches_for_an_hour: false,
        }
    }

    /// Who can read this model's raw output. Anthropic skips another model's thinking; the others
    /// may refuse it.
    pub(crate) fn origin(&self) -> String {
        match self.protocol {
            Protocol::Anthropic => format!("anthropic:{}", self.provider),
            Protocol::Responses => format!("responses:{}", self.id()),
            Protocol::Chat => format!("chat:{}", self.id()),
        }
    }
}

/// Cautious window, output limit, thinking style and top effort, by the name alone.
fn family(provider: &str, name: &str, protocol: Protocol) -> (u64, u64, Thinking, Effort) {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    match (protocol, provider) {
        (Protocol::Anthropic, _) if has(&["-4-5"]) => {
            (200_000, 64_000, Thinking::Budget, Effort::Max)
        }
        (Protocol::Anthropic, _) if has(&["claude-3", "-4-0", "-4-1", "-4-2025"]) => {
            (200_000, 32_000, Thinking::Budget, Effort::Max)
        }
        (Protocol::Anthropic, _) if has(&["-4-6"]) => {
            (200_000, 64_000, Thinking::Effort, Effort::High)
        }
        (Protocol::Anthropic, _) if has(&["claude"]) => {
            (200_000, 64_000, Thinking::Effort, Effort::Max)
        }
        (Protocol::Responses, _) if has(&["gpt-6"]) => {
            (128_000, 128_000, Thinking::Effort, Effort::Xhigh)
        }
        (_, "openai") if has(&["gpt-4"]) => (128_000, 16_000, Thinking::None, Effort::High),
        (_, "openai" | "openrouter" | "gemini") => {
            (128_000, 32_000, Thinking::Effort, Effort::High)
        }
        (Protocol::Responses, _) if has(&["gpt-5"]) => {
            (128_000, 32_000, Thinking::Effort, Effort::High)
        }
        _ => (32_768, 8192, Thinking::None, Effort::High),
    }
}
