//! Answers a reply: runs its calls, and checkpoints the files that they changed.

use tokio::time::Instant;
use tracing::Instrument;
use triyoke_connection::Command;
use triyoke_domain::text::excerpt;
use triyoke_model::Image;
use triyoke_step::Result;
use triyoke_transcript::{
    Answer, CallResult, Entry, Fact, Note, NoteKind, Stop, StoredImage, ToolCall,
};
use triyoke_workspace::Workspace;

use super::{AgentLoop, WorkspaceUse, telemetry::ToolSpan};
use crate::{
    memory::Unanswered,
    tools::{Returned, ToolContext},
};

const MAX_RESULT_BYTES: usize = 60_000;
const MAX_CALLS: usize = 64;

impl AgentLoop<'_> {
    pub(super) async fn answer(&mut self, reply: Unanswered) -> Result<()> {
        let mut answer = Answer::default();
        let mut images = Vec::new();
        if reply.calls.is_empty() {
            answer.notes.push(Note::new(NoteKind::Nudge, nudge(&reply)));
            self.journal.append(Entry::Answered(answer), images);
            return Ok(());
        }
        for call in &reply.calls {
            let began = Instant::now();
            let calling = self.call(call, &answer.results);
            let returned = self.client.cache.during(calling).await?;
            let result = self.result_of(call, returned, &mut images);
            answer.results.push(CallResult {
                millis: began.elapsed().as_millis() as u64,
                ..result
            });
        }
        let any_failed = answer.results.iter().any(|result| result.is_error);
        match self.workspace.clone() {
            WorkspaceUse::Checkpointed(workspace) => {
                self.checkpoint(&workspace, &mut answer).await?
            }
            // If the sandbox is dying, this interrupts the step before the agent sees the failure.
            WorkspaceUse::Observed(workspace) if any_failed => {
                workspace.sandbox.run(Command::new("true")).await?;
            }
            WorkspaceUse::Observed(_) | WorkspaceUse::Untracked => {}
        }
        self.journal.append(Entry::Answered(answer), images);
        self.step.note_progress(&mut self.journal.pending).await
    }

    /// Adds the workspace's changes to `answer`, with the sandbox's notices.
    async fn checkpoint(&mut self, workspace: &Workspace, answer: &mut Answer) -> Result<()> {
        let snapshot = workspace.sandbox.snapshot().await?;
        for (_, bytes) in snapshot.blobs {
            self.journal.pending.file(bytes);
        }
        answer.files = snapshot.delta;
        let download_notices = self.step.keep_downloads(workspace).await?;
        for notice in snapshot.notices.into_iter().chain(download_notices) {
            answer.notes.push(Note::new(NoteKind::Sandbox, notice));
        }
        Ok(())
    }

    /// Closes calls whose results were lost. They are not run again, since only the agent knows if
    /// that is safe.
    pub(super) fn resume(&mut self, on_resume: &str) {
        let memory = &self.journal.memory;
        let untouched = memory.conversations == 1 && memory.turns_in_conversation == 0;
        if untouched || memory.submitted.is_some() {
            return;
        }
        let text = format!("This step was interrupted and is now going on. {on_resume}");
        let note = Note::new(NoteKind::Resumed, text.trim());
        match memory
            .unanswered
            .as_ref()
            .filter(|reply| !reply.calls.is_empty() && memory.summary_requests == 0)
        {
            Some(reply) => {
                let lost = "This call was interrupted, and what it did was rolled back. Repeat it if you still need it.";
                let answer = Answer {
                    results: refusals(&reply.calls, lost),
                    notes: vec![note],
                    ..Answer::default()
                };
                self.journal.append(Entry::Answered(answer), Vec::new());
            }
            None => self.pending_note = Some(note).filter(|_| !on_resume.is_empty()),
        }
    }

    async fn call(&self, call: &ToolCall, earlier: &[CallResult]) -> Result<Returned> {
        if let Some(problem) = &call.malformed {
            return Ok(Returned::error(problem));
        }
        if earlier
            .iter()
            .any(|result| matches!(result.fact, Some(Fact::Submitted(_))))
        {
            return Ok(Returned::error(
                "Not run, because the work was already submitted.",
            ));
        }
        if earlier.len() >= MAX_CALLS {
            return Ok(Returned::error(format!(
                "Not run: one reply may make at most {MAX_CALLS} calls."
            )));
        }
        let specs = self.journal.history.tools();
        let Some((_, tool)) = self.tools.iter().find(|(name, _)| *name == call.name) else {
            let names: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
            return Ok(Returned::error(format!(
                "There is no such tool. The tools are: {}.",
                names.join(", ")
            )));
        };
        let span = ToolSpan::begin(call);
        let context = ToolContext {
            memory: &self.journal.memory,
            earlier,
        };
        let returned = tool
            .call(&call.input, &context)
            .instrument(span.span.clone())
            .await;
        span.end(
            self.step.role(),
            !returned.as_ref().is_ok_and(|returned| !returned.is_error),
        );
        returned
    }

    fn result_of(
        &mut self,
        call: &ToolCall,
        returned: Returned,
        images: &mut Vec<Image>,
    ) -> CallResult {
        let Returned {
            text,
            is_error,
            images: files,
            fact,
        } = returned;
        let mut stored = Vec::new();
        for (media_type, bytes) in files {
            images.push(Image::new(&media_type, &bytes));
            let blob = self.journal.pending.blob(bytes);
            stored.push(StoredImage { media_type, blob });
        }
        let text = if text.trim().is_empty() {
            "(no output)".to_owned()
        } else {
            self.step.mask_result(text)
        };
        CallResult {
            call_id: call.id.clone(),
            text: excerpt(&text, MAX_RESULT_BYTES),
            is_error,
            millis: 0,
            images: stored,
            evidence: None,
            fact,
        }
    }
}

/// The same failed result for each call.
pub(super) fn refusals(calls: &[ToolCall], text: &str) -> Vec<CallResult> {
    let refuse = |call: &ToolCall| CallResult {
        call_id: call.id.clone(),
        text: text.to_owned(),
        is_error: true,
        ..CallResult::default()
    };
    calls.iter().map(refuse).collect()
}

fn nudge(reply: &Unanswered) -> &'static str {
    match reply.stop {
        Stop::Truncated => "Your reply was cut off at the output limit. Go on in smaller pieces.",
        Stop::Paused => "Go on.",
        _ if reply.has_call_markup => {
            "Nothing ran, because you wrote a tool call as text. Make it a real tool call."
        }
        _ => {
            "Nobody reads replies that call no tool. Go on with the work, and call `submit` when it is done."
        }
    }
}
