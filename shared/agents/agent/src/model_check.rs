//! Whether the workers can call a job's models, and hold them to its caps.

use triyoke_domain::{Job, JobError, Policy};
use triyoke_model::{ModelInfo, Models};

use crate::{AgentSettings, app_model};

/// Covers every model that the run may call: each role's, its fallback, and the app's. It needs no key.
pub fn check_models(
    models: &Models,
    settings: &AgentSettings,
    policy: &Policy,
    job: &Job,
    tenant: &str,
) -> Result<(), JobError> {
    for name in job.models() {
        let info = models
            .describe(name)
            .map_err(|error| JobError(error.to_string()))?;
        check_price(&info, policy, job.max_tokens, tenant)?;
    }
    match app_model::of_job(models, settings, job)? {
        Some(info) => check_price(&info, policy, job.max_tokens, tenant),
        None => Ok(()),
    }
}

pub(crate) fn check_price(
    info: &ModelInfo,
    policy: &Policy,
    max_tokens: Option<u64>,
    tenant: &str,
) -> Result<(), JobError> {
    if info.price.is_some() || info.self_hosted {
        return Ok(());
    }
    policy.check_unpriced(&info.id(), max_tokens, tenant)
}
