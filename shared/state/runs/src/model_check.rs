//! Keeps out jobs whose models the workers could not call, or could not hold to a cap.

use std::sync::Arc;

use triyoke_domain::{Job, JobError};

use crate::Runs;

/// A check of an admitted job's models, given the job and its tenant.
pub(crate) type ModelCheck = dyn Fn(&Job, &str) -> Result<(), JobError> + Send + Sync;

impl Runs {
    /// Has every new job and every change of model pass `check`. Without one, the workers pause
    /// such a run.
    pub fn with_model_check(
        self,
        check: impl Fn(&Job, &str) -> Result<(), JobError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            model_check: Some(Arc::new(check)),
            ..self
        }
    }

    /// Applies that check. `job` must have the operator's defaults filled in.
    pub fn check_models(&self, job: &Job, tenant: &str) -> Result<(), JobError> {
        self.model_check
            .as_ref()
            .map_or(Ok(()), |check| check(job, tenant))
    }
}
