//! The agent loop.

mod answering;
mod journal;

use answering::refusals;
use journal::Journal;
use serde::de::DeserializeOwned;
use triyoke_domain::{ContextStrategy, Role};
use triyoke_runs::now;
use triyoke_transcript::Stop;
use triyoke_workspace::Workspace;

use crate::{
    Interrupt, Memory, Result, StepContext,
    asking::{Asked, Asker},
    context_window::{
        Handoff, {self},
    },
    memory::Unanswered,
    middleware::budget_warning,
    prompt,
    tools::Tool,
};
use triyoke_transcript::{Answer, Entry, Note, NoteKind, Opening};

/// Fresh histories in a row that the provider may refuse before the task counts as too large.
const MAX_BARREN_CONVERSATIONS: u32 = 3;
/// Histories in a row that it may refuse within [`BRIEF_TURNS`] before the run pauses, since each one is paid for.
const MAX_BRIEF_CONVERSATIONS: u32 = 4;
const BRIEF_TURNS: u32 = 2;

/// A step's conversation with its model, new or taken over.
pub struct Conversation<'a> {
    step: &'a StepContext,
    journal: Journal<'a>,
    asker: Asker<'a>,
    /// Its own tools come from the role. `submit` must be among them.
    pub tools: Vec<Box<dyn Tool>>,
    /// The name of each of `tools`, once the conversation runs.
    tool_names: Vec<String>,
    /// The workspace whose files are stored with each turn.
    checkpointed: Option<Workspace>,
    /// A workspace that is only looked at. A call that fails because it is dying is not shown to the agent.
    pub observed: Option<Workspace>,
    /// Whether actions get evidence ids.
    pub cites_evidence: bool,
    /// Tells the agent what it has lost after a takeover.
    pub on_resume: &'static str,
    /// That news, until the agent's next turn of work.
    untold: Option<Note>,
    brief_conversations: u32,
}

pub struct Concluded<T> {
    /// What `submit` accepted, or why the agent never got there.
    pub submitted: Result<T, String>,
    pub memory: Memory,
}

impl<'a> Conversation<'a> {
    /// Reads what earlier attempts at the step have stored.
    pub async fn load(step: &'a StepContext) -> Result<Self> {
        let asker = Asker::new(step).await?;
        let journal = Journal::load(step).await?;
        Ok(Self {
            step,
            journal,
            asker,
            tools: Vec::new(),
            tool_names: Vec::new(),
            checkpointed: None,
            observed: None,
            cites_evidence: false,
            on_resume: "",
            untold: None,
            brief_conversations: 0,
        })
    }

    pub fn is_new(&self) -> bool {
        self.journal.memory.opening.is_none()
    }

    /// Whether a checkpoint holds files, which then take the place of the step's base commit.
    pub fn has_files(&self) -> bool {
        !self.journal.memory.tree.is_empty()
    }

    /// Restores the last checkpoint's files into `workspace`, and stores its changes from now on.
    pub async fn checkpoint(&mut self, workspace: &Workspace) -> Result<()> {
        if self.has_files() {
            let runs = &self.step.services.runs;
            let run = &self.step.lease.id.run;
            workspace
                .sandbox
                .restore(&self.journal.memory.tree, |hash| async move {
                    runs.blob(run, &hash).await
                })
                .await?;
        }
        self.checkpointed = Some(workspace.clone());
        Ok(())
    }

