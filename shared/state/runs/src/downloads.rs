//! The packages that a run's sandboxes have downloaded, kept for its later sandboxes until it ends
//! or the store needs their room.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use triyoke_domain::{BlobHash, RunId, Status};
use triyoke_store::{Blob, Committed, Range, Require, Version, Write};

use crate::{Lease, Result, Runs, RunsError, edit::Edit, format, keys, list, read::or_default};

/// The most archives of one run. Each costs every later sandbox a command.
const MAX_ARCHIVES: usize = 64;
const RUNS_AT_ONCE: usize = 500;

#[derive(Default, Serialize, Deserialize)]
struct Downloads {
    archives: Vec<Archive>,
}

#[derive(Serialize, Deserialize)]
struct Archive {
    digest: String,
    blob: BlobHash,
    bytes: u64,
}

impl Runs {
    /// The run's archives, oldest first.
    pub async fn downloads(&self, id: &RunId) -> Result<Vec<Bytes>> {
        let hashes: Vec<BlobHash> = self
            .kept(id)
            .await?
            .0
            .archives
            .into_iter()
            .map(|archive| archive.blob)
            .collect();
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .store
            .blobs(&keys::downloads(id), &hashes)
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Drops the archives of all runs with `status`, and returns whether there were any.
    pub(crate) async fn drop_downloads(&self, status: Status) -> Result<bool> {
        let runs = self
            .store
            .range(
                &keys::listing(None, &list::status_facet(status)),
                Range::default(),
            )
            .await?;
        let keys: Vec<String> = runs
            .iter()
            .filter_map(|(id, _)| Some(keys::downloads(&id.parse().ok()?)))
            .collect();
        let mut writes = Vec::new();
        for keys in keys.chunks(RUNS_AT_ONCE) {
            let records = keys.iter().zip(self.store.get_many(keys).await?);
            writes.extend(
                records
                    .filter(|(_, record)| record.is_some())
                    .flat_map(|(key, _)| deletion(key)),
            );
        }
        if writes.is_empty() {
            return Ok(false);
        }
        self.store.commit(&[], writes).await?;
        tracing::info!(%status, "dropped downloaded packages to make room in the store");
        Ok(true)
    }

    async fn kept(&self, id: &RunId) -> Result<(Downloads, Require)> {
        let key = keys::downloads(id);
        Ok(or_default(self.record(&key).await?, key))
    }
}

impl Lease {
    /// How large a further archive may be. It never takes more than half of the room that the store
    /// has left.
    pub async fn room_for_downloads(&self, limit: u64) -> Result<u64> {
        let (kept, health) = tokio::join!(self.runs.kept(&self.id.run), self.runs.store.health());
        let share = if self.runs.store.has_bucket() {
            u64::MAX
        } else {
            health.room() / 2
        };
        Ok(kept?.0.room(limit).min(share))
    }

    /// Stores an archive, unless the run has one with this digest, or would then hold more than
    /// `limit` bytes.
    pub async fn keep_downloads(&self, digest: &str, archive: Bytes, limit: u64) -> Result<()> {
        let key = keys::downloads(&self.id.run);
        let bytes = archive.len() as u64;
        let blob = Blob::new(archive);
        loop {
            let (mut kept, unchanged) = self.runs.kept(&self.id.run).await?;
            if bytes > kept.room(limit)
                || kept.archives.iter().any(|archive| archive.digest == digest)
            {
                return Ok(());
            }
            kept.archives.push(Archive {
                digest: digest.to_owned(),
                blob: blob.hash().to_owned(),
                bytes,
            });
            let writes = vec![
                Write::Put {
                    key: key.clone(),
                    version: Version::new(),
                    value: format::encode(&kept),
                },
                Write::PutBlob {
                    scope: key.clone(),
                    blob: blob.clone(),
                },
            ];
            match self
                .runs
                .store
                .commit(&[self.fence(), unchanged], writes)
                .await
            {
                Ok(Committed::Refused { index: 0 }) => return Err(RunsError::Fenced),
                Ok(Committed::Refused { .. }) => {}
                Ok(Committed::Yes) | Err(triyoke_store::StoreError::Full) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Edit<'_> {
    pub(crate) async fn free_downloads(&mut self) -> Result<()> {
        let key = keys::downloads(&self.run.id);
        let (kept, unchanged) = or_default::<Downloads>(self.record(&key).await?, key.clone());
        self.requires.push(unchanged);
        if !kept.archives.is_empty() {
            self.writes.extend(deletion(&key));
        }
        Ok(())
    }
}

impl Downloads {
    fn room(&self, limit: u64) -> u64 {
        let used = self.archives.iter().map(|archive| archive.bytes).sum();
        if self.archives.len() < MAX_ARCHIVES {
            limit.saturating_sub(used)
        } else {
            0
        }
    }
}

fn deletion(key: &str) -> [Write; 2] {
    [
        Write::Delete {
            key: key.to_owned(),
        },
        Write::DeleteBlobs {
            scope: key.to_owned(),
        },
    ]
}
