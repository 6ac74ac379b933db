//! A step that has not ended: who holds it, and how often it has been tried.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Millis, Task};

/// Attempts in a row without one completed turn, after which the step is given up.
pub const MAX_ATTEMPTS: u32 = 5;

/// Failed attempts in all, after which even a step that completes a turn before each failure is
/// given up.
pub const MAX_FAILURES: u32 = 25;

/// Failed attempts in a row after which a step is kept apart from others like it.
const SUSPECT_ATTEMPTS: u32 = 2;

/// Outages in a row after which the run pauses, so that its owner can see why it waits.
const QUIET_OUTAGES: u32 = 5;
/// Outages in a row after which only a person resumes the run. That takes about a day.
const MAX_OUTAGES: u32 = 150;
/// The same for a host that a set-up needs, which may be gone for good. That takes about four
/// minutes.
const MAX_SETUP_OUTAGES: u32 = 9;
/// The same once the app is set up, when the host may have nothing to do with the failure. That
/// takes half a minute.
const MAX_APP_OUTAGES: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub task: Task,
    pub state: StepState,
    /// Attempts in a row. Each is counted before work starts, so that a step which kills its worker
    /// is counted too.
    pub attempts: u32,
    pub outages: u32,
    /// Outages of hosts that the job or its app uses.
    /// `outages` are those of Triyoke's own services and the model's provider.
    #[serde(default)]
    pub host_outages: u32,
    #[serde(default)]
    pub failures: u32,
    pub queued_at: Millis,
    pub started_at: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Queued { reminders: u32 },
    Leased { worker: String },
}

/// Why a worker lets go of a step that is not finished.
#[derive(Clone, Debug, PartialEq)]
pub enum Release {
    /// The worker is stopping, or the run is pausing. Spends no attempt.
    Handover,
    /// Something that the step needs is down. Spends no attempt.
    Outage {
        cause: String,
        at_least: Duration,
    },
    /// Something failed while a host that the job or its app uses was down. Spends no attempt.
    HostDown {
        cause: String,
        /// The output of what failed.
        log: String,
        /// Whether it was while the app was fetched or set up, and not while it started or was
        /// tested.
        in_setup: bool,
    },
    Failure(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum AfterRelease {
    Retry(Duration),
    /// Pause the run, and wake it after this long.
    Sleep(Duration, String),
    /// Pause the run until a person resumes it.
    Block {
        cause: String,
        advice: String,
        log: String,
    },
    GiveUp(String),
}

impl Step {
    pub fn new(task: Task, now: Millis) -> Self {
        let state = StepState::Queued { reminders: 0 };
        Self {
            task,
            state,
            attempts: 0,
            outages: 0,
            host_outages: 0,
            failures: 0,
            queued_at: now,
            started_at: None,
        }
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.state, StepState::Queued { .. })
    }

    /// Whether a waiting step may be what kills its workers. So may each step that died beside it.
    pub fn is_suspect(&self) -> bool {
        self.attempts >= SUSPECT_ATTEMPTS
    }

    pub fn claim(&mut self, worker: &str, now: Millis) {
        self.state = StepState::Leased {
            worker: worker.to_owned(),
        };
        self.attempts += 1;
        self.started_at.get_or_insert(now);
    }

    /// Clears the counts of attempts and outages, since the step has moved forward. Returns whether
    /// that changed any.
    pub fn note_progress(&mut self) -> bool {
        let changed = self.attempts > 1 || self.outages > 0 || self.host_outages > 0;
        self.attempts = 1;
        self.outages = 0;
        self.host_outages = 0;
        changed
    }

    pub fn release(&mut self, release: Release, now: Millis) -> AfterRelease {
        self.state = StepState::Queued { reminders: 0 };
        self.queued_at = now;
        self.failures += u32::from(matches!(release, Release::Failure(_)));
        match release {
            Release::Handover => {
                self.attempts = self.attempts.saturating_sub(1);
                AfterRelease::Retry(Duration::ZERO)
            }
            Release::Outage { cause, at_least } => {
                self.attempts = self.attempts.saturating_sub(1);
                self.outages += 1;
                if self.outages < MAX_OUTAGES {
                    return try_again(self.outages, at_least, cause);
                }
                let advice = advice(std::mem::take(&mut self.outages));
                AfterRelease::Block {
                    cause,
                    advice,
                    log: String::new(),
                }
            }
            Release::HostDown {
                cause,
                log,
                in_setup,
            } => {
                self.attempts = self.attempts.saturating_sub(1);
                self.host_outages += 1;
                let most = if in_setup {
                    MAX_SETUP_OUTAGES
                } else {
                    MAX_APP_OUTAGES
                };
                if self.host_outages < most {
                    return try_again(self.host_outages, Duration::ZERO, cause);
                }
                let advice = advice(std::mem::take(&mut self.host_outages));
                AfterRelease::Block { cause, advice, log }
            }
            Release::Failure(cause) if self.attempts >= MAX_ATTEMPTS => {
                AfterRelease::GiveUp(format!("gave up after {MAX_ATTEMPTS} attempts: {cause}"))
            }
            Release::Failure(cause) if self.failures >= MAX_FAILURES => AfterRelease::GiveUp(
                format!("gave up after {MAX_FAILURES} failures in all: {cause}"),
            ),
            Release::Failure(_) => {
                AfterRelease::Retry(Duration::from_secs(self.attempts.saturating_sub(1).into()))
            }
        }
    }

    /// Counts one more message for a waiting step, and says how long to wait before the next.
    pub fn remind(&mut self, first_wait: Duration) -> Duration {
        let StepState::Queued { reminders } = &mut self.state else {
            return first_wait;
        };
        *reminders += 1;
        doubling(first_wait, *reminders - 1)
    }
}

fn try_again(outages: u32, at_least: Duration, cause: String) -> AfterRelease {
    let wait = doubling(Duration::from_secs(1), outages - 1).max(at_least);
    let brief = outages <= QUIET_OUTAGES && at_least.is_zero();
    if brief {
        AfterRelease::Retry(wait)
    } else {
        AfterRelease::Sleep(wait, cause)
    }
}

fn advice(outages: u32) -> String {
    format!("That was tried {outages} times. Resume the run once it is put right.")
}

fn doubling(first: Duration, times: u32) -> Duration {
    first.saturating_mul(1 << times.min(16)).min(LONGEST_WAIT)
}
