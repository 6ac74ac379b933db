//! The engine's image calls. The slow ones fail with a cause for the caller to put in context.

use std::{collections::HashMap, time::Duration};

use bollard::query_parameters::{BuildImageOptions, CreateImageOptions, InspectImageOptions};
use futures::TryStreamExt;

use super::definition::Definition;
use crate::{
    EngineError,
    error::{describe, status_of},
    tail::Tail,
};

/// For calls that answer only once much of their work is done.
pub(super) const SLOW_CALL: Duration = Duration::from_secs(3600);
const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "no_proxy"];

/// Whether to make an image that the engine already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rebuild {
    IfMissing,
    /// Takes current packages, or pulls the operator's image again where it can be pulled.
    Always,
}

pub(super) async fn image_id(
    client: &bollard::Docker,
    name: &str,
) -> Result<Option<String>, EngineError> {
    match client
        .inspect_image(name, None::<InspectImageOptions>)
        .await
    {
        Ok(image) => Ok(image.id),
        Err(error) if status_of(&error) == Some(404) => Ok(None),
        Err(error) => Err(EngineError::during("inspect the sandbox image")(error)),
    }
}

pub(super) async fn pull(client: &bollard::Docker, name: &str) -> Result<(), String> {
    tracing::info!("pulling {name}");
    // Without a tag or digest the engine would pull every tag.
    let untagged = !name.rsplit('/').next().unwrap_or(name).contains(':');
    let options = CreateImageOptions {
        from_image: Some(name.to_owned()),
        tag: untagged.then(|| "latest".to_owned()),
        ..Default::default()
    };
    let progress = client.create_image(Some(options), None, None);
    progress
        .try_for_each(async |_| Ok(()))
        .await
        .map_err(|error| describe(&error))
}

pub(super) async fn build(
    client: &bollard::Docker,
    definition: &Definition,
    registry_prefix: &str,
    rebuild: Rebuild,
) -> Result<(), String> {
    let options = BuildImageOptions {
        dockerfile: "Dockerfile".into(),
        t: Some(definition.name.clone()),
        nocache: rebuild == Rebuild::Always,
        rm: true,
        forcerm: true,
        buildargs: Some(arguments(registry_prefix)),
        ..Default::default()
    };
    let client = client.clone().with_timeout(SLOW_CALL);
    let context = bollard::body_full(definition.context.clone());
    let mut progress = std::pin::pin!(client.build_image(options, None, Some(context)));
    let mut tail = Tail::default();
    let explain = |error, tail: &Tail| format!("{}, after: {tail}", describe(&error));
    while let Some(step) = progress
        .try_next()
        .await
        .map_err(|error| explain(error, &tail))?
    {
        for line in step.stream.iter().flat_map(|text| text.lines()) {
            tail.push(line);
        }
    }
    Ok(())
}

/// The engine knows the proxy arguments, and keeps them out of the image and its history.
fn arguments(registry_prefix: &str) -> HashMap<String, String> {
    let argument = |name: &str| {
        let value = std::env::var(name.to_uppercase()).or_else(|_| std::env::var(name));
        Some((name.to_owned(), value.ok()?))
    };
    let registry = ("REGISTRY_PREFIX".to_owned(), registry_prefix.to_owned());
    PROXY_VARIABLES
        .into_iter()
        .filter_map(argument)
        .chain([registry])
        .collect()
}
