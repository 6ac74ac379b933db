//! The HTTP API's own queries and bodies. Jobs, runs and events travel as their own types.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use triyoke_domain::{Mode, Status};
use triyoke_runs::{AppView, Filter, MAX_PAGE, MAX_STEERING_BYTES};

use crate::{ErrorKind, Result};

pub const PROBLEM_TYPE: &str = "application/problem+json";
pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
pub const LAST_EVENT_ID: &str = "Last-Event-ID";
pub const TRACEPARENT: &str = "traceparent";

/// The most transcript entries in one page.
pub const MAX_ENTRIES: usize = 500;

/// An error, by RFC 9457.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// Always `about:blank`. Programs tell problems apart by `code`.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    /// The cause and the remedy.
    pub detail: String,
    pub code: ErrorKind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListQuery {
    pub status: Option<Status>,
    pub mode: Option<Mode>,
    /// `KEY=VALUE`. Repeat it for runs that have all of several labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub label: Vec<String>,
    /// Narrows an operator's list to one tenant.
    pub tenant: Option<String>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// 50 unless stated.
    #[schemars(range(min = 1, max = MAX_PAGE))]
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// The id of the first event to send. `Last-Event-ID` overrules it.
    pub from: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TranscriptQuery {
    /// The position of the first entry to send. A transcript starts at 0.
    pub from: u64,
    /// 100 unless stated.
    #[schemars(range(min = 1, max = MAX_ENTRIES))]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BundleQuery {
    /// The name of a round. Without it, the app that is delivered.
    pub round: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PauseRequest {
    /// Shown as the run's `reason`.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SteerRequest {
    /// Every conversation of the run gets it at its next turn.
    #[schemars(length(min = 1, max = MAX_STEERING_BYTES))]
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TranscriptPage {
    /// As the agent stored them.
    #[schemars(with = "Vec<Value>")]
    pub entries: Vec<Box<RawValue>>,
    /// How many entries the step has so far.
    pub total: u64,
    /// The `from` of the next page, if there is one yet.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AppQuery {
    /// For an operator: whose apps are meant.
    pub tenant: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppList {
    /// The 1,000 that changed last, newest first.
    pub apps: Vec<AppView>,
}

/// Lets a browser use a run's app, and nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PreviewLink {
    pub url: String,
    /// RFC 3339.
    pub expires_at: String,
}

/// Each role's steps that wait for a worker or have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Demand {
    pub planner: u64,
    pub generator: u64,
    pub evaluator: u64,
}

impl ListQuery {
    pub fn of(filter: &Filter, cursor: Option<&str>, limit: usize) -> Self {
        Self {
            status: filter.status,
            mode: filter.mode,
            label: filter
                .labels
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect(),
            tenant: filter.tenant.clone(),
            cursor: cursor.map(str::to_owned),
            limit: Some(limit.clamp(1, MAX_PAGE)),
        }
    }

    pub fn filter(&self) -> Result<Filter> {
        let mut filter = Filter {
            tenant: self.tenant.clone(),
            status: self.status,
            mode: self.mode,
            ..Filter::default()
        };
        for label in &self.label {
            let (key, value) = label
                .split_once('=')
                .ok_or_else(|| ErrorKind::Refused.because("label must be KEY=VALUE"))?;
            if filter
                .labels
                .insert(key.to_owned(), value.to_owned())
                .is_some_and(|other| other != value)
            {
                return Err(ErrorKind::Refused
                    .because("label gives one key two values, which no run can have"));
            }
        }
        Ok(filter)
    }
}
