//! What a step reads from its own run, and stores for it.

use bytes::Bytes;
use triyoke_domain::BlobHash;
use triyoke_runs::Batch;
use triyoke_snapshot::Tree;
use triyoke_transcript::Entry;
use triyoke_workspace::Workspace;

use crate::{context::StepContext, interrupt::Result};

impl StepContext {
    /// Up to `limit` entries of the step's transcript, from position `from` on.
    pub async fn transcript(&self, from: u64, limit: usize) -> Result<Vec<Entry>> {
        Ok(self
            .services
            .runs
            .transcript(self.id(), from, limit)
            .await?)
    }

    /// The messages that people have sent to the run, from position `from` on.
    pub async fn steering(&self, from: u64) -> Result<Vec<String>> {
        Ok(self.services.runs.steering(&self.id().run, from).await?)
    }

    pub async fn blob(&self, hash: &str) -> Result<Bytes> {
        Ok(self.services.runs.blob(&self.id().run, hash).await?)
    }

    /// Stores `blobs` with the run, and returns their hashes in the same order.
    pub async fn store_blobs(&self, blobs: Vec<Bytes>) -> Result<Vec<BlobHash>> {
        let mut batch = Batch::default();
        let mut hashes = Vec::new();
        for blob in blobs {
            hashes.push(batch.blob(blob));
        }
        self.lease.store(batch).await?;
        Ok(hashes)
    }

    /// Stores the bundle of the repository that the run starts from, where later runs can share it.
    pub async fn store_history(&self, bundle: Bytes) -> Result<BlobHash> {
        Ok(self.lease.store_history(bundle).await?)
    }

    /// Puts the files of a checkpoint into `workspace`.
    pub async fn restore(&self, workspace: &Workspace, tree: &Tree) -> Result<()> {
        let runs = &self.services.runs;
        let run = &self.id().run;
        let read = |hash: BlobHash| async move { runs.file(run, &hash).await };
        workspace.sandbox.restore(tree, read).await?;
        Ok(())
    }

    /// Clears the count of failed attempts. The first time, it stores `pending` beforehand, since a
    /// turn that is never stored is no progress.
    pub async fn note_progress(&self, pending: &mut Batch) -> Result<()> {
        if !self.lease.has_progressed() {
            self.flush(pending).await?;
        }
        Ok(self.lease.note_progress().await?)
    }
}
