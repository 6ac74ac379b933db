//! How a step's conversations are stored.

use crate::{Reply, ToolCall, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use triyoke_domain::{BlobHash, CheckStep, EvidenceKind, Millis, Spend, text::headline};
use triyoke_snapshot::Delta;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A fresh history. It is stored whole, so that every worker and release sends the same bytes.
    Opened(Opening),
    Replied(Turn),
    /// The results of the reply before it, if that had calls, and whatever the harness has to say.
    Answered(Answer),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// The same for steps that work side by side, so that they share a cached prefix.
    pub shared: String,
    /// The job's pictures, which follow `shared`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<AttachedPicture>,
    /// Names the step, and the conversation within it after the first.
    pub name: String,
    pub task: String,
    /// What earlier conversations of the step left for this one.
    pub carried: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttachedPicture {
    /// The words before it.
    pub caption: String,
    pub image: StoredImage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// When the call began.
    pub at: Millis,
    pub millis: u64,
    pub spend: Spend,
    pub reply: Reply,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<CallResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// How the workspace changed. The blobs are stored in the same commit.
    #[serde(default, skip_serializing_if = "Delta::is_empty")]
    pub files: Delta,
    /// The model that refused the history so far. Such an entry holds nothing else, and is no part
    /// of the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
    pub millis: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<StoredImage>,
    /// Only format 1 gave calls ids, for an evaluator to cite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceMark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fact: Option<Fact>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredImage {
    pub media_type: String,
    pub blob: BlobHash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvidenceMark {
    pub id: String,
    pub kind: EvidenceKind,
    /// How to do the same again, where that is possible.
    pub repeat: Option<CheckStep>,
}

/// Something that a tool must still know after a takeover or a compaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// The accepted arguments of `submit`. It ends the step's conversations.
    Submitted(Value),
    /// `recap` is repeated word for word in later conversations.
    Recorded {
        recap: String,
        value: Value,
    },
    ChecklistShown,
    /// The browser was on one of the app's pages.
    SawPage,
    /// Only format 1 stored this.
    AppReset,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// A person's message.
    Steering,
    /// The step has moved to a new sandbox.
    Resumed,
    /// The reply called no tool.
    Nudge,
    Loop,
    /// With the share that is used, in percent.
    Budget(u8),
    Sandbox,
    /// Asks for the summary that the next conversation opens with.
    Summarise,
}

impl Opening {
    /// The texts of the first user message: the shared one, and the step's own.
    pub fn parts(&self) -> Vec<String> {
        let own = [
            Some(format!("Step: {}", self.name)),
            Some(self.task.clone()),
            self.carried.clone(),
        ];
        vec![
            self.shared.clone(),
            own.into_iter().flatten().collect::<Vec<_>>().join("\n\n"),
        ]
    }
}

impl CallResult {
    /// The text as the model reads it.
    pub fn shown(&self) -> String {
        match &self.evidence {
            Some(evidence) => format!("[evidence {}]\n{}", evidence.id, self.text),
            None => self.text.clone(),
        }
    }
}

impl Note {
    pub fn new(kind: NoteKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
        }
    }

    /// The text as the model reads it.
    pub fn shown(&self) -> String {
        let speaker = if self.kind == NoteKind::Steering {
            "Message from the user"
        } else {
            "Harness"
        };
        format!("[{speaker}] {}", self.text)
    }
}

/// A call in a few words, such as `bash npm test`.
pub fn describe(call: &ToolCall) -> String {
    let argument = ["command", "path", "do", "name", "criterion", "title"]
        .iter()
        .find_map(|key| call.input[key].as_str())
        .map(str::to_owned);
    let actions = || {
        Some(
            call.input["actions"]
                .as_array()?
                .iter()
                .filter_map(|a| a["do"].as_str())
                .collect::<Vec<_>>()
                .join(", "),
        )
    };
    headline(
        &format!(
            "{} {}",
            call.name,
            argument.or_else(actions).unwrap_or_default()
        ),
        120,
    )
}
