//! One request, as a script sees it.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
    time::Instant,
};

use blake3::Hash;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Usage,
    outline::{self, Block, Outline, Outlines},
};

/// Parts of the body are parsed only when asked for, so that a long conversation stays cheap to
/// serve.
#[derive(Debug)]
pub struct Request {
    bytes: Bytes,
    body: OnceLock<Value>,
    arrived: Instant,
    system: Range<usize>,
    tools: Range<usize>,
    spans: Vec<Range<usize>>,
    pub(crate) options: Options,
    pub(crate) preamble: [Arc<Outline>; 2],
    pub(crate) messages: Vec<Arc<Outline>>,
    pub(crate) prefixes: Vec<Hash>,
    pub(crate) usage: OnceLock<Usage>,
}

#[derive(Debug)]
pub(crate) struct Options {
    pub model: String,
    pub max_tokens: u64,
    pub stream: bool,
    pub sampled: bool,
    pub marks_end: bool,
    pub thinking: Value,
    pub tool_choice: Value,
    pub output_config: Value,
}

#[derive(Deserialize)]
struct Body<'a> {
    model: String,
    max_tokens: u64,
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
    system: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
    stream: Option<bool>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    top_k: Option<f64>,
    cache_control: Option<Value>,
    thinking: Option<Value>,
    tool_choice: Option<Value>,
    output_config: Option<Value>,
}

impl Request {
    pub fn model(&self) -> &str {
        &self.options.model
    }

    pub fn max_tokens(&self) -> u64 {
        self.options.max_tokens
    }

    pub fn effort(&self) -> Option<&str> {
        self.options.output_config["effort"].as_str()
    }

    pub fn system(&self) -> String {
        text(&self.parsed(&self.system))
    }

    pub fn tool_names(&self) -> Vec<String> {
        let tools = outline::blocks(&self.parsed(&self.tools));
        tools
            .iter()
            .filter_map(|tool| tool["name"].as_str().map(str::to_owned))
            .collect()
    }

    /// All the text of the first user message.
    pub fn opening(&self) -> String {
        self.spans
            .first()
            .map(|span| text(&self.parsed(span)["content"]))
            .unwrap_or_default()
    }

    /// The name on the opening's last `Step: <name>` line, or nothing.
    ///
    /// The last, because what conversations share comes first, and may quote anything.
    pub fn step(&self) -> String {
        self.opening()
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("Step: "))
            .unwrap_or_default()
            .trim()
            .into()
    }

    /// How many replies the conversation already holds.
    pub fn turn(&self) -> usize {
        self.messages
            .iter()
            .filter(|message| message.from_assistant)
            .count()
    }

    /// The text of each result of the last reply's calls. An image shows as `[image]`.
    pub fn last_results(&self) -> Vec<String> {
        let blocks = self.new_blocks();
        blocks
            .iter()
            .filter(|block| block["type"] == "tool_result")
            .map(|block| text(&block["content"]))
            .collect()
    }

    /// All the text since the last reply, results included.
    pub fn news(&self) -> String {
        text(&self.new_blocks().into())
    }

    /// The blocks since the last reply.
    pub fn new_blocks(&self) -> Vec<Value> {
        let start = self
            .messages
            .iter()
            .rposition(|message| message.from_assistant)
            .map_or(0, |last| last + 1);
        self.spans[start..]
            .iter()
            .flat_map(|span| outline::blocks(&self.parsed(span)["content"]))
            .collect()
    }

    /// Whether this prompt begins with the whole of `earlier`'s.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.prefixes.get(earlier.prefixes.len() - 1) == earlier.prefixes.last()
    }

    pub fn prompt_tokens(&self) -> u64 {
        self.blocks().map(|block| block.tokens).sum()
    }

    /// What the server reported for this request; `None` until it has answered with a message.
    pub fn usage(&self) -> Option<Usage> {
        self.usage.get().copied()
    }

    pub fn arrived(&self) -> Instant {
        self.arrived
    }

    pub fn body(&self) -> &Value {
        self.body
            .get_or_init(|| self.parsed(&(0..self.bytes.len())))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn parse(bytes: Bytes, outlines: &mut Outlines) -> serde_json::Result<Self> {
        let arrived = Instant::now();
        let body: Body = serde_json::from_slice(&bytes)?;
        let span = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - bytes.as_ptr().addr();
            start..start + raw.get().len()
        };
        let preamble =
            [body.tools, body.system].map(|raw| outlines.of(raw.map_or("null", RawValue::get)));
        let messages: Vec<_> = body
            .messages
            .iter()
            .map(|raw| outlines.of(raw.get()))
            .collect();
        Ok(Self {
            body: OnceLock::new(),
            arrived,
            system: body.system.map(span).unwrap_or_default(),
            tools: body.tools.map(span).unwrap_or_default(),
            spans: body.messages.into_iter().map(span).collect(),
            options: Options {
                model: body.model,
                max_tokens: body.max_tokens,
                stream: body.stream.unwrap_or(false),
                sampled: body.temperature.or(body.top_p).or(body.top_k).is_some(),
                marks_end: body.cache_control.is_some(),
                thinking: body.thinking.unwrap_or_default(),
                tool_choice: body.tool_choice.unwrap_or_default(),
                output_config: body.output_config.unwrap_or_default(),
            },
            prefixes: outline::prefixes(
                preamble
                    .iter()
                    .chain(&messages)
                    .flat_map(|outline| &outline.blocks),
            ),
            preamble,
            messages,
            usage: OnceLock::new(),
            bytes,
        })
    }

    /// The prompt in the order in which it is cached: tools, system, messages.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.preamble
            .iter()
            .chain(&self.messages)
            .flat_map(|outline| &outline.blocks)
    }

    /// The lengths, in blocks, of the prefixes that are marked for caching.
    pub(crate) fn marks(&self) -> Vec<usize> {
        let end = self.prefixes.len() - 1;
        let marked = |&(length, block): &(usize, &Block)| {
            block.marked || (self.options.marks_end && length == end)
        };
        (1..)
            .zip(self.blocks())
            .filter(marked)
            .map(|(length, _)| length)
            .collect()
    }

    /// Identifies the whole prompt.
    pub(crate) fn fingerprint(&self) -> String {
        self.prefixes[self.prefixes.len() - 1].to_string()
    }

    fn parsed(&self, span: &Range<usize>) -> Value {
        serde_json::from_slice(&self.bytes[span.clone()]).unwrap_or_default()
    }
}

fn text(content: &Value) -> String {
    let of_block = |block: Value| match block["type"].as_str() {
        Some("tool_result") => text(&block["content"]),
        Some("image") => "[image]".into(),
        _ => block["text"].as_str().unwrap_or_default().into(),
    };
    outline::blocks(content)
        .into_iter()
        .map(of_block)
        .collect::<Vec<_>>()
        .join("\n")
}
