//! The agent loop: asks the model, answers its calls, and opens a fresh history when one is full.

mod answering;
mod telemetry;

use answering::refusals;
use triyoke_domain::{ContextStrategy, Role};
use triyoke_runs::now;
use triyoke_step::{Interrupt, Result, StepContext};
use triyoke_transcript::{Answer, Entry, Note, NoteKind, Opening, Stop};
use triyoke_workspace::Workspace;

use super::journal::Journal;
use crate::{
    context_window::{self, Handoff},
    memory::Unanswered,
    middleware::budget_warning,
    model_client::{Asked, ModelClient},
    prompt,
    tools::Tool,
};

/// Fresh histories in a row that the provider may refuse before the task counts as too large.
const MAX_OPENINGS_WITHOUT_WORK: u32 = 3;
/// Histories in a row that it may refuse within [`BRIEF_TURNS`] before the run pauses, since each
/// one is paid for.
const MAX_BRIEF_CONVERSATIONS: u32 = 4;
const BRIEF_TURNS: u32 = 2;

/// What the loop does about the agent's workspace after each turn.
#[derive(Clone, Default)]
pub enum WorkspaceUse {
    #[default]
    Untracked,
    /// Its changed files are stored.
    Checkpointed(Workspace),
    /// It is only looked at. A call that fails because it is dying is not shown to the agent.
    Observed(Workspace),
}

/// A conversation while it runs.
pub(super) struct AgentLoop<'a> {
    pub step: &'a StepContext,
    pub journal: Journal<'a>,
    pub client: ModelClient<'a>,
    /// Each tool, with its name.
    pub tools: Vec<(String, Box<dyn Tool>)>,
    pub workspace: WorkspaceUse,
    /// The news of a takeover, until the agent's next turn of work.
    pub pending_note: Option<Note>,
    /// Histories in a row that the provider refused within [`BRIEF_TURNS`].
    pub brief_conversations: u32,
}

