//! All that the loop knows of a step, folded from its transcript with no I/O.

use std::collections::VecDeque;

use serde_json::Value;
use triyoke_domain::BlobHash;
use triyoke_snapshot::Tree;
use triyoke_transcript::{
    Answer, CallResult, Entry, Fact, NoteKind, Opening, Stop, ToolCall, describe,
};

use crate::loop_detection::LoopWatch;

const RECENT_ACTIONS: usize = 30;
const MAX_REPLIES_WITHOUT_CALLS: u32 = 4;
const MAX_REFUSED_SUBMITS: u32 = 8;
const SHORTEST_SUMMARY_BESIDE_CALLS: usize = 600;

/// The state of a step's conversations.
#[derive(Default)]
pub struct Memory {
    pub has_seen_page: bool,
    pub has_run_command: bool,
    /// The pictures that tools have returned, oldest first.
    pub pictures: Vec<BlobHash>,
    /// The values that tools have recorded, oldest first.
    pub recorded: Vec<Value>,
    pub refused_submits: u32,
    pub(crate) recaps: Vec<String>,
    pub(crate) submitted: Option<Value>,
    pub(crate) checklist_shown: bool,
    pub(crate) opening: Option<Opening>,
    pub(crate) conversations: u32,
    /// Conversations opened since a tool last ran.
    pub(crate) openings_without_work: u32,
    pub(crate) turns_in_conversation: u32,
    /// The last reply, until it has been answered.
    pub(crate) unanswered: Option<Unanswered>,
    /// How often this conversation has been asked for its summary.
    pub(crate) summary_requests: u32,
    /// A summary that was cut off, in case asking again brings none.
    pub(crate) partial_summary: Option<String>,
    /// The models that have refused the history since its last reply.
    pub(crate) refused_by: Vec<String>,
    pub(crate) steering: Vec<String>,
    pub(crate) budget_warning: u8,
    pub(crate) loops: LoopWatch,
    pub(crate) recent_actions: VecDeque<String>,
    /// The workspace as of the last stored turn. Empty until a first snapshot.
    pub(crate) tree: Tree,
    /// Replies in a row that held no call fit to run.
    replies_without_calls: u32,
}

/// A reply whose calls have no results yet.
#[derive(Clone)]
pub(crate) struct Unanswered {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub has_call_markup: bool,
}

impl Unanswered {
    /// The summary in this reply. A few words before a tool call are none: the model has gone on
    /// working.
    pub fn summary(&self) -> Option<&str> {
        let shortest = if self.calls.is_empty() {
            1
        } else {
            SHORTEST_SUMMARY_BESIDE_CALLS
        };
        Some(self.text.trim()).filter(|text| text.len() >= shortest)
    }
}

impl Memory {
    pub(crate) fn absorb(&mut self, entry: &Entry) {
        match entry {
            Entry::Opened(opening) => {
                self.opening = Some(opening.clone());
                self.partial_summary = None;
                self.refused_by.clear();
                self.conversations += 1;
                self.openings_without_work += 1;
                self.turns_in_conversation = 0;
                self.unanswered = None;
                self.summary_requests = 0;
            }
            Entry::Replied(turn) => {
                let reply = &turn.reply;
                let is_usable = self.summary_requests > 0
                    || reply.calls.iter().any(|call| call.malformed.is_none());
                self.replies_without_calls = if is_usable {
                    0
                } else {
                    self.replies_without_calls + 1
                };
                self.turns_in_conversation += 1;
                self.refused_by.clear();
                self.unanswered = Some(Unanswered {
                    text: reply.text.clone(),
                    calls: reply.calls.clone(),
                    stop: reply.stop.clone(),
                    has_call_markup: reply.has_call_markup(),
                });
            }
            Entry::Answered(Answer {
                refused_by: Some(model),
                ..
            }) => self.refused_by.push(model.clone()),
            Entry::Answered(answer) => self.absorb_answer(answer),
        }
    }

    /// Why the agent should not be asked again, if there is a reason.
    pub(crate) fn stalled(&self, detect_loops: bool) -> Option<String> {
        if let Some(last) = self
            .unanswered
            .as_ref()
            .filter(|_| self.replies_without_calls >= MAX_REPLIES_WITHOUT_CALLS)
        {
            let why = match last {
                Unanswered {
                    stop: Stop::Truncated,
                    ..
                } => "were cut off at the output limit",
                Unanswered {
                    has_call_markup: true,
                    ..
                } => {
                    "wrote tool calls as plain text; check that the model server's tool parser is on and fits the model"
                }
                Unanswered { calls, .. } if calls.is_empty() => "called no tool and did not submit",
                _ => "had tool arguments that could not be read",
            };
            return Some(format!(
                "{MAX_REPLIES_WITHOUT_CALLS} replies in a row {why}"
            ));
        }
        if self.refused_submits >= MAX_REFUSED_SUBMITS {
            return Some(format!("submit was refused {MAX_REFUSED_SUBMITS} times"));
        }
        (detect_loops && self.loops.is_stuck())
            .then(|| "no progress: the same calls kept repeating after warnings".to_owned())
    }

