//! What watchers see of a run, in the order in which it was stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Millis, Role, Status};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Milliseconds since the Unix epoch.
    pub at: Millis,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    Status {
        status: Status,
        reason: Option<String>,
    },
    StepStarted {
        step: String,
        role: Role,
        worker: String,
    },
    /// What a step is doing now. `cost_usd` is the run's so far, and null if unknown.
    Action {
        step: String,
        role: Role,
        action: String,
        cost_usd: Option<f64>,
    },
    /// A retry, a takeover, a refused host or the like.
    Notice {
        step: String,
        text: String,
    },
    StepFinished {
        step: String,
        summary: String,
    },
    Round {
        round: String,
        passed: bool,
        commit: String,
        summary: String,
    },
    Steered {
        message: String,
    },
}
