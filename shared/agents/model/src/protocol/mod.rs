//! The three wire protocols. Each turns messages into bytes and events into a reply, with no I/O.

pub(crate) mod anthropic;
mod chat;
mod output;
mod responses;

use std::{borrow::Cow, collections::HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Ask, Billing, CallError, History, Message, ModelInfo, Part, ToolResult, wire::Wire};
use output::Output;
use triyoke_transcript::ToolSpec;

/// Providers refuse a blank message, so these stand in for one.
const EMPTY_REPLY: &str = "(no reply)";
const EMPTY_RESULT: &str = "(no output)";
const EMPTY_MESSAGE: &str = "Continue.";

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

/// Builds a reply from the data of a stream's events.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str) -> Result<Flow, CallError>;

    /// Fails unless the reply is complete. `taken` holds the call ids of earlier turns.
    fn finish(&mut self, taken: &HashSet<String>) -> Result<Output, CallError>;

    /// What the call cost, if the stream has shown that.
    fn billing(&self) -> Option<Billing>;
}

pub(crate) enum Flow {
    Waiting,
    Moved,
    Complete,
}

impl Protocol {
    pub(crate) fn route(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["messages"],
            Self::Responses => &["responses"],
            Self::Chat => &["chat", "completions"],
        }
    }

    /// The request's members that are not part of the history.
    pub(crate) fn options(self, model: &ModelInfo, ask: &Ask, history: &History) -> Value {
        match self {
            Self::Anthropic => anthropic::options(model, ask),
            Self::Responses => responses::options(model, ask),
            Self::Chat => chat::options(model, ask, history),
        }
    }

    /// Writes the tools and the system prompt, and opens the list of messages.
    pub(crate) fn open(self, wire: &mut Wire, system: &str, tools: &[ToolSpec]) {
        let system = Some(system).filter(|system| !system.trim().is_empty());
        if !tools.is_empty() {
            wire.raw(r#""tools":["#);
            for tool in tools {
                match self {
                    Self::Anthropic => anthropic::tool(wire, tool),
                    Self::Responses => responses::tool(wire, tool),
                    Self::Chat => chat::tool(wire, tool),
                }
            }
            wire.raw("],");
        }
        match self {
            Self::Anthropic => anthropic::open(wire, system),
            Self::Responses => responses::open(wire, system),
            Self::Chat => chat::open(wire, system),
        }
    }

    pub(crate) fn append(self, wire: &mut Wire, message: &Message) {
        match message {
            Message::User { results, parts } => {
                let mut parts = wire.sendable(parts);
                if parts.is_empty() && results.is_empty() {
                    parts.push(text(EMPTY_MESSAGE));
                }
                match self {
                    Self::Anthropic => anthropic::user(wire, results, &parts),
                    Self::Responses => responses::user(wire, results, &parts),
                    Self::Chat => chat::user(wire, results, parts),
                }
            }
            Message::Assistant(reply) => {
                let said = Some(reply.text.as_str()).filter(|text| !text.trim().is_empty());
                let said = said.or(reply.calls.is_empty().then_some(EMPTY_REPLY));
                let items = wire.verbatim(reply).map(Cow::Borrowed).unwrap_or_else(|| {
                    Cow::Owned(output::joined(&match self {
                        Self::Anthropic => anthropic::rebuilt(said, &reply.calls),
                        Self::Responses => responses::rebuilt(said, &reply.calls),
                        Self::Chat => vec![chat::rebuilt(wire, said, &reply.calls)],
                    }))
                });
                match self {
                    Self::Anthropic => anthropic::assistant(wire, &items),
                    Self::Responses | Self::Chat => _ = wire.item(&items),
                }
            }
        }
    }

    pub(crate) fn decoder(self, max_tokens: u64) -> Box<dyn Decoder> {
        match self {
            Self::Anthropic => Box::<anthropic::Events>::default(),
            Self::Responses => Box::new(responses::Events::new(max_tokens)),
            Self::Chat => Box::<chat::Events>::default(),
        }
    }
}

fn text(text: &str) -> Cow<'static, Part> {
    Cow::Owned(Part::Text(text.into()))
}

/// A result's parts, never none. `flag_error` is for protocols that have no field to say so.
fn result_parts<'a>(wire: &Wire, result: &'a ToolResult, flag_error: bool) -> Vec<Cow<'a, Part>> {
    let mut parts = wire.sendable(&result.parts);
    if parts.is_empty() {
        parts.push(text(EMPTY_RESULT));
    }
    if flag_error && result.is_error {
        parts.insert(0, text("Error:"));
    }
    parts
}

/// The parts as one string, if all of them are text. Small servers accept nothing else.
fn plain(parts: &[Cow<Part>]) -> Option<String> {
    let texts = parts.iter().map(|part| match &**part {
        Part::Text(text) => Some(text.as_str()),
        Part::Image(_) => None,
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n\n"))
}

/// An event, which is always an object.
fn parse(data: &str) -> Result<Value, CallError> {
    let object = serde_json::from_str(data)
        .map_err(|error| CallError::broken(format!("unreadable event: {error}")))?;
    Ok(Value::Object(object))
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds a streamed fragment to a string.
fn extend(whole: &mut Value, fragment: &Value) {
    match (whole, fragment) {
        (Value::String(whole), Value::String(fragment)) => whole.push_str(fragment),
        (whole, Value::String(_)) => *whole = fragment.clone(),
        _ => {}
    }
}

fn unfinished() -> CallError {
    CallError::broken("the stream ended before the reply was complete")
}
