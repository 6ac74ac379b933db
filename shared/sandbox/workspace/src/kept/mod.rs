//! Restores the state after a clean set-up, in place of running it again.
//!
//! The same commit gets the whole state. A commit with the same [inputs](inputs) gets the installed
//! dependencies, and its set-up runs on top. Whatever goes wrong with either, the sandbox is reset
//! and the set-up runs from nothing, so only a clean set-up can fail an app.

mod archive;
mod inputs;

use std::{io, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use triyoke_connection::SandboxError;
use triyoke_domain::Launch;
use triyoke_egress::Incident;

use self::inputs::Keys;
use crate::{Fault, Result, Workspace, WorkspaceError, repository::EXCLUDE};

const HAND_OVER: &str = include_str!("../scripts/hand-over.sh");

/// An archive's bytes. They count only if they end with no error.
pub type Archive = BoxStream<'static, io::Result<Bytes>>;

/// How much of a set-up's work an archive holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Whole,
    Dependencies,
}

/// Where one sandbox's set-ups are kept. A key covers the set-up's command and files, and the cache
/// adds all else that can sway a set-up.
#[async_trait]
pub trait SetupCache: Send + Sync {
    async fn find(&self, layer: Layer, key: &str) -> Option<Archive>;

    /// Whether this layer is worth packing.
    fn wants(&self, layer: Layer) -> bool;

    async fn keep(&self, layer: Layer, key: &str, archive: Archive);
}

/// A set-up that has succeeded, and whose processes have ended.
pub struct SetUp {
    /// Names the processes that it left running.
    pub ended: Option<String>,
}

/// What an agent finds in its new sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Bare,
    SetUp,
    /// The set-up changed files of the commit, which were put back.
    SetUpAndReverted,
}

impl Workspace {
    /// Lets the next [`Self::set_up_once`] use `cache`. Give one only to a sandbox that holds nothing
    /// but a commit, and take it away before a model can act there.
    pub fn set_cache(&self, cache: Option<Arc<dyn SetupCache>>) {
        *self.cache.lock().expect("no holder panics") = cache;
    }

    /// Brings a fresh sandbox to the state after its commit's set-up.
    pub async fn set_up_once(&self, launch: &Launch) -> Result<Result<SetUp, Fault>> {
        let cache = self.cache.lock().expect("no holder panics").take();
        if let (Some(cache), Some(command)) = (cache, &launch.setup)
            && let Some(keys) = self.keys(command).await?
        {
            return self.set_up_with(&*cache, &keys, launch).await;
        }
        self.run_setup(launch).await
    }

    /// Sets a fresh sandbox up for an agent, so that nothing of that enters its commits unless it
    /// changes it. If the set-up fails, the sandbox is left as it was.
    pub async fn set_up_for_agent(&self, launch: &Launch, commit: &str) -> Result<Readiness> {
        if launch.setup.is_none() || !self.try_mark().await? {
            return Ok(Readiness::Bare);
        }
        let handed_over = async {
            if self.set_up_once(launch).await?.is_err() {
                return Ok(None);
            }
            let script = format!("commit={commit}\n{EXCLUDE}\n{HAND_OVER}");
            self.git(&script).await.map(Some)
        };
        match handed_over.await {
            Ok(Some(said)) if said.contains("reverted") => return Ok(Readiness::SetUpAndReverted),
            Ok(Some(_)) => return Ok(Readiness::SetUp),
            Ok(None) | Err(WorkspaceError::Outage { .. } | WorkspaceError::Git(_)) => {}
            Err(error) => return Err(error),
        }
        self.start_over().await?;
        Ok(Readiness::Bare)
    }

    async fn set_up_with(
        &self,
        cache: &dyn SetupCache,
        keys: &Keys,
        launch: &Launch,
    ) -> Result<Result<SetUp, Fault>> {
        if self.restore(cache, Layer::Whole, keys).await? {
            let ended = self.noted_ending().await?;
            return Ok(Ok(SetUp { ended }));
        }
        let (set_up, layers) = match self.set_up_on_top(cache, keys, launch).await? {
            Some(set_up) => (set_up, &[Layer::Whole][..]),
            None => match self.run_setup(launch).await? {
                Ok(set_up) => (set_up, &[Layer::Dependencies, Layer::Whole][..]),
                Err(fault) => return Ok(Err(fault)),
            },
        };
        // A script that ignores errors succeeds in an outage too, with parts missing.
        let incidents = self.proxy.take_incidents();
        if (incidents.iter()).any(|it| matches!(it, Incident::Unreachable { .. })) {
            return Ok(Ok(set_up));
        }
        for &layer in layers.iter().filter(|layer| cache.wants(**layer)) {
            if let Some(archive) = self.archive(layer, &set_up).await? {
                cache.keep(layer, keys.of(layer), archive).await;
            }
        }
        Ok(Ok(set_up))
    }

    /// Runs the set-up over kept dependencies. It counts if it succeeds and makes all that the clean
    /// one made, which a script that skips its work when it finds `node_modules` does not.
    async fn set_up_on_top(
        &self,
        cache: &dyn SetupCache,
        keys: &Keys,
        launch: &Launch,
    ) -> Result<Option<SetUp>> {
        if !self.restore(cache, Layer::Dependencies, keys).await? {
            return Ok(None);
        }
        match self.run_setup(launch).await {
            Ok(Ok(set_up)) if self.has_made_as_much().await? => return Ok(Some(set_up)),
            Ok(_) | Err(WorkspaceError::Outage { .. }) => {}
            Err(error) => return Err(error),
        }
        self.start_over().await?;
        Ok(None)
    }

    async fn run_setup(&self, launch: &Launch) -> Result<Result<SetUp, Fault>> {
        if let Err(fault) = self.set_up(launch).await? {
            return Ok(Err(fault));
        }
        let ended = self.end_setup(launch.setup.is_some()).await?;
        Ok(Ok(SetUp { ended }))
    }

    /// Whether the layer was found and unpacked. If not, the sandbox is as it was.
    async fn restore(&self, cache: &dyn SetupCache, layer: Layer, keys: &Keys) -> Result<bool> {
        let Some(archive) = cache.find(layer, keys.of(layer)).await else {
            return Ok(false);
        };
        if !self.try_mark().await? {
            return Ok(false);
        }
        let is_restored = self.unpack(layer, archive).await?;
        if !is_restored {
            self.start_over().await?;
        }
        Ok(is_restored)
    }

    async fn try_mark(&self) -> Result<bool> {
        match self.sandbox.mark().await {
            Err(SandboxError::Refused(_)) => Ok(false),
            marked => Ok(marked.map(|()| true)?),
        }
    }

    async fn start_over(&self) -> Result<()> {
        self.sandbox.stop_all().await?;
        self.sandbox.reset().await?;
        self.browser.surroundings.mailbox.empty();
        Ok(())
    }
}
