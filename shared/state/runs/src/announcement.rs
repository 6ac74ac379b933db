//! News of a run, as it is stored until it is sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::{Millis, Round};

use crate::RunView;

/// One piece of news, as it waits in an outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    /// The same on every channel, and however often it is sent.
    pub id: String,
    pub at: Millis,
    pub change: Change,
    /// The run as the change left it.
    pub run: RunView,
    pub traceparent: Option<String>,
    /// Set on [`crate::Channel::Replies`].
    pub to: Option<ReplyAddress>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Change {
    Accepted,
    Started,
    Paused,
    Resumed,
    Judged {
        round: String,
        passed: bool,
        commit: String,
        summary: String,
    },
    Ended,
    Delivered {
        remote: String,
        branch: String,
        pull_request: Option<String>,
    },
    Undelivered {
        reason: String,
    },
}

/// Where a sender wants its replies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplyAddress {
    pub reply_to: String,
    pub correlation_id: Option<String>,
}

impl Change {
    /// Whether the round passed, if this is a round's verdict.
    pub(crate) fn verdict(&self) -> Option<bool> {
        if let Self::Judged { passed, .. } = self {
            Some(*passed)
        } else {
            None
        }
    }

    pub(crate) fn judged(Round { name, verdict, .. }: &Round) -> Self {
        let round = name.clone();
        let commit = verdict.commit.clone();
        Self::Judged {
            round,
            passed: verdict.passed,
            commit,
            summary: verdict.gist(),
        }
    }
}
