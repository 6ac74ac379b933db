//! A request body that only grows, held as a few large chunks that every request shares.

use std::{borrow::Cow, mem, sync::Arc};

use bytes::Bytes;
use serde_json::Value;

use crate::{Image, ModelInfo, Part};
use triyoke_transcript::Reply;

/// Smaller chunks would cost more system calls; larger ones, a longer copy of the open end on each
/// turn.
const CHUNK_BYTES: usize = 32 << 10;
const CACHE_MARK: &[u8] = br#","cache_control":{"type":"ephemeral"}"#;
const HOUR_MARK: &[u8] = br#","cache_control":{"type":"ephemeral","ttl":"1h"}"#;

#[derive(Debug)]
pub(crate) struct Wire {
    origin: String,
    images: bool,
    sealed: Vec<Bytes>,
    sealed_len: usize,
    open: Vec<u8>,
    pub is_gemini: bool,
    pub messages: usize,
    pub marks: Marks,
}

/// Offsets at which a request gets a cache mark. Marks move, so they are spliced in and never
/// stored.
#[derive(Debug, Default)]
pub(crate) struct Marks {
    pub preamble: Option<usize>,
    pub opening: Option<usize>,
    /// Where the previous request ended: a sure hit, however many blocks came since.
    pub answered: Option<usize>,
    pub end: Option<usize>,
}

struct SharedText(Arc<str>);

impl Wire {
    pub fn new(model: &ModelInfo) -> Self {
        let is_gemini = model.provider == "gemini";
        Self {
            origin: model.origin(),
            images: model.images,
            sealed: Vec::new(),
            sealed_len: 0,
            open: Vec::new(),
            is_gemini,
            messages: 0,
            marks: Marks::default(),
        }
    }

    pub fn serves(&self, model: &ModelInfo) -> bool {
        self.origin == model.origin() && self.images == model.images
    }

    /// The reply as its provider wrote it, if that provider is the one being addressed.
    pub fn verbatim<'a>(&self, reply: &'a Reply) -> Option<&'a str> {
        reply
            .raw
            .as_ref()
            .filter(|raw| raw.origin == self.origin)
            .map(|raw| raw.items.as_str())
    }

    /// What can be sent of `parts`: no blank text, and a note for each image that cannot go.
    pub fn sendable<'a>(&self, parts: &'a [Part]) -> Vec<Cow<'a, Part>> {
        let note = |text: &str| Some(Cow::Owned(Part::Text(text.into())));
        let check = |part: &'a Part| match part {
            Part::Text(text) if text.trim().is_empty() => None,
            Part::Image(_) if !self.images => {
                note("[An image was left out: this model cannot see images.]")
            }
            Part::Image(image) if !needs_no_escaping(image) => {
                note("[A damaged image was left out.]")
            }
            _ => Some(Cow::Borrowed(part)),
        };
        parts.iter().filter_map(check).collect()
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.open.extend_from_slice(json.as_bytes());
        self
    }

    /// Starts the next element of an array.
    pub fn item(&mut self, json: &str) -> &mut Self {
        let last = self
            .open
            .last()
            .or_else(|| self.sealed.last().and_then(|chunk| chunk.last()));
        if last != Some(&b'[') {
            self.open.push(b',');
        }
        self.raw(json)
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        serde_json::to_writer(&mut self.open, text)
            .expect("writing a string to memory cannot fail");
        self
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        self.raw(&value.to_string())
    }

    /// The image's base64, without quotes and without a copy.
    pub fn base64(&mut self, image: &Image) -> &mut Self {
        self.seal();
        self.sealed_len += image.data.len();
        self.sealed
            .push(Bytes::from_owner(SharedText(image.data.clone())));
        self
    }

    pub fn data_url(&mut self, image: &Image) -> &mut Self {
        self.raw("\"data:")
            .raw(&image.media_type)
            .raw(";base64,")
            .base64(image)
            .raw("\"")
    }

    /// Where a member can be added to the object that was just closed.
    pub fn inside_last_object(&self) -> usize {
        self.sealed_len + self.open.len() - 1
    }

    pub fn end_message(&mut self) {
        self.messages += 1;
        if self.open.len() >= CHUNK_BYTES {
            self.seal();
        }
    }

    /// Everything so far, with the cache marks in place and the list of messages and the request
    /// closed.
    pub fn chunks(&self, for_an_hour: bool) -> Vec<Bytes> {
        let cache_mark = if for_an_hour { HOUR_MARK } else { CACHE_MARK };
        let Marks {
            preamble,
            opening,
            answered,
            end,
        } = self.marks;
        let mut marks: Vec<usize> = [preamble, opening, answered, end]
            .into_iter()
            .flatten()
            .collect();
        marks.sort_unstable();
        marks.dedup();
        let mut marks = marks.into_iter().peekable();
        let mut chunks = Vec::with_capacity(self.sealed.len() + 9);
        let mut offset = 0;
        for mut chunk in self
            .sealed
            .iter()
            .cloned()
            .chain([[&self.open[..], b"]}"].concat().into()])
        {
            while let Some(mark) = marks.next_if(|mark| *mark < offset + chunk.len()) {
                chunks.extend([
                    chunk.split_to(mark - offset),
                    Bytes::from_static(cache_mark),
                ]);
                offset = mark;
            }
            offset += chunk.len();
            chunks.push(chunk);
        }
        chunks
    }

    fn seal(&mut self) {
        self.sealed_len += self.open.len();
        self.sealed
            .push(mem::take(&mut self.open).into_boxed_slice().into());
    }
}

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

fn needs_no_escaping(image: &Image) -> bool {
    let plain =
        |text: &str| !text.is_empty() && text.bytes().all(|b| b > b' ' && b != b'"' && b != b'\\');
    plain(&image.media_type) && plain(&image.data)
}
