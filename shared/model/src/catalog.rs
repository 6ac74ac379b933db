//! What is known about each model without asking anyone.

use serde::{Deserialize, Serialize};

use crate::{LongContext, ModelOverrides, Price, Protocol};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ModelInfo {
    pub provider: String,
    pub name: String,
    pub protocol: Protocol,
    /// `None` is unknown, never free.
    pub price: Option<Price>,
    /// The context window, in tokens.
    pub window: u64,
    pub max_output: u64,
    /// The prompt size above which the price rises.
    pub price_step: Option<u64>,
    pub thinking: Thinking,
    pub max_effort: Effort,
    pub images: bool,
}

/// How hard the model thinks. Changing it within a conversation loses the cached prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    #[default]
    High,
    Xhigh,
    Max,
}

/// How a model is told its effort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// By the level's name.
    Effort,
    /// As a number of tokens; only in the `anthropic` protocol.
    Budget,
    /// Not at all.
    None,
}

struct Known {
    vendor: &'static str,
    name: &'static str,
    window: u64,
    max_output: u64,
    /// Input, output and cache read.
    rates: [f64; 3],
    long_context: Option<LongContext>,
}

const HAIKU_STEP: LongContext = LongContext { above: 100_000, input_factor: 5.0, output_factor: 5.0 };
const GPT_STEP: LongContext = LongContext { above: 272_000, input_factor: 2.0, output_factor: 1.5 };

const KNOWN: [Known; 7] = [
    claude("claude-fable-5-2", [8.0, 40.0, 0.2]),
    claude("claude-opus-5-5", [4.0, 20.0, 0.2]),
    claude("claude-sonnet-5-5", [2.0, 10.0, 0.1]),
    Known { long_context: Some(HAIKU_STEP), ..claude("claude-haiku-5-5", [0.1, 0.5, 0.01]) },
    Known { window: 200_000, max_output: 64_000, ..claude("claude-haiku-4-5", [1.0, 5.0, 0.1]) },
    gpt("gpt-6.3-astra", [8.0, 40.0, 0.4]),
    gpt("gpt-6.2-sol", [2.0, 10.0, 0.1]),
];

impl ModelInfo {
    /// `provider/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.provider, self.name)
    }

    pub(crate) fn new(provider: &str, name: &str, protocol: Protocol, overrides: &ModelOverrides) -> Self {
        let known = KNOWN.iter().find(|known| known.matches(name));
        let (window, max_output, thinking, max_effort) = family(provider, name, protocol);
        // A reseller sets its own prices.
        let price = overrides.price.or(known.filter(|known| known.vendor == provider).map(Known::price));
        let window = overrides.window.or(known.map(|known| known.window)).unwrap_or(window);
        let max_output = known.map_or(max_output, |known| known.max_output).min(window.div_ceil(3));
        Self {
            provider: provider.into(),
            name: name.into(),
            protocol,
            price,
            window,
            max_output: overrides.max_output.unwrap_or(max_output),
            price_step: price.and_then(|price| price.long_context).map(|long| long.above),
            thinking: overrides.thinking.unwrap_or(thinking),
            max_effort: overrides.max_effort.unwrap_or(if known.is_some() {
                Effort::Xhigh.max(max_effort)
            } else {
                max_effort
            }),
            images: overrides.images.unwrap_or(true),
        }
    }

    /// Who can read this model's raw output. Anthropic skips another model's thinking; the others may refuse it.
    pub(crate) fn origin(&self) -> String {
        match self.protocol {
            Protocol::Anthropic => format!("anthropic:{}", self.provider),
            Protocol::Responses => format!("responses:{}", self.id()),
            Protocol::Chat => format!("chat:{}", self.id()),
        }
    }
}

impl Known {
    /// A dated snapshot counts as its model.
    fn matches(&self, name: &str) -> bool {
        name.strip_prefix(self.name).is_some_and(|date| {
            date.is_empty() || (date.len() > 8 && date.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()))
        })
    }

    fn price(&self) -> Price {
        let [input, output, cache_read] = self.rates;
        Price { input, output, cache_read: Some(cache_read), cache_write: None, long_context: self.long_context }
    }
}

const fn claude(name: &'static str, rates: [f64; 3]) -> Known {
    Known { vendor: "anthropic", name, window: 1_000_000, max_output: 128_000, rates, long_context: None }
}

const fn gpt(name: &'static str, rates: [f64; 3]) -> Known {
    Known { vendor: "openai", name, window: 922_000, max_output: 128_000, rates, long_context: Some(GPT_STEP) }
}

/// Cautious window, output limit, thinking style and top effort for a model that is not in the table.
fn family(provider: &str, name: &str, protocol: Protocol) -> (u64, u64, Thinking, Effort) {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    match (protocol, provider) {
        (Protocol::Anthropic, _) if has(&["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"]) => {
            (200_000, 32_000, Thinking::Budget, Effort::Max)
        }
        (Protocol::Anthropic, _) if has(&["-4-6"]) => (200_000, 64_000, Thinking::Effort, Effort::High),
        (Protocol::Anthropic, _) if has(&["claude"]) => (200_000, 64_000, Thinking::Effort, Effort::Max),
        (_, "openai") if has(&["gpt-4"]) => (128_000, 16_000, Thinking::None, Effort::High),
        (_, "openai" | "openrouter" | "gemini") => (128_000, 32_000, Thinking::Effort, Effort::High),
        (Protocol::Responses, _) if has(&["gpt-5", "gpt-6"]) => (128_000, 32_000, Thinking::Effort, Effort::High),
        _ => (32_768, 8192, Thinking::None, Effort::High),
    }
}