    /// Runs until the agent submits or stalls. A conversation that was taken over keeps its own opening.
    pub async fn run<T: DeserializeOwned>(
        mut self,
        system: &str,
        shared: String,
        task: String,
    ) -> Result<Concluded<T>> {
        self.tools
            .extend(self.step.services.extensions.tools(self.step).await?);
        let tools: Vec<_> = self.tools.iter().map(|tool| tool.spec()).collect();
        self.tool_names = tools.iter().map(|spec| spec.name.clone()).collect();
        if self.is_new() {
            let system = system.to_owned();
            let name = self.step.lease.id.name.clone();
            let shared = self.step.mask(shared);
            let task = self.step.mask(task);
            self.journal.append(
                Entry::Opened(Opening {
                    system,
                    tools,
                    shared,
                    name,
                    task,
                    carried: None,
                }),
                Vec::new(),
            );
        } else {
            self.resume();
            if self.must_drop_history() {
                self.journal
                    .pending
                    .event(self.step.notice("going on in a fresh conversation"));
                self.reopen(Handoff::Nothing);
            }
        }
        let stalled = self.turns().await;
        if !matches!(stalled, Err(Interrupt::Fenced)) {
            self.step.flush(&mut self.journal.pending).await?;
        }
        let memory = self.journal.memory;
        let submitted = match (stalled?, memory.submitted.clone()) {
            (None, Some(value)) => Ok(serde_json::from_value(value).map_err(Interrupt::failure)?),
            (reason, _) => Err(reason.unwrap_or_default()),
        };
        Ok(Concluded { submitted, memory })
    }

    /// Returns the reason if the agent stalls.
    async fn turns(&mut self) -> Result<Option<String>> {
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
                None if self.step.stopping.is_cancelled() => return Err(Interrupt::HANDOVER),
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
        match self.asker.ask(history, pending).await? {
            Asked::Replied(entry) => self.journal.absorb(*entry, Vec::new()),
            Asked::Refused(cause) => return Err(self.pause_after_refusal(&cause)),
            Asked::Unfit(cause)
                if self.journal.memory.barren_conversations >= MAX_BARREN_CONVERSATIONS =>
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
        let lease = &self.step.lease;
        if memory.summary_requests > 0 {
            return Ok(Vec::new());
        }
        let steering = lease
            .runs()
            .steering(&lease.id.run, memory.steering.len() as u64)
            .await?;
        let steering = steering
            .into_iter()
            .map(|text| Note::new(NoteKind::Steering, text));
        let mut notes: Vec<Note> = self.untold.take().into_iter().chain(steering).collect();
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
        // A cap only pauses an evaluation, whereas a hurried one would be wrong or be paid for twice.
        if middleware.budget_warnings && lease.role() != Role::Evaluator {
            notes.extend(budget_warning(
                &lease.budget().await,
                lease.run.running_time(now()),
                memory.budget_warning,
            ));
        }
        let threshold = context_window::threshold(
            &self.asker.infos(),
            step.services.settings.compact_at_tokens,
        );
        if context_window::is_full(&self.journal.history, threshold, self.journal.opened_at) {
            let request = match self.strategy() {
                ContextStrategy::Compact => prompt!(step, "compact"),
                ContextStrategy::Reset => prompt!(step, "handoff"),
            };
            notes.push(Note::new(NoteKind::Summarise, request));
        }
        Ok(notes)
    }

    /// A reply with no whole summary gets one more request, since all that the agent knows is at stake.
    fn take_summary(&mut self, reply: &Unanswered) {
        let summary = context_window::summary_in(reply);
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

    /// The history stays, since another model may take it.
    fn pause_after_refusal(&mut self, cause: &str) -> Interrupt {
        let refusal = Answer {
            refused_by: Some(self.asker.own_model()),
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

    /// Whether a person has dropped the history that was loaded, or it would go to a model that has refused it.
    fn must_drop_history(&self) -> bool {
        let lease = &self.step.lease;
        let memory = &self.journal.memory;
        let dropped_before = lease
            .job_record
            .dropped_histories
            .get(&lease.id.name)
            .copied()
            .unwrap_or(0);
        let is_unwanted = self.journal.loaded_from < dropped_before
            || memory.refused_by.contains(&self.asker.own_model());
        is_unwanted && memory.submitted.is_none()
    }

    fn reopen(&mut self, handoff: Handoff) {
        let memory = &self.journal.memory;
        let Some(last) = &memory.opening else { return };
        let handoff = match (handoff, &memory.partial_summary) {
            (Handoff::Salvaged, Some(summary)) => Handoff::Summary(summary),
            _ => handoff,
        };
        let opening = context_window::reopen(
            memory,
            last,
            &self.step.lease.id.name,
            self.strategy(),
            handoff,
        );
        self.journal.append(Entry::Opened(opening), Vec::new());
    }

    fn strategy(&self) -> ContextStrategy {
        self.step.job().options(self.step.lease.role()).context
    }
}
