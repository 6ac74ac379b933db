//! Prompt-cache accounting. Entries never expire.

use std::collections::HashSet;

use blake3::Hash;

use crate::{Request, Usage};

/// How many blocks before a mark are searched for a hit.
const LOOK_BACK: usize = 20;

#[derive(Default)]
pub(crate) struct Cache(HashSet<Hash>);

impl Cache {
    /// Splits the prompt into read, written and uncached tokens, and keeps its marked prefixes.
    pub fn charge(&mut self, request: &Request) -> Usage {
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
        let hit_near = |&mark: &usize| {
            (1..=mark)
                .rev()
                .take(LOOK_BACK)
                .find(|&length| self.0.contains(&key(length)))
        };
        let read = marks.iter().rev().find_map(hit_near).unwrap_or(0);
        self.0.extend(marks.iter().map(|&mark| key(mark)));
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
