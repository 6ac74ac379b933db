//! All that the loop knows of a step, folded from its transcript with no I/O.

use std::collections::VecDeque;

use serde_json::Value;
use triyoke_domain::{CheckStep, Evidence, EvidenceKind, text::excerpt};
use triyoke_snapshot::Tree;
use triyoke_transcript::{Stop, ToolCall};

use crate::{context_window::summary_in, middleware::LoopWatch};
use triyoke_transcript::{Answer, CallResult, Entry, Fact, NoteKind, Opening, describe};

const RECENT_ACTIONS: usize = 30;
const MAX_FRUITLESS_REPLIES: u32 = 4;
const MAX_REFUSED_SUBMITS: u32 = 8;

#[derive(Default)]
pub struct Memory {
    /// In the order in which they were made.
    pub observations: Vec<Observation>,
    /// The values that tools have recorded, oldest first.
    pub recorded: Vec<Value>,
    pub refused_submits: u32,
    pub(crate) recaps: Vec<String>,
    pub(crate) submitted: Option<Value>,
    pub(crate) checklist_shown: bool,
    pub(crate) opening: Option<Opening>,
    pub(crate) conversations: u32,
    /// Conversations opened since a tool last ran.
    pub(crate) barren_conversations: u32,
    pub(crate) turns_in_conversation: u32,
    /// The last reply, until it has been answered.
    pub(crate) unanswered: Option<Unanswered>,
    /// How often this conversation has been asked for its summary.
    pub(crate) summary_requests: u32,
    /// One that was cut off, in case asking again brings none.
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
    fruitless_replies: u32,
    resets: u32,
}

/// An action that can be cited.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Its `step` and `commit` are left for the citing role to fill in.
    pub evidence: Evidence,
    pub repeat: Option<CheckStep>,
    /// The same for observations between which the app was not reset.
    pub session: u32,
}

#[derive(Clone)]
pub(crate) struct Unanswered {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub has_call_markup: bool,
}

impl Memory {
    pub fn observation(&self, id: &str) -> Option<&Observation> {
        let number: usize = id.strip_prefix("ev")?.parse().ok()?;
        self.observations.get(number.checked_sub(1)?)
    }

    pub fn has_seen_page(&self) -> bool {
        self.observations
            .iter()
            .any(|seen| seen.evidence.kind == EvidenceKind::Browser)
    }

    /// The id of the observation that comes after `pending` others that are not absorbed yet.
    pub(crate) fn evidence_id(&self, pending: usize) -> String {
        format!("ev{}", self.observations.len() + pending + 1)
    }

    pub(crate) fn absorb(&mut self, entry: &Entry) {
        match entry {
            Entry::Opened(opening) => {
                self.opening = Some(opening.clone());
                self.partial_summary = None;
                self.refused_by.clear();
                self.conversations += 1;
                self.barren_conversations += 1;
                self.turns_in_conversation = 0;
                self.unanswered = None;
                self.summary_requests = 0;
            }
            Entry::Replied(turn) => {
                let reply = &turn.reply;
                let fruitful = self.summary_requests > 0
                    || reply.calls.iter().any(|call| call.malformed.is_none());
                self.fruitless_replies = if fruitful {
                    0
                } else {
                    self.fruitless_replies + 1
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
            .filter(|_| self.fruitless_replies >= MAX_FRUITLESS_REPLIES)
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
            return Some(format!("{MAX_FRUITLESS_REPLIES} replies in a row {why}"));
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
            .and_then(summary_in)
            .map(str::to_owned);
        let calls = reply.map(|reply| reply.calls).unwrap_or_default();
        let void = summarising
            || answer
                .notes
                .iter()
                .any(|note| note.kind == NoteKind::Resumed);
        if !calls.is_empty() && !void {
            self.barren_conversations = 0;
            self.loops.observe(&calls, &answer.results);
        }
        calls
            .iter()
            .zip(&answer.results)
            .for_each(|(call, result)| self.absorb_result(call, result, void));
        for note in &answer.notes {
            match note.kind {
                NoteKind::Steering => self.steering.push(note.text.clone()),
                NoteKind::Budget(percent) => self.budget_warning = percent,
                NoteKind::Summarise => self.summary_requests += 1,
                NoteKind::Resumed => self.resets += 1,
                NoteKind::Loop => self.loops.warning = None,
                NoteKind::Nudge | NoteKind::Sandbox => {}
            }
        }
        self.tree.apply(&answer.files);
    }

    /// A `void` call was rolled back, or never run.
    fn absorb_result(&mut self, call: &ToolCall, result: &CallResult, void: bool) {
        if self.recent_actions.len() == RECENT_ACTIONS {
            self.recent_actions.pop_front();
        }
        self.recent_actions.push_back(format!(
            "{}{}",
            describe(call),
            if result.is_error { " (failed)" } else { "" }
        ));
        if call.name == "submit" && result.is_error && !void {
            self.refused_submits += 1;
        }
        match &result.fact {
            Some(Fact::Submitted(value)) => self.submitted = Some(value.clone()),
            Some(Fact::Recorded { recap, value }) => {
                self.recaps.push(recap.clone());
                self.recorded.push(value.clone());
            }
            Some(Fact::ChecklistShown) => self.checklist_shown = true,
            Some(Fact::AppReset) => self.resets += 1,
            None => {}
        }
        self.observations.extend(result.evidence.iter().map(|mark| {
            Observation {
                evidence: Evidence {
                    id: mark.id.clone(),
                    step: String::new(),
                    commit: String::new(),
                    kind: mark.kind,
                    failed: result.is_error,
                    action: excerpt(&format!("{} {}", call.name, call.input), 600),
                    excerpt: excerpt(&result.text, 1000),
                    screenshots: result
                        .images
                        .iter()
                        .map(|image| image.blob.clone())
                        .collect(),
                },
                repeat: mark.repeat.clone(),
                session: self.resets,
            }
        }));
    }
}
