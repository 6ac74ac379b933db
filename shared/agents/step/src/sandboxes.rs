//! A step's sandboxes, from their start to their removal.

use std::sync::Arc;

use triyoke_connection::{Owner, Sandbox};
use triyoke_domain::Commit;
use triyoke_egress::{Proxy, Reach};
use triyoke_workspace::{Downloads, Workspace};

use crate::{
    context::StepContext,
    interrupt::{Interrupt, Result},
    kept_setups::Stay,
};

/// A sandbox that has just started.
pub(crate) struct Opened {
    pub id: String,
    pub workspace: Workspace,
    /// Whether it was given packages that the run's other sandboxes downloaded.
    pub has_downloads: bool,
}

impl StepContext {
    /// A fresh sandbox with an empty workspace. It is removed when the step ends, however that
    /// happens.
    pub async fn open_sandbox(&self) -> Result<Workspace> {
        let Opened { workspace, .. } = self.open().await?;
        self.workspace.get_or_init(|| workspace.clone());
        Ok(workspace)
    }

    /// The first workspace that the step opened, which is the one that its agent works in.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.workspace.get()
    }

    /// A fresh sandbox with `commit` checked out, or with an empty repository.
    pub async fn open_at(&self, commit: Option<&Commit>) -> Result<Workspace> {
        let Opened { workspace, .. } = self.open_untouched(commit, Stay::Lasting).await?;
        self.workspace.get_or_init(|| workspace.clone());
        Ok(workspace)
    }

    /// Runs `work` on `commit` in a second sandbox, which is removed straight afterwards.
    pub async fn in_spare_sandbox<T, F>(
        &self,
        commit: &Commit,
        work: impl FnOnce(Workspace) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let Opened { id, workspace, .. } = self.open_untouched(Some(commit), Stay::Trial).await?;
        let result = work(workspace.clone()).await;
        if result.is_ok() {
            self.keep_downloads(&workspace).await?;
        }
        self.services.backend.remove(&id).await?;
        self.sandboxes
            .lock()
            .expect("no holder panics")
            .retain(|open| *open != id);
        result
    }

    /// Stores the packages that `workspace` has newly downloaded, for the run's later sandboxes.
    /// Returns the sandbox's notices.
    pub async fn keep_downloads(&self, workspace: &Workspace) -> Result<Vec<String>> {
        let limit = self.services.settings.download_cache.as_u64();
        let room = if workspace.may_have_downloaded() {
            self.lease.room_for_downloads(limit).await?
        } else {
            0
        };
        if room == 0 {
            return Ok(Vec::new());
        }
        let (downloads, notices) = workspace.pack_downloads(room).await?;
        if let Some(Downloads { digest, archive }) = downloads {
            self.lease.keep_downloads(&digest, archive, limit).await?;
        }
        Ok(notices)
    }

    /// Removes all of them. What cannot be removed now is left to the sweep for orphans.
    pub async fn remove_sandboxes(&self) {
        let ids = std::mem::take(&mut *self.sandboxes.lock().expect("no holder panics"));
        for id in ids {
            if let Err(error) = self.services.backend.remove(&id).await {
                tracing::warn!(sandbox = id, %error, "cannot remove a sandbox now");
            }
        }
    }

    /// A sandbox that holds only `commit`, so that its set-up may be kept.
    async fn open_untouched(&self, commit: Option<&Commit>, stay: Stay) -> Result<Opened> {
        let (opened, bundles) = tokio::try_join!(self.open(), self.bundles(commit))?;
        let workspace = &opened.workspace;
        workspace
            .check_out(bundles, commit.map(|commit| commit.id.as_str()))
            .await?;
        workspace.set_cache(self.kept_setups(&opened, stay));
        Ok(opened)
    }

    async fn open(&self) -> Result<Opened> {
        let Self {
            lease, services, ..
        } = self;
        let owner = Owner {
            installation: services.installation.clone(),
            run: lease.id.run.to_string(),
            step: lease.id.name.clone(),
            token: lease.token(),
        };
        let (backend, egress) = services
            .sandboxes_for(self.job(), self.tenant())
            .map_err(Interrupt::blocked)?;
        let (started, downloads) = tokio::join!(
            backend.start(&owner),
            services.runs.downloads(&lease.id.run)
        );
        let started = started?;
        self.sandboxes
            .lock()
            .expect("no holder panics")
            .push(started.id.clone());
        let reach = if lease.job_record.confidential {
            Reach::ListedOnly
        } else {
            Reach::Public
        };
        let proxy = Proxy::new(egress.clone(), reach);
        let sandbox = Sandbox::connect(started.stream, Arc::new(proxy.clone())).await?;
        let workspace = Workspace::new(sandbox, proxy);
        // A benchmark's own container keeps its ports.
        if self.job().mode != triyoke_domain::Mode::Terminal {
            workspace.catch_mail().await?;
        }
        self.sandbox_setup.prepare(self, &workspace).await?;
        self.bring_materials(&workspace).await?;
        let downloads = downloads?;
        let has_downloads = !downloads.is_empty();
        for archive in downloads {
            workspace.unpack_downloads(archive).await?;
        }
        Ok(Opened {
            id: started.id,
            workspace,
            has_downloads,
        })
    }
}
