//! An append-only conversation that knows its size and serialises each message once.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Message, ModelInfo, Part, wire::Wire};
use triyoke_transcript::{ToolSpec, Undercount, Usage};

/// What the largest image costs, at one token for each 28 by 28 pixels.
pub(crate) const IMAGE_TOKENS: u64 = 72 * 72;
/// Providers add instructions of their own to a request with tools.
pub(crate) const HIDDEN_PROMPT_TOKENS: u64 = 1000;
/// Role names, ids and punctuation around a block.
const FRAMING_BYTES: u64 = 40;

#[derive(Debug)]
pub struct History {
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
    call_ids: HashSet<String>,
    size: Size,
    counted: Option<Counted>,
    wire: Mutex<Option<Wire>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Size {
    text_bytes: u64,
    images: u64,
    image_bytes: u64,
    /// Thinking included, which has no text here but goes back with its reply.
    output_tokens: u64,
}

/// The last count that a provider gave, and how large the history was then.
#[derive(Debug)]
struct Counted {
    model: String,
    tokens: u64,
    at: Size,
}

impl History {
    pub fn new(system: impl Into<String>, tools: Vec<ToolSpec>) -> Self {
        let system = system.into();
        let mut size = Size::default();
        size.add_text(system.len());
        for tool in &tools {
            size.add_text(tool.name.len() + tool.description.len() + tool.schema.to_string().len());
        }

        Self {
            system,
            tools,
            messages: Vec::new(),
            call_ids: HashSet::new(),
            size,
            counted: None,
            wire: Mutex::default(),
        }
    }

    pub fn push(&mut self, message: Message) {
        match &message {
            Message::User { results, parts } => {
                self.size.text_bytes += results.len() as u64 * FRAMING_BYTES;
                for part in results.iter().flat_map(|result| &result.parts).chain(parts) {
                    self.size.add(part);
                }
            }
            Message::Assistant(reply) => {
                self.size.add_text(reply.text.len());
                self.size.output_tokens = self
                    .size
                    .output_tokens
                    .saturating_add(reply.usage.unwrap_or_default().output);
                for call in &reply.calls {
                    self.size
                        .add_text(call.name.len() + call.input.to_string().len());
                    self.call_ids.insert(call.id.clone());
                }
                if let Some(usage) = reply.usage.filter(|_| reply.undercount.is_none()) {
                    self.counted = Some(Counted {
                        model: reply.model.clone(),
                        tokens: usage.total(),
                        at: self.size,
                    });
                }
            }
        }
        self.messages.push(message);
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The likely size of the next prompt, erring high: for deciding when to compact.
    pub fn estimated_tokens(&self) -> u64 {
        self.tokens(self.counted.as_ref(), 3)
    }

    /// A size that the next prompt to this model does not exceed: for reserving money.
    ///
    /// No token is shorter than a byte. Another model's count is not used, since tokenizers differ.
    pub fn most_tokens(&self, model: &ModelInfo) -> u64 {
        let id = model.id();
        let counted = self.counted.as_ref().filter(|counted| counted.model == id);
        let thinking =
            self.size.output_tokens - counted.map_or(0, |counted| counted.at.output_tokens);
        self.tokens(counted, 1)
            .saturating_add(thinking)
            .saturating_add(HIDDEN_PROMPT_TOKENS)
    }

    pub fn image_count(&self) -> u64 {
        self.size.images
    }

    /// As sent, in base64.
    pub fn image_bytes(&self) -> u64 {
        self.size.image_bytes
    }

    pub(crate) fn call_ids(&self) -> &HashSet<String> {
        &self.call_ids
    }

    /// The sizes, if the provider counted far fewer tokens than were sent. Text averages four bytes
    /// a token, and three times that is beyond what real prompts compress to.
    pub(crate) fn undercount(&self, usage: &Usage) -> Option<Undercount> {
        let sent = self.size.text_bytes / 4;
        let counted = usage.prompt();
        (sent > 4096 && counted < sent / 3).then_some(Undercount { sent, counted })
    }

    /// The messages as they were last encoded, kept so that none is encoded twice.
    pub(crate) fn encoded(&self) -> MutexGuard<'_, Option<Wire>> {
        self.wire.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tokens(&self, counted: Option<&Counted>, bytes_per_token: u64) -> u64 {
        let (known, at) =
            counted.map_or((0, Size::default()), |counted| (counted.tokens, counted.at));
        let text = (self.size.text_bytes - at.text_bytes).div_ceil(bytes_per_token);
        known.saturating_add(text + (self.size.images - at.images) * IMAGE_TOKENS)
    }
}

impl Size {
    fn add_text(&mut self, bytes: usize) {
        self.text_bytes += bytes as u64 + FRAMING_BYTES;
    }

    fn add(&mut self, part: &Part) {
        match part {
            Part::Text(text) => self.add_text(text.len()),
            Part::Image(image) => {
                self.images += 1;
                self.image_bytes += image.data.len() as u64;
            }
        }
    }
}
