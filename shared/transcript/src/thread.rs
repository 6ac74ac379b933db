//! A stored transcript, regrouped into conversations of numbered turns for those who study it
//! afterwards.

use crate::ToolCall;

use crate::{CallResult, Entry, Note, Opening, Turn};

/// One conversation of a step.
pub struct Thread<'a> {
    pub opening: &'a Opening,
    /// What the harness said before the first turn.
    pub notes: Vec<&'a Note>,
    pub turns: Vec<Exchange<'a>>,
}

/// A reply, and all that answered it.
pub struct Exchange<'a> {
    /// From 1, through all conversations of the step.
    pub number: usize,
    pub turn: &'a Turn,
    pub results: Vec<&'a CallResult>,
    pub notes: Vec<&'a Note>,
}

pub fn threads(entries: &[Entry]) -> Vec<Thread<'_>> {
    let mut threads = Vec::<Thread>::new();
    let mut number = 0;
    for entry in entries {
        match (entry, threads.last_mut()) {
            (Entry::Opened(opening), _) => threads.push(Thread {
                opening,
                notes: Vec::new(),
                turns: Vec::new(),
            }),
            (Entry::Replied(turn), Some(thread)) => {
                number += 1;
                thread.turns.push(Exchange {
                    number,
                    turn,
                    results: Vec::new(),
                    notes: Vec::new(),
                });
            }
            (Entry::Answered(answer), Some(thread)) => match thread.turns.last_mut() {
                Some(exchange) => {
                    exchange.results.extend(&answer.results);
                    exchange.notes.extend(&answer.notes);
                }
                None => thread.notes.extend(&answer.notes),
            },
            (_, None) => {}
        }
    }
    threads
}

impl<'a> Exchange<'a> {
    /// Each call, with its result if it got one.
    pub fn calls(&self) -> impl Iterator<Item = (&'a ToolCall, Option<&'a CallResult>)> {
        let result_of = |call: &ToolCall| {
            self.results
                .iter()
                .copied()
                .find(|result| result.call_id == call.id)
        };
        self.turn
            .reply
            .calls
            .iter()
            .map(move |call| (call, result_of(call)))
    }
}
