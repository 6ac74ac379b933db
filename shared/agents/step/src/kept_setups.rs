//! Which sandboxes may share a kept set-up.

use std::{io, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::OnceCell;
use triyoke_connection::{Command, Sandbox};
use triyoke_runs::Lease;
use triyoke_store::Shelf;
use triyoke_workspace::{Archive, Layer, SetupCache};

use crate::{context::StepContext, model_check::app_model, sandboxes::Opened, services::Services};

/// After this long a set-up runs again, so that an unpinned dependency that has broken is noticed.
pub const SETUP_LIFETIME: Duration = Duration::from_hours(24);
/// An image that is built again from the same definition may hold newer programs.
const VERSIONS: &str = "uname -m; { git hash-object /var/lib/dpkg/status; \
    stat -Lc %s /usr/local/bin/{node,uv}; } 2>/dev/null";

/// Whether the run will come back to a sandbox's commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stay {
    Lasting,
    Trial,
}

/// The set-ups that one sandbox may use.
struct KeptSetups {
    shelf: Shelf,
    services: Arc<Services>,
    lease: Arc<Lease>,
    sandbox: Sandbox,
    sandbox_id: String,
    has_downloads: bool,
    stay: Stay,
    /// All that can sway a set-up, but for its command and its commit. None if some is unknown.
    surroundings: OnceCell<Option<String>>,
}

#[derive(Clone, Copy)]
enum Sharing {
    WithTenant,
    /// An agent may have changed the run's downloads, so what was set up from them stays in the run.
    WithinRun,
}

impl StepContext {
    pub(crate) fn kept_setups(&self, opened: &Opened, stay: Stay) -> Option<Arc<dyn SetupCache>> {
        Some(Arc::new(KeptSetups {
            shelf: self.services.setups.clone()?,
            services: self.services.clone(),
            lease: self.lease.clone(),
            sandbox: opened.workspace.sandbox.clone(),
            sandbox_id: opened.id.clone(),
            has_downloads: opened.has_downloads,
            stay,
            surroundings: OnceCell::new(),
        }))
    }
}

#[async_trait]
impl SetupCache for KeptSetups {
    async fn find(&self, layer: Layer, key: &str) -> Option<Archive> {
        for sharing in [Sharing::WithTenant, Sharing::WithinRun] {
            let name = self.name(layer, key, sharing).await?;
            if let Some(archive) = logged(self.shelf.get(&name).await, "read")? {
                tracing::debug!(?layer, "restoring a kept set-up");
                return Some(archive);
            }
        }
        None
    }

    fn wants(&self, layer: Layer) -> bool {
        layer == Layer::Dependencies || self.stay == Stay::Lasting
    }

    async fn keep(&self, layer: Layer, key: &str, archive: Archive) {
        let sharing = match self.has_downloads {
            true => Sharing::WithinRun,
            false => Sharing::WithTenant,
        };
        if let Some(name) = self.name(layer, key, sharing).await {
            logged(self.shelf.put(&name, archive).await, "keep");
        }
    }
}

impl KeptSetups {
    async fn name(&self, layer: Layer, key: &str, sharing: Sharing) -> Option<String> {
        let surroundings = self.surroundings.get_or_init(|| self.describe()).await;
        let job = self.lease.job();
        // Unrelated apps may have the same manifests, and a set-up runs its own app's code.
        let app = (layer == Layer::Dependencies).then(|| job.repo.as_ref().or(job.app.as_ref()));
        let run = matches!(sharing, Sharing::WithinRun).then_some(&self.lease.id.run);
        let all = format!("{:?}", (surroundings.as_ref()?, layer, key, app, run));
        Some(blake3::hash(all.as_bytes()).to_string())
    }

    async fn describe(&self) -> Option<String> {
        let (record, tenant) = (&self.lease.job_record, &self.lease.run.origin.tenant);
        let job = &record.job;
        let (backend, egress) = self.services.sandboxes_for(job, tenant).ok()?;
        let (likeness, versions) = tokio::join!(
            backend.likeness(&self.sandbox_id),
            self.sandbox.run(Command::new(VERSIONS))
        );
        let app_model = app_model(&self.services.models, &self.services.settings, job).ok()?;

        let owner = (&self.services.installation, tenant);
        let image = (likeness.ok()??, versions.ok()?.text, &job.profile);
        // A set-up that needs a host must not succeed where that host is refused.
        let network = (record.confidential, egress.listed_hosts());
        let materials = (job.folder(), &job.env, &record.attachments);
        let model = app_model.map(|info| info.name);
        Some(format!("{:?}", (owner, image, network, materials, model)))
    }
}

fn logged<T>(result: io::Result<T>, verb: &str) -> Option<T> {
    let warn =
        |error: &io::Error| tracing::warn!(%error, "cannot {verb} a set-up; see agent.setup_cache");
    result.inspect_err(warn).ok()
}
