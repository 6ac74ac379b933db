//! Prompt-cache accounting. An entry's lifetime runs from the start of the last request that wrote or
//! read it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use blake3::Hash;

use crate::{Request, Usage};

/// How many blocks before a mark are searched for a hit.
const LOOK_BACK: usize = 20;
/// An hour, in the usual lifetimes of five minutes.
const LIFETIMES_IN_AN_HOUR: u32 = 12;

#[derive(Default)]
pub(crate) struct Cache(HashMap<Hash, Entry>);

struct Entry {
    used: Instant,
    lifetime: Duration,
}

impl Cache {
    /// Splits the prompt into read, written and uncached tokens, and keeps its marked prefixes.
    pub fn charge(&mut self, request: &Request, usual_lifetime: Duration) -> Usage {
        let now = request.arrived();
        let options = &request.options;
        let preamble: usize = request
            .preamble
            .iter()
            .map(|outline| outline.blocks.len())
            .sum();
        let thinking = format!("{}{}", options.thinking, options.output_config);
        // Each model has its own cache, and cached messages hold only for one way of thinking.
        let key = |length: usize| {
            let scope = if length > preamble {
                thinking.as_bytes()
            } else {
                &[]
            };
            blake3::hash(
                &[
                    request.prefixes[length].as_bytes(),
                    options.model.as_bytes(),
                    scope,
                ]
                .concat(),
            )
        };
        let marks = request.marks();
        let is_live = |entry: &Entry| now < entry.used + entry.lifetime;
        let hit_near = |&mark: &usize| {
            (1..=mark)
                .rev()
                .take(LOOK_BACK)
                .find(|&length| self.0.get(&key(length)).is_some_and(is_live))
        };
        let read = marks.iter().rev().find_map(hit_near).unwrap_or(0);
        if let Some(hit) = self.0.get_mut(&key(read)) {
            hit.used = hit.used.max(now);
        }
        for &mark in &marks {
            let block = request.blocks().nth(mark - 1);
            let lifetime = match block.is_some_and(|block| block.lasts_an_hour) {
                true => usual_lifetime * LIFETIMES_IN_AN_HOUR,
                false => usual_lifetime,
            };
            let used = self
                .0
                .get(&key(mark))
                .map_or(now, |entry| entry.used.max(now));
            self.0.insert(key(mark), Entry { used, lifetime });
        }
        let tokens = |length| {
            request
                .blocks()
                .take(length)
                .map(|block| block.tokens)
                .sum::<u64>()
        };
        let read = tokens(read);
        let cached = tokens(marks.last().copied().unwrap_or(0));
        Usage {
            input: request.prompt_tokens() - cached,
            cache_read: read,
            cache_write: cached - read,
            output: 0,
        }
    }
}
