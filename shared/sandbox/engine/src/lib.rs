//! The back ends that start sandboxes, and the image that they run.
//!
//! Invariant: a sandbox has no network, no root, no capabilities and nothing of its host's. Its one
//! way out is the stream to its daemon, and it is labelled with its owner from the moment it
//! exists.

mod docker;
mod error;
mod kubernetes;
mod layout;
mod settings;
mod tail;

use std::sync::Arc;

pub use bytesize::ByteSize;
pub use docker::{Docker, EngineDescription, Guest, Host, Rebuild};
pub use error::EngineError;
pub use kubernetes::Kubernetes;
pub use settings::{BackendKind, KubernetesSettings, Profile, SandboxSettings, WorkerPod};
use triyoke_connection::Backend;

/// Checks the settings and reaches the engine. The image is made by `prepare`, or the first
/// `start`.
pub async fn connect(settings: &SandboxSettings) -> Result<Arc<dyn Backend>, EngineError> {
    Ok(match settings.backend {
        BackendKind::Docker => Arc::new(Docker::connect(settings).await?),
        BackendKind::Kubernetes => Arc::new(Kubernetes::connect(settings).await?),
    })
}
