//! The commits that go into a step's sandboxes, and come out of them.

use bytes::Bytes;
use triyoke_domain::Commit;
use triyoke_runs::Batch;
use triyoke_workspace::{Pack, Workspace};

use crate::{context::StepContext, interrupt::Result};

impl StepContext {
    /// Brings a commit's history into the workspace's repository, and leaves its files alone.
    pub async fn fetch(&self, workspace: &Workspace, commit: &Commit) -> Result<()> {
        if !workspace.has_commit(&commit.id).await? {
            workspace
                .check_out(self.bundles(Some(commit)).await?, None)
                .await?;
        }
        Ok(())
    }

    /// Commits what is uncommitted, and stores the result, which descends from each of `parents`.
    pub async fn commit(
        &self,
        workspace: &Workspace,
        parents: &[&Commit],
        message: &str,
    ) -> Result<Commit> {
        let mut bundles = Vec::new();
        for parent in parents {
            self.fetch(workspace, parent).await?;
            for hash in &parent.bundles {
                if !bundles.contains(hash) {
                    bundles.push(hash.clone());
                }
            }
        }
        let ids: Vec<&str> = parents.iter().map(|parent| parent.id.as_str()).collect();
        for notice in workspace.absorb_submodules().await? {
            self.notify(&notice).await?;
        }
        let packed = workspace
            .pack(Pack {
                parents: &ids,
                message,
            })
            .await?;
        let mut batch = Batch::default();
        if let Some(left_out) = workspace.left_out().await? {
            batch.event(self.notice(&left_out));
        }
        if let Some(bundle) = packed.bundle {
            bundles.push(batch.blob(bundle));
        }
        self.flush(&mut batch).await?;
        Ok(Commit {
            id: packed.commit,
            bundles,
        })
    }

    /// The git bundles that hold a commit's history, oldest first.
    pub async fn bundles(&self, commit: Option<&Commit>) -> Result<Vec<Bytes>> {
        let runs = &self.services.runs;
        Ok(runs.bundles(&self.id().run, commit.as_slice()).await?)
    }
}