impl AgentLoop<'_> {
    /// Begins the step's first conversation.
    pub fn open(&mut self, opening: Opening) {
        self.journal.append(Entry::Opened(opening), Vec::new());
    }

    /// Goes on from an earlier attempt at the step. `on_resume` tells the agent what it has lost.
    pub fn take_over(&mut self, on_resume: &str) {
        self.resume(on_resume);
        if self.must_drop_history() {
            let notice = self.step.notice("going on in a fresh conversation");
            self.journal.pending.event(notice);
            self.reopen(Handoff::Nothing);
        }
    }

    /// Goes on in a fresh conversation with today's `opening`. An earlier release opened the last
    /// one, with tools that cannot finish the step.
    pub fn renew(&mut self, opening: &Opening) {
        let name = &self.step.id().name;
        self.journal.memory.recaps.clear();
        let memory = &self.journal.memory;
        let opening =
            context_window::reopen(memory, opening, name, self.strategy(), Handoff::Nothing);
        self.journal.append(Entry::Opened(opening), Vec::new());
    }

    /// Takes turns until the agent submits or stalls. Returns the reason if it stalls.
    pub async fn run(&mut self) -> Result<Option<String>> {
        loop {
            let memory = &self.journal.memory;
            if memory.submitted.is_some() {
                return Ok(None);
            }
            if let Some(reason) = memory.stalled(self.step.job().middleware.loop_detection) {
                return Ok(Some(reason));
            }
            match memory.unanswered.clone() {
                Some(reply) if memory.summary_requests > 0 => self.take_summary(&reply),
                Some(reply) => self.answer(reply).await?,
                None if self.step.is_stopping() => return Err(Interrupt::HANDOVER),
                None => self.ask().await?,
            }
        }
    }

    async fn ask(&mut self) -> Result<()> {
        let notes = self.due_notes().await?;
        if !notes.is_empty() {
            self.journal.append(
                Entry::Answered(Answer {
                    notes,
                    ..Answer::default()
                }),
                Vec::new(),
            );
        }
        let Journal {
            history, pending, ..
        } = &mut self.journal;
        match self.client.ask(history, pending).await? {
            Asked::Replied(entry) => self.journal.absorb(*entry, Vec::new()),
            Asked::Refused(cause) => return Err(self.pause_after_refusal(&cause)),
            Asked::Unfit(cause)
                if self.journal.memory.openings_without_work >= MAX_OPENINGS_WITHOUT_WORK =>
            {
                let advice = "the task alone does not fit the model's context window, or the account's limit on a request";
                return Err(Interrupt::Abandon(format!("{advice} ({cause})")));
            }
            Asked::Unfit(cause) => {
                self.journal.pending.event(
                    self.step
                        .notice(&format!("{cause}; going on in a fresh conversation")),
                );
                let is_brief = self.journal.memory.turns_in_conversation <= BRIEF_TURNS;
                self.brief_conversations = if is_brief {
                    self.brief_conversations + 1
                } else {
                    0
                };
                self.reopen(Handoff::Salvaged);
                if self.brief_conversations >= MAX_BRIEF_CONVERSATIONS {
                    return Err(Interrupt::blocked(format!(
                        "every fresh conversation is soon refused again: {cause}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// What the harness has to say before the next turn.
    async fn due_notes(&mut self) -> Result<Vec<Note>> {
        let step = self.step;
        let memory = &self.journal.memory;
        if memory.summary_requests > 0 {
            return Ok(Vec::new());
        }
        let steering = step.steering(memory.steering.len() as u64).await?;
        let steering = steering
            .into_iter()
            .map(|text| Note::new(NoteKind::Steering, text));
        let mut notes: Vec<Note> = self
            .pending_note
            .take()
            .into_iter()
            .chain(steering)
            .collect();
        let middleware = step.job().middleware;
        if middleware.loop_detection {
            notes.extend(
                memory
                    .loops
                    .warning
                    .iter()
                    .map(|text| Note::new(NoteKind::Loop, text)),
            );
        }
        // A cap only pauses an evaluation, whereas a hurried one would be wrong or be paid for
        // twice.
        if middleware.budget_warnings && step.role() != Role::Evaluator {
            notes.extend(budget_warning(
                &step.budget().await,
                step.run().running_time(now()),
                memory.budget_warning,
            ));
        }
        let threshold =
            context_window::threshold(&self.client.infos(), step.settings().compact_at_tokens);
        if context_window::is_full(&self.journal.history, threshold, self.journal.opened_at) {
            let request = match self.strategy() {
                ContextStrategy::Compact => prompt!(step, "compact"),
                ContextStrategy::Reset => prompt!(step, "handoff"),
            };
            notes.push(Note::new(NoteKind::Summarise, request));
        }
        Ok(notes)
    }

    /// Opens a fresh conversation with the summary in `reply`. A reply with no whole summary gets
    /// one more request, since all that the agent knows is at stake.
    fn take_summary(&mut self, reply: &Unanswered) {
        let summary = reply.summary();
        if self.journal.memory.summary_requests > 1
            || summary.is_some() && reply.stop != Stop::Truncated
        {
            self.brief_conversations = 0;
            return self.reopen(summary.map_or(Handoff::Salvaged, Handoff::Summary));
        }
        let results = refusals(&reply.calls, "Not run, because the summary comes first.");
        let notes = vec![Note::new(
            NoteKind::Summarise,
            "Call no tool. Reply with the whole summary, and nothing else.",
        )];
        self.journal.append(
            Entry::Answered(Answer {
                results,
                notes,
                ..Answer::default()
            }),
            Vec::new(),
        );
    }

    /// Records the model's refusal, and pauses the run. The history stays, since another model may
    /// take it.
    fn pause_after_refusal(&mut self, cause: &str) -> Interrupt {
        let refusal = Answer {
            refused_by: Some(self.client.own_model()),
            ..Answer::default()
        };
        self.journal.append(Entry::Answered(refusal), Vec::new());
        let remedy = if self.journal.memory.turns_in_conversation == 0 {
            "it may object to the task itself, so resume the run on another model with --model, or reword the job"
        } else {
            "resume the run to go on with its files in a fresh conversation, or on another model with --model"
        };
        Interrupt::blocked(format!("{cause}; {remedy}"))
    }

    /// Whether a person has dropped the history that was loaded, or it would go to a model that has
    /// refused it.
    fn must_drop_history(&self) -> bool {
        let memory = &self.journal.memory;
        let dropped_before = self
            .step
            .job_record()
            .dropped_histories
            .get(&self.step.id().name)
            .copied()
            .unwrap_or(0);
        let is_unwanted = self.journal.loaded_from < dropped_before
            || memory.refused_by.contains(&self.client.own_model());
        is_unwanted && memory.submitted.is_none()
    }

    fn reopen(&mut self, handoff: Handoff) {
        let memory = &self.journal.memory;
        let Some(last) = &memory.opening else { return };
        let handoff = match (handoff, &memory.partial_summary) {
            (Handoff::Salvaged, Some(summary)) => Handoff::Summary(summary),
            _ => handoff,
        };
        let opening =
            context_window::reopen(memory, last, &self.step.id().name, self.strategy(), handoff);
        self.journal.append(Entry::Opened(opening), Vec::new());
    }

    fn strategy(&self) -> ContextStrategy {
        self.step.job().options(self.step.role()).context
    }
}
