//! The caps and the commands that a job fixes for its run.

use super::{DEFAULT_MAX_USD, Job};
use crate::{Caps, Launch, Usd};

impl Caps {
    pub fn of_job(job: &Job) -> Self {
        let usd = Usd::from_dollars(job.max_usd.unwrap_or(DEFAULT_MAX_USD));
        Self {
            usd,
            tokens: job.max_tokens,
            time: job.max_time,
        }
    }
}

impl Launch {
    /// What the job fixes, which no agent can change.
    pub fn of_job(job: &Job) -> Self {
        Self {
            setup: job.setup.clone(),
            start: job.start.clone(),
            url: job.url.clone(),
        }
    }
}
