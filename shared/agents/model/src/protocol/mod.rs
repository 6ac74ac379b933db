//! The three wire protocols. Each turns messages into bytes and events into a reply, with no I/O.

pub(crate) mod anthropic;
mod chat;
mod decoder;
mod output;
mod parts;
mod responses;

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::Value;
use triyoke_transcript::ToolSpec;

pub(crate) use self::decoder::{Decoder, Flow};
use self::parts::text;
use crate::{Ask, History, Message, ModelInfo, Protocol, wire::Wire};

/// Providers refuse a blank message, so these stand in for one.
const EMPTY_REPLY: &str = "(no reply)";

const EMPTY_MESSAGE: &str = "Continue.";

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
    fn open(self, wire: &mut Wire, system: &str, tools: &[ToolSpec]) {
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

    fn append(self, wire: &mut Wire, message: &Message) {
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

/// The request's members from the tools to the closing brace. Only messages not seen before are
/// encoded.
pub(crate) fn encode(history: &History, model: &ModelInfo) -> Vec<Bytes> {
    let mut cached = history.encoded();
    let mut wire = match cached.take() {
        Some(wire) if wire.serves(model) => wire,
        _ => {
            let mut wire = Wire::new(model);
            model
                .protocol
                .open(&mut wire, history.system(), history.tools());
            wire
        }
    };
    for message in &history.messages()[wire.messages..] {
        model.protocol.append(&mut wire, message);
        wire.end_message();
    }
    cached.insert(wire).chunks(model.caches_for_an_hour)
}
