//! Puts a recording in the model's place.
//!
//! The run names a provider that only the replaying process has, so no other worker can spend money
//! on it.

use triyoke_domain::{Job, job::REPLAYED_MODEL};
use triyoke_model::{ModelOverrides, Price, Protocol, ProviderSettings};
use triyoke_replay::{ModelServer, Recording, Request};
use triyoke_runtime::Settings;

use crate::exit::{CommandError, Result};

const PROVIDER: &str = "replay";

pub fn is_replayed(model: &str) -> bool {
    model == REPLAYED_MODEL
}

/// Gives every role of `job` the recording as its model.
pub fn use_in(job: &mut Job) {
    job.model = Some(REPLAYED_MODEL.to_owned());
    for role in [&mut job.planner, &mut job.generator, &mut job.evaluator] {
        role.model = None;
        role.fallback_model = None;
    }
}

/// Adds the provider to `settings`. It answers until the server is dropped.
pub async fn serve(recording: Recording, settings: &mut Settings) -> Result<ModelServer> {
    let server = recording
        .serve(Request::step)
        .await
        .map_err(|error| CommandError::error(error).at("cannot replay"))?;
    let provider = ProviderSettings {
        protocol: Some(Protocol::Anthropic),
        base_url: Some(server.url().to_owned()),
        ..ProviderSettings::default()
    };
    let facts = ModelOverrides {
        price: Some(Price {
            input: 0.0,
            output: 0.0,
            cache_read: None,
            cache_write: None,
            long_context: None,
        }),
        window: Some(1_000_000),
        images: Some(true),
        ..ModelOverrides::default()
    };
    settings
        .models
        .providers
        .insert(PROVIDER.to_owned(), provider);
    settings
        .models
        .overrides
        .insert(REPLAYED_MODEL.to_owned(), facts);
    settings.policy.allowed_models.clear();
    Ok(server)
}
