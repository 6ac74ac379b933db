//! A request's blocks, reduced to what the rules and the cache need.

use std::{collections::HashMap, io::Cursor, sync::Arc};

use base64::prelude::*;
use blake3::{Hash, Hasher};
use serde_json::Value;

/// Bounds the memory of a server that runs for long.
const MOST_REMEMBERED: usize = 200_000;

/// A message, or the tools, or the system prompt.
#[derive(Debug)]
pub(crate) struct Outline {
    pub from_assistant: bool,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Default)]
pub(crate) struct Block {
    pub kind: Kind,
    /// Leaves out the cache mark, which may move without changing the prompt.
    pub hash: [u8; 32],
    pub tokens: u64,
    pub marked: bool,
    pub lasts_an_hour: bool,
    pub blank: bool,
    pub is_error: bool,
    /// `None` for an image that cannot be read.
    pub images: Vec<Option<ImageSize>>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    Call(String),
    Result(String),
    Thinking(String),
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageSize {
    pub width: u32,
    pub height: u32,
    pub base64_bytes: usize,
}

/// The outlines of the messages seen so far. Each request repeats the messages of the one before,
/// so they are parsed only once.
#[derive(Default)]
pub(crate) struct Outlines(HashMap<Hash, Arc<Outline>>);

impl Outlines {
    pub fn of(&mut self, json: &str) -> Arc<Outline> {
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        let parse = || Arc::new(Outline::new(serde_json::from_str(json).unwrap_or_default()));
        self.0
            .entry(blake3::hash(json.as_bytes()))
            .or_insert_with(parse)
            .clone()
    }
}

impl Outline {
    fn new(value: Value) -> Self {
        let content = value.get("content").unwrap_or(&value);
        Self {
            from_assistant: value["role"] == "assistant",
            blocks: blocks(content).into_iter().map(Block::new).collect(),
        }
    }
}

impl Block {
    fn new(mut value: Value) -> Self {
        let mark = value
            .as_object_mut()
            .and_then(|block| block.shift_remove("cache_control"));
        let json = value.to_string();
        let field = |name: &str| value[name].as_str().unwrap_or_default().to_owned();
        let mut block = Self {
            hash: blake3::hash(json.as_bytes()).into(),
            tokens: tokens(&json),
            marked: mark.is_some(),
            lasts_an_hour: mark.is_some_and(|mark| mark["ttl"] == "1h"),
            ..Self::default()
        };
        match field("type").as_str() {
            "text" => block.blank = field("text").trim().is_empty(),
            "thinking" => block.kind = Kind::Thinking(field("signature")),
            "tool_use" => {
                block.kind = Kind::Call(field("id"));
                block.blank = !value["input"].is_object();
            }
            "image" => {
                let size = value["source"]["data"].as_str().and_then(ImageSize::of);
                block.tokens = size.map_or(0, |size| {
                    u64::from(size.width.div_ceil(28)) * u64::from(size.height.div_ceil(28))
                });
                block.images.push(size);
            }
            "tool_result" => {
                block.kind = Kind::Result(field("tool_use_id"));
                block.tokens = 10;
                block.is_error = value["is_error"] == true;
                for inner in blocks(&value["content"]).into_iter().map(Self::new) {
                    block.tokens += inner.tokens;
                    block.blank |= inner.blank;
                    block.images.extend(inner.images);
                }
            }
            _ => {}
        }
        block
    }
}

impl ImageSize {
    fn of(base64: &str) -> Option<Self> {
        let file = Cursor::new(BASE64_STANDARD.decode(base64).ok()?);
        let (width, height) = image::ImageReader::new(file)
            .with_guessed_format()
            .ok()?
            .into_dimensions()
            .ok()?;
        Some(Self {
            width,
            height,
            base64_bytes: base64.len(),
        })
    }
}

/// Content as a list of blocks: a bare string stands for one text block.
pub(crate) fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![serde_json::json!({"type": "text", "text": text})],
        other => other.as_array().cloned().unwrap_or_default(),
    }
}

/// A token is four bytes here.
pub(crate) fn tokens(text: &str) -> u64 {
    (text.len() as u64).div_ceil(4)
}

/// Item `n` identifies the first `n` blocks.
pub(crate) fn prefixes<'a>(blocks: impl Iterator<Item = &'a Block>) -> Vec<Hash> {
    let mut prefix = blake3::hash(b"");
    let mut all = vec![prefix];
    for block in blocks {
        prefix = Hasher::new()
            .update(prefix.as_bytes())
            .update(&block.hash)
            .finalize();
        all.push(prefix);
    }
    all
}
