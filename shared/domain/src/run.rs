//! A run's status, and the only ways in which it may change.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Delivery, Job, Millis, Mode, Progress, RunId, text::headline};

/// The record of one run.
///
/// It is kept small, because lists read many. The job, the budget and the results are stored beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub title: String,
    pub mode: Mode,
    pub model: String,
    pub labels: BTreeMap<String, String>,
    pub status: Status,
    pub reason: Option<String>,
    pub pause: Option<Pause>,
    /// Whether it counts toward its tenant's limit of running runs. Only then are its steps handed out.
    #[serde(rename = "seated")]
    pub counts_as_running: bool,
    /// That limit, as it was at submission.
    #[serde(rename = "tenant_seats")]
    pub max_running: Option<u32>,
    pub live_steps: Vec<String>,
    pub rounds: u32,
    pub commit: Option<String>,
    pub created_at: Millis,
    pub finished_at: Option<Millis>,
    /// Whether the job has a `webhook`, and a `deliver`, so that no change has to read the job to find out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_webhook: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delivers: bool,
    /// How often a person has changed its model or dropped its histories. Each time, its held steps are handed over.
    #[serde(default)]
    pub revision: u32,
    /// Set when a run ends with an app to push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<InApp>,
    running_since: Option<Millis>,
    ran_for: Duration,
}

/// A run's place among the runs of a named app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InApp {
    pub name: String,
    /// Whether earlier jobs of the app must end first. Until then the run has no steps.
    pub waits: bool,
    /// The run that had made the app's last version when this one began.
    pub base: Option<RunId>,
}

/// Who submitted the job, and how to answer them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub tenant: String,
    pub idempotency_key: Option<String>,
    pub reply_to: Option<String>,
    pub correlation_id: Option<String>,
    pub traceparent: Option<String>,
    /// A name and a cap in dollars that this run shares with others, as in an experiment.
    pub shared_cap: Option<(String, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Paused,
    Passed,
    Failed,
    Unverified,
    Cancelled,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub kind: PauseKind,
    /// When the run goes on by itself.
    pub wake_at: Option<Millis>,
    /// Set if it goes on only once the store has room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room_wanted: Option<RoomWanted>,
    /// The cap that was reached, in a pause of that kind. Release 0.1.0 did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cap: Option<Cap>,
}

/// A cap that can pause a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    /// The run's `max_usd`.
    Usd,
    /// The run's `max_tokens`.
    Tokens,
    /// The run's `max_time`.
    Time,
    /// Dollars that it shares with other runs: a daily cap, or an experiment's.
    Shared,
}

/// The final status of a run, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub status: Status,
    pub reason: Option<String>,
}

