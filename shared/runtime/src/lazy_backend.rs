//! Reaches the sandbox engine only once it is needed, since a planner mostly needs none.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use triyoke_connection::{Backend, Owner, SandboxError, Started};
use triyoke_engine::SandboxSettings;

pub(crate) struct LazyBackend {
    settings: SandboxSettings,
    backend: OnceCell<Arc<dyn Backend>>,
}

impl LazyBackend {
    pub fn new(settings: SandboxSettings) -> Self {
        Self {
            settings,
            backend: OnceCell::new(),
        }
    }

    async fn connected(&self) -> Result<&dyn Backend, SandboxError> {
        Ok(self
            .backend
            .get_or_try_init(|| triyoke_engine::connect(&self.settings))
            .await?
            .as_ref())
    }
}

#[async_trait]
impl Backend for LazyBackend {
    async fn prepare(&self) -> Result<(), SandboxError> {
        self.connected().await?.prepare().await
    }

    async fn start(&self, owner: &Owner) -> Result<Started, SandboxError> {
        self.connected().await?.start(owner).await
    }

    async fn likeness(&self, id: &str) -> Result<Option<String>, SandboxError> {
        self.connected().await?.likeness(id).await
    }

    async fn remove(&self, id: &str) -> Result<(), SandboxError> {
        self.connected().await?.remove(id).await
    }

    /// Lists nothing in a process that has never reached the engine, which leaves orphans to those
    /// that have.
    async fn list(&self, installation: &str) -> Result<Vec<(String, Owner)>, SandboxError> {
        match self.backend.get() {
            Some(backend) => backend.list(installation).await,
            None => Ok(Vec::new()),
        }
    }
}
