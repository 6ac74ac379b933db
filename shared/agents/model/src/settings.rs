//! What the operator can say about providers and models.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Effort, Price};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// New providers, and changes to the built-in ones, by name.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// Facts about models, by `provider/name`. They take the place of the built-in ones.
    pub overrides: BTreeMap<String, ModelOverrides>,
    /// A call fails when the server sends nothing at all for this long.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    /// A call fails when the server sends nothing but keep-alives for this long. Hidden thinking
    /// looks like that.
    #[serde(with = "humantime_serde")]
    pub ping_timeout: Duration,
    /// The longest that one call may take, even while it makes progress.
    #[serde(with = "humantime_serde")]
    pub deadline: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    /// `chat` for a new provider, unless given.
    pub protocol: Option<Protocol>,
    /// Without `/v1` for the `anthropic` protocol, and with it for the others, as in the vendors'
    /// SDKs.
    pub base_url: Option<String>,
    /// The environment variable that holds the key. When it is named, it must be set.
    pub key_env: Option<String>,
    /// Whether its calls cost nothing, so that its models need no price. Only `ollama`, `vllm` and
    /// `llamacpp` by default.
    pub self_hosted: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelOverrides {
    pub price: Option<Price>,
    /// The context window, in tokens.
    pub window: Option<u64>,
    /// The longest reply, in tokens, thinking included.
    pub max_output: Option<u64>,
    pub thinking: Option<Thinking>,
    /// The highest effort that the model accepts; higher ones are lowered to it.
    pub max_effort: Option<Effort>,
    /// Whether the model can see images.
    pub images: Option<bool>,
}

/// The wire protocol that a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
    /// Chat Completions.
    Chat,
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

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            providers: BTreeMap::new(),
            overrides: BTreeMap::new(),
            idle_timeout: Duration::from_mins(5),
            ping_timeout: Duration::from_mins(30),
            deadline: Duration::from_mins(90),
        }
    }
}
