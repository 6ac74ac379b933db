//! Turns a run's transcripts into a recording.

use std::{fs::File, io::Write, path::PathBuf};

use clap::Args;
use futures::TryStreamExt;
use serde_json::{Value, json};
use triyoke_domain::RunId;
use triyoke_replay::{RecordedCall, RecordedConversation, RecordedReply, Recording};
use triyoke_transcript::{Entry, Reply, Stop, ToolCall};

use crate::{
    context::Context,
    exit::{CommandError, Exit, Result},
    terminal::say_json,
    transcript,
};

#[derive(Args)]
pub struct Record {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// A new file for the recording [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Record {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let reader = context.reader().await?;
        let mut conversations: Vec<RecordedConversation> = Vec::new();
        for step in reader.detail(&self.run).await?.steps {
            let pages =
                transcript::pages(&reader, &self.run.step(&step.name), without_answers).await?;
            for entry in pages.try_concat().await? {
                match (entry, conversations.last_mut()) {
                    (Entry::Opened(it), _) => conversations.push(RecordedConversation {
                        key: it.name,
                        replies: vec![],
                    }),
                    (Entry::Replied(turn), Some(conversation)) => {
                        conversation.replies.push(recorded(turn.reply))
                    }
                    _ => {}
                }
            }
        }
        let recording = Recording::new(conversations);
        let Some(out) = &self.out else {
            return say_json(&recording).map(|()| Exit::Success);
        };
        let written = File::create_new(out)
            .and_then(|mut file| file.write_all(recording.to_json().as_bytes()));
        written.map_err(|error| {
            CommandError::refused(format!(
                "cannot write {} ({error}); name a new file",
                out.display()
            ))
        })?;
        let advice = || {
            format!(
                "To replay it, add to the same job: triyoke run --replay {}",
                out.display()
            )
        };
        context.answer(
            &json!({"id": self.run, "out": out.to_string_lossy()}),
            advice,
        )
    }
}

/// Tool results are most of a transcript, and no part of a recording.
fn without_answers(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| !matches!(entry, Entry::Answered(_)));
    entries
}

fn recorded(reply: Reply) -> RecordedReply {
    let call = |ToolCall {
                    name,
                    input,
                    malformed,
                    ..
                }| RecordedCall {
        name,
        input: malformed.map_or(input, Value::from),
    };
    RecordedReply {
        truncated: reply.stop == Stop::Truncated,
        text: reply.text,
        calls: reply.calls.into_iter().map(call).collect(),
    }
}
