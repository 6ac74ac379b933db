//! Whether the workers can call a job's models, and hold them to its caps.

use triyoke_domain::{Job, JobError, Policy, Role};
use triyoke_model::{ModelInfo, Models, Protocol};

use crate::settings::AgentSettings;

/// Checks every model that the run may call: each role's, its fallback, and the app's. It needs no
/// key.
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
    match app_model(models, settings, job)? {
        Some(info) => check_price(&info, policy, job.max_tokens, tenant),
        None => Ok(()),
    }
}

/// The model that the job's app gets, if it gets one.
pub(crate) fn app_model(
    models: &Models,
    settings: &AgentSettings,
    job: &Job,
) -> Result<Option<ModelInfo>, JobError> {
    if !job.ai_features {
        return Ok(None);
    }
    let name = settings
        .app_model
        .as_deref()
        .unwrap_or(job.model_for(Role::Generator));
    let info = models
        .describe(name)
        .map_err(|error| JobError(format!("ai_features: {error}")))?;
    if info.protocol != Protocol::Anthropic {
        let remedy =
            "give the generator a model that does, or have the operator set agent.app_model";
        return Err(JobError(format!(
            "ai_features: {name} does not speak the Anthropic Messages API; {remedy}"
        )));
    }
    Ok(Some(info))
}

/// Refuses a model with no known price, unless the policy allows it.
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