/// Work that did not fit in the store.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoomWanted {
    pub bytes: u64,
    /// When the run stops looking for room, and waits for a person.
    pub until: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PauseKind {
    User,
    Cap,
    Approval,
    Outage,
    /// A setting, a key or a request has to be put right by a person.
    Blocked,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct IllegalChange(pub String);

impl Run {
    pub fn new(
        id: RunId,
        job: &Job,
        origin: Origin,
        max_running: Option<u32>,
        now: Millis,
    ) -> Self {
        Self {
            id,
            origin,
            title: headline(&job.prompt, 120),
            mode: job.mode,
            model: job.leading_model().to_owned(),
            labels: job.labels.clone(),
            status: Status::Queued,
            reason: None,
            pause: None,
            counts_as_running: false,
            max_running,
            live_steps: Vec::new(),
            rounds: 0,
            commit: None,
            created_at: now,
            finished_at: None,
            has_webhook: job.webhook.is_some(),
            delivers: job.deliver.is_some(),
            revision: 0,
            delivery: None,
            app: job.app.clone().map(|name| InApp {
                name,
                waits: true,
                base: None,
            }),
            running_since: None,
            ran_for: Duration::ZERO,
        }
    }

    /// Time at work, which leaves out pauses and the time in which no worker had the run.
    pub fn running_time(&self, now: Millis) -> Duration {
        self.ran_for
            + Duration::from_millis(
                self.running_since
                    .map_or(0, |since| (now - since).max(0) as u64),
            )
    }

    /// Takes the time since `at_work_until`, in which no worker had the run, off its clock.
    pub fn skip_idle_time(&mut self, at_work_until: Millis, now: Millis) {
        if self.running_since.is_some() && at_work_until < now {
            self.ran_for = self.running_time(at_work_until);
            self.running_since = Some(now);
        }
    }

    pub fn note_progress(&mut self, progress: &Progress) {
        self.rounds = progress.rounds.len() as u32;
        self.commit = progress.head.as_ref().map(|app| app.commit.id.clone());
        if let Some(spec) = progress.spec.as_ref().filter(|_| self.title.is_empty()) {
            self.title = headline(&spec.title, 120);
        }
    }

    pub fn start(&mut self, now: Millis) {
        if self.status == Status::Queued {
            self.set_status(Status::Running, None, now);
        }
    }

    /// Pauses the run, unless it has a pause already that outranks this one.
    ///
    /// A pause that only a person can end is never replaced by one that ends by itself, and a wait
    /// for approval is never replaced at all.
    pub fn pause(
        &mut self,
        pause: Pause,
        reason: String,
        now: Millis,
    ) -> Result<(), IllegalChange> {
        self.require_unfinished()?;
        let gives_way = |current: &Pause| current.wake_at.is_some() && pause.wake_at.is_none();
        if pause.kind == PauseKind::Approval || self.pause.as_ref().is_none_or(gives_way) {
            self.set_status(Status::Paused, Some(reason), now);
            self.pause = Some(pause);
        }
        Ok(())
    }

    /// Ends a pause. It does nothing to a run that is not paused, so it is safe to repeat.
    pub fn resume(&mut self, now: Millis) -> Result<(), IllegalChange> {
        self.require_unfinished()?;
        if self.awaits_approval() {
            return Err(IllegalChange(format!(
                "run {0} waits for approval; use `triyoke approve {0}`",
                self.id
            )));
        }
        if self.status == Status::Paused {
            self.set_status(Status::Queued, None, now);
        }
        Ok(())
    }

    pub fn approve(&mut self, now: Millis) -> Result<(), IllegalChange> {
        if !self.awaits_approval() {
            return Err(IllegalChange(format!(
                "run {} is {} and waits for no approval",
                self.id, self.status
            )));
        }
        self.set_status(Status::Queued, None, now);
        Ok(())
    }

    /// Gives the run its final status. A run ends only once.
    pub fn end(&mut self, ending: Ending, now: Millis) -> Result<(), IllegalChange> {
        self.require_unfinished()?;
        self.set_status(ending.status, ending.reason, now);
        self.finished_at = Some(now);
        self.delivery = self.has_app_to_deliver().then_some(Delivery::Pending);
        Ok(())
    }

    pub fn has_app_to_deliver(&self) -> bool {
        self.delivers && self.status.makes_version()
    }

    pub fn waits_for_app(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.waits)
    }

    pub fn awaits_approval(&self) -> bool {
        self.pause
            .as_ref()
            .is_some_and(|pause| pause.kind == PauseKind::Approval)
    }

    pub fn require_unfinished(&self) -> Result<(), IllegalChange> {
        if self.status.is_final() {
            return Err(IllegalChange(format!(
                "run {} has already ended as {}",
                self.id, self.status
            )));
        }
        Ok(())
    }

    fn set_status(&mut self, status: Status, reason: Option<String>, now: Millis) {
        self.ran_for = self.running_time(now);
        self.running_since = (status == Status::Running).then_some(now);
        self.status = status;
        self.reason = reason;
        self.pause = None;
    }
}

impl Ending {
    pub fn because(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: Some(reason.into()),
        }
    }

    pub(crate) fn of(status: Status) -> Self {
        Self {
            status,
            reason: None,
        }
    }
}

impl Pause {
    pub fn new(kind: PauseKind, wake_at: Option<Millis>) -> Self {
        Self {
            kind,
            wake_at,
            room_wanted: None,
            cap: None,
        }
    }
}

impl Origin {
    /// Whether `text` has the form of a W3C `traceparent`, and so is safe to pass on in headers.
    pub fn is_traceparent(text: &str) -> bool {
        text.split('-').map(str::len).eq([2, 32, 16, 2])
            && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
    }

    pub fn of_tenant(tenant: &str) -> Self {
        Self {
            tenant: tenant.to_owned(),
            idempotency_key: None,
            reply_to: None,
            correlation_id: None,
            traceparent: None,
            shared_cap: None,
        }
    }
}

impl Default for Origin {
    fn default() -> Self {
        Self::of_tenant(crate::DEFAULT_TENANT)
    }
}

impl Status {
    pub const ALL: [Status; 8] = [
        Status::Queued,
        Status::Running,
        Status::Paused,
        Status::Passed,
        Status::Failed,
        Status::Unverified,
        Status::Cancelled,
        Status::Error,
    ];

    pub fn is_active(self) -> bool {
        matches!(self, Status::Queued | Status::Running)
    }

    /// Whether a run that ends so has an app for people to use.
    pub fn makes_version(self) -> bool {
        matches!(self, Status::Passed | Status::Unverified)
    }

    pub fn is_final(self) -> bool {
        !self.is_active() && self != Status::Paused
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into())
            .map_err(|error| crate::text::suggest_nearest(&error.to_string()))
    }
}
