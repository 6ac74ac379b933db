//! A run's model replies, as a file that people can read and edit.

use std::{collections::HashSet, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, ModelServer, Request, ServerOptions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub version: u32,
    pub conversations: Vec<RecordedConversation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedConversation {
    pub key: String,
    pub replies: Vec<RecordedReply>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordedReply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<RecordedCall>,
    /// The reply ran out of tokens, so its calls did not run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedCall {
    pub name: String,
    /// Anything but an object replays as a malformed call.
    pub input: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("the recording is over the limit of 256 MiB")]
    TooLarge,
    #[error("this is not a recording: {0}")]
    Format(#[from] serde_json::Error),
    #[error("the recording has format {0}, which this release does not read; upgrade Triyoke")]
    Version(u32),
    #[error("the recording has two conversations with the key {0:?}; remove one")]
    DuplicateKey(String),
    #[error(
        "the recording is from an earlier release: in {0:?} the evaluator calls `record`, and today \
         only a `check` passes a criterion; run the job with a model, and record it again"
    )]
    Outdated(String),
}

impl RecordedConversation {
    fn calls(&self, tool: &str) -> bool {
        let mut calls = self.replies.iter().flat_map(|reply| &reply.calls);
        calls.any(|call| call.name == tool)
    }
}

impl Recording {
    pub const VERSION: u32 = 1;
    pub const MAX_BYTES: usize = 256 << 20;

    pub fn new(conversations: Vec<RecordedConversation>) -> Self {
        Self {
            version: Self::VERSION,
            conversations,
        }
    }

    pub fn from_json(json: &str) -> Result<Self, RecordingError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        if json.len() > Self::MAX_BYTES {
            return Err(RecordingError::TooLarge);
        }
        let json = json.trim_start_matches('\u{feff}');
        let Header { version } = serde_json::from_str(json)?;
        if version != Self::VERSION {
            return Err(RecordingError::Version(version));
        }
        let recording: Self = serde_json::from_str(json)?;
        let mut keys = HashSet::new();
        for conversation in &recording.conversations {
            if !keys.insert(&conversation.key) {
                return Err(RecordingError::DuplicateKey(conversation.key.clone()));
            }
        }
        match recording.outdated_conversation() {
            Some(conversation) => Err(RecordingError::Outdated(conversation.key.clone())),
            None => Ok(recording),
        }
    }

    /// An evaluator's conversation from before there was a `check` tool. One of today's may call
    /// `record` by mistake, but then goes on to today's tools.
    fn outdated_conversation(&self) -> Option<&RecordedConversation> {
        let evaluators = || {
            self.conversations
                .iter()
                .filter(|it| it.key.starts_with("evaluate-"))
        };
        let is_current = evaluators().any(|it| it.calls("check") || it.calls("fail"));
        evaluators().find(|it| !is_current && it.calls("record"))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a recording holds only JSON") + "\n"
    }

    /// Starts a server that replays this recording. [`Request::step`] is the usual `key_of`.
    pub async fn serve(self, key_of: fn(&Request) -> String) -> io::Result<ModelServer> {
        let options = ServerOptions {
            keep_requests: false,
            ..ServerOptions::default()
        };
        ModelServer::start_with(options, move |request| {
            self.answer(&key_of(request), request.turn())
        })
        .await
    }

    /// Keeps no state, so a repeated request gets the same reply.
    pub fn answer(&self, key: &str, turn: usize) -> Answer {
        let conversation = self
            .conversations
            .iter()
            .find(|conversation| conversation.key == key);
        let Some(reply) = conversation.and_then(|conversation| conversation.replies.get(turn))
        else {
            let message = format!(
                "the recording has no reply {} for {key:?}; this run went another way",
                turn + 1
            );
            return Answer::error(400, "invalid_request_error", &message)
                .header("x-should-retry", "false");
        };
        let said = if reply.text.is_empty() {
            Answer::empty()
        } else {
            Answer::text(&reply.text)
        };
        let answer = reply.calls.iter().fold(said, |answer, call| {
            answer.and_call(&call.name, call.input.clone())
        });
        if reply.truncated {
            answer.stop_reason("max_tokens")
        } else {
            answer
        }
    }
}