    fn absorb_answer(&mut self, answer: &Answer) {
        let reply = self.unanswered.take();
        let summarising = self.summary_requests > 0;
        self.partial_summary = reply
            .as_ref()
            .filter(|_| summarising)
            .and_then(Unanswered::summary)
            .map(str::to_owned);
        let calls = reply.map(|reply| reply.calls).unwrap_or_default();
        let not_run = summarising
            || answer
                .notes
                .iter()
                .any(|note| note.kind == NoteKind::Resumed);
        if !calls.is_empty() && !not_run {
            self.openings_without_work = 0;
            self.loops.observe(&calls, &answer.results);
        }
        for (call, result) in calls.iter().zip(&answer.results) {
            self.absorb_result(call, result, not_run);
        }
        for note in &answer.notes {
            match note.kind {
                NoteKind::Steering => self.steering.push(note.text.clone()),
                NoteKind::Budget(percent) => self.budget_warning = percent,
                NoteKind::Summarise => self.summary_requests += 1,
                NoteKind::Loop => self.loops.warning = None,
                NoteKind::Resumed | NoteKind::Nudge | NoteKind::Sandbox => {}
            }
        }
        self.tree.apply(&answer.files);
    }

    /// Takes in one result. `not_run` marks a call that was rolled back, or never run.
    fn absorb_result(&mut self, call: &ToolCall, result: &CallResult, not_run: bool) {
        if self.recent_actions.len() == RECENT_ACTIONS {
            self.recent_actions.pop_front();
        }
        self.recent_actions.push_back(format!(
            "{}{}",
            describe(call),
            if result.is_error { " (failed)" } else { "" }
        ));
        if call.name == "submit" && result.is_error && !not_run {
            self.refused_submits += 1;
        }
        match &result.fact {
            Some(Fact::Submitted(value)) => self.submitted = Some(value.clone()),
            Some(Fact::Recorded { recap, value }) => {
                self.recaps.push(recap.clone());
                self.recorded.push(value.clone());
            }
            Some(Fact::ChecklistShown) => self.checklist_shown = true,
            Some(Fact::SawPage) => self.has_seen_page = true,
            Some(Fact::AppReset) | None => {}
        }
        self.pictures
            .extend(result.images.iter().map(|image| image.blob.clone()));
        self.has_run_command |= call.name == "bash" && !not_run;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use triyoke_transcript::Note;

    use super::*;
    use crate::test_entries::*;

    fn turn(memory: &mut Memory, tool: &str, result: CallResult) {
        memory.absorb(&replied("", vec![call(tool, json!({}))]));
        memory.absorb(&answered(result));
    }

    fn failed() -> CallResult {
        CallResult {
            is_error: true,
            ..result("no")
        }
    }

    fn with_fact(fact: Fact) -> CallResult {
        CallResult {
            fact: Some(fact),
            ..result("")
        }
    }

    #[test]
    fn a_fresh_conversation_keeps_the_facts_and_drops_the_open_reply() {
        let mut memory = Memory::default();
        memory.absorb(&opened());
        turn(&mut memory, "submit", with_fact(Fact::ChecklistShown));
        memory.absorb(&noted(NoteKind::Summarise, "Summarise."));
        memory.absorb(&replied("So far", Vec::new()));
        memory.absorb(&opened());
        assert!(memory.checklist_shown && memory.unanswered.is_none());
        assert_eq!(memory.conversations, 2);
        assert_eq!(memory.openings_without_work, 1);
        assert_eq!(memory.summary_requests, 0);
    }

    #[test]
    fn only_replies_in_a_row_that_call_no_tool_stall_the_agent() {
        let mut memory = Memory::default();
        for _ in 0..2 {
            turn(&mut memory, "bash", result("ok"));
            for _ in 1..MAX_REPLIES_WITHOUT_CALLS {
                memory.absorb(&replied("Thinking", Vec::new()));
                assert_eq!(memory.stalled(true), None);
            }
        }
        memory.absorb(&replied("Thinking", Vec::new()));
        assert!(memory.stalled(true).unwrap().contains("called no tool"));
    }

    #[test]
    fn refused_submits_stall_the_agent_but_an_interrupted_one_does_not_count() {
        let mut memory = Memory::default();
        for _ in 1..MAX_REFUSED_SUBMITS {
            turn(&mut memory, "submit", failed());
        }
        memory.absorb(&replied("", vec![call("submit", json!({}))]));
        memory.absorb(&Entry::Answered(Answer {
            results: vec![failed()],
            notes: vec![Note::new(NoteKind::Resumed, "")],
            ..Answer::default()
        }));
        assert_eq!(memory.stalled(false), None);
        turn(&mut memory, "submit", failed());
        assert!(
            memory
                .stalled(false)
                .unwrap()
                .contains("submit was refused")
        );
    }

    #[test]
    fn a_few_words_beside_a_call_are_no_summary() {
        let has_summary = |text: &str, calls| {
            let mut memory = Memory::default();
            memory.absorb(&replied(text, calls));
            memory.unanswered.unwrap().summary().is_some()
        };
        let calls = vec![call("bash", json!({}))];
        assert!(has_summary("Done.", Vec::new()));
        assert!(!has_summary(" ", Vec::new()));
        assert!(!has_summary("Done.", calls.clone()));
        assert!(has_summary(
            &"x".repeat(SHORTEST_SUMMARY_BESIDE_CALLS),
            calls
        ));
    }
}
