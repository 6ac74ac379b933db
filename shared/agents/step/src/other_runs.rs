use triyoke_domain::{RunId, StepId};
use triyoke_runs::{RunDetail, Runs, RunsError};
use triyoke_transcript::Entry;

use crate::{context::StepContext, interrupt::Result};

/// Reads other runs, for a step that analyses them. It can change nothing.
#[derive(Clone)]
pub struct OtherRuns(Runs);

impl StepContext {
    pub fn other_runs(&self) -> OtherRuns {
        OtherRuns(self.services.runs.clone())
    }
}

impl OtherRuns {
    /// None if the run has been deleted.
    pub async fn detail(&self, id: &RunId) -> Result<Option<RunDetail>> {
        match self.0.detail(id).await {
            Err(RunsError::NotFound(_)) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// The first `limit` entries of a step's transcript.
    pub async fn transcript(&self, step: &StepId, limit: usize) -> Result<Vec<Entry>> {
        Ok(self.0.transcript(step, 0, limit).await?)
    }
}
