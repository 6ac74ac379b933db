//! What a model is offered and what it answers, in a form that is the same for every provider.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool that the model may call. `schema` is the JSON Schema of its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

impl ToolSpec {
    pub const MAX_NAME_CHARS: usize = 64;

    /// `name` in the letters and the length that every provider takes.
    pub fn plain_name(name: &str) -> String {
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        name.chars().map(plain).take(Self::MAX_NAME_CHARS).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique within the conversation.
    pub id: String,
    pub name: String,
    /// Always a JSON object; empty when the arguments could not be read.
    pub input: Value,
    /// Why this call must not run, in words for the model. It still needs a result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<String>,
}

/// One complete answer of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    /// `None` when the provider reported nothing, which is not the same as free.
    pub usage: Option<Usage>,
    /// `provider/name`, as it was asked for.
    pub model: String,
    /// Without it the reply goes back as `text` and `calls` alone, with no thinking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Raw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undercount: Option<Undercount>,
}

/// Why a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    /// The reply has calls, whatever reason the server named.
    ToolUse,
    /// Out of tokens. Every call is marked malformed.
    Truncated,
    /// The provider broke off a long turn, which can be continued.
    Paused,
    /// The provider withheld the answer, for this reason. Its text and calls are discarded.
    Refused(String),
}

/// The provider's own output, kept as text so that storing it cannot change a byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Raw {
    pub origin: String,
    /// Comma-separated JSON objects.
    pub items: String,
}

/// The server counted far fewer prompt tokens than were sent: it probably cut the prompt without
/// saying so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undercount {
    /// An estimate.
    pub sent: u64,
    pub counted: u64,
}

/// What a call is billed for. The token counts are disjoint: `input` holds no cached token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// The call was kept to one region, which costs more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub regional: bool,
    /// The provider's own figure for the call, in micro-dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billed: Option<u64>,
}

impl Reply {
    /// The model wrote a tool call as text, which means that the server's tool parser is off or
    /// wrong.
    pub fn has_call_markup(&self) -> bool {
        const MARKUP: [&str; 8] = [
            "<tool_call>",
            "<function_calls>",
            "<function=",
            "<invoke name=",
            "[TOOL_CALLS]",
            "<|python_tag|>",
            "<|tool_call",
            "<｜tool▁call",
        ];
        let bare_call = || {
            let text = self
                .text
                .trim()
                .trim_start_matches("```json")
                .trim_matches('`');
            serde_json::from_str::<Value>(text).is_ok_and(|v| {
                v["name"].is_string() && (v["arguments"].is_object() || v["parameters"].is_object())
            })
        };
        self.calls.is_empty()
            && (MARKUP.iter().any(|markup| self.text.contains(markup)) || bare_call())
    }
}

impl Usage {
    /// The whole prompt, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}
