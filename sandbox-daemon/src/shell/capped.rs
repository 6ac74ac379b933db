//! Output of any length in a fixed amount of memory.

use std::collections::VecDeque;

/// The longest part of a character that is not yet a whole one.
const PARTIAL_CHARACTER: usize = 3;

/// Keeps the start and the end of a byte stream, and counts the rest.
#[derive(Clone, Debug)]
pub struct Capped {
    cap: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capped {
    pub fn new(cap: usize) -> Self {
        Self {
            cap,
            head: Vec::new(),
            tail: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let head_cap = self.cap / 2;
        let tail_cap = self.cap - self.cap / 2;
        let (first, rest) = bytes.split_at(bytes.len().min(head_cap - self.head.len()));
        self.head.extend_from_slice(first);
        let (skipped, last) = rest.split_at(rest.len().saturating_sub(tail_cap));
        let evicted = (self.tail.len() + last.len()).saturating_sub(tail_cap);
        self.tail.drain(..evicted);
        self.tail.extend(last);
        self.dropped += (skipped.len() + evicted) as u64;
    }

    pub fn has_dropped(&self) -> bool {
        self.dropped > 0
    }

    /// What was kept, decoded leniently. The cut never splits a character.
    pub fn text(&self) -> String {
        let tail = Vec::from(self.tail.clone());
        if self.dropped == 0 {
            return String::from_utf8_lossy(&[self.head.as_slice(), &tail].concat()).into_owned();
        }
        let head = &self.head[..self.head.len() - unfinished_suffix(&self.head)];
        let tail = &tail[tail
            .iter()
            .take(PARTIAL_CHARACTER)
            .take_while(|byte| is_continuation(**byte))
            .count()..];
        let dropped =
            self.dropped + (self.head.len() - head.len() + self.tail.len() - tail.len()) as u64;
        format!(
            "{}\n[... {dropped} bytes dropped ...]\n{}",
            String::from_utf8_lossy(head),
            String::from_utf8_lossy(tail)
        )
    }

    /// Empties the buffer, but for a character whose other bytes are still to come.
    pub fn take_whole_characters(&mut self) -> String {
        let before_tail = if self.dropped == 0 {
            self.head.as_slice()
        } else {
            &[]
        };
        let mut end: Vec<u8> = before_tail
            .iter()
            .chain(&self.tail)
            .rev()
            .take(PARTIAL_CHARACTER)
            .copied()
            .collect();
        end.reverse();
        let held = &end[end.len() - unfinished_suffix(&end)..];
        for _ in held {
            self.tail.pop_back().or_else(|| self.head.pop());
        }
        let text = std::mem::replace(self, Self::new(self.cap)).text();
        self.push(held);
        text
    }
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// How many bytes at the end begin a character without finishing it.
fn unfinished_suffix(bytes: &[u8]) -> usize {
    let is_unfinished = |suffix| {
        str::from_utf8(suffix).is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none())
    };
    (1..=PARTIAL_CHARACTER.min(bytes.len()))
        .find(|length| is_unfinished(&bytes[bytes.len() - length..]))
        .unwrap_or(0)
}
