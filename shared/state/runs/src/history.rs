//! The git history that runs which continue each other have in common, stored once for all of them.
//!
//! It holds the bundles that those runs started from, and goes when the last of them is deleted. A
//! run's own commits stay among its own blobs, and are copied here when it is continued.

use bytes::Bytes;
use triyoke_domain::{BlobHash, JobError, RunId};
use triyoke_store::{Blob, Require, Version, Write};

use crate::{Lease, Result, Runs, edit::Edit, format, keys, lease::unless_fenced};

/// The history that a new run starts from.
pub(crate) struct Share {
    /// The name of the one that it joins. Without one it begins another.
    pub of: Option<String>,
    /// What that may not hold yet.
    pub bundles: Vec<Blob>,
}

impl Runs {
    /// The share of a run that starts from the bundles `hashes` of the run `earlier`.
    pub(crate) async fn share_in(&self, earlier: &RunId, hashes: &[BlobHash]) -> Result<Share> {
        let of = self.history_of(earlier).await?;
        let own = self.store.blobs(earlier.as_str(), hashes).await?;
        // A history that exists holds the others, so these are missing only after a deletion.
        if own.contains(&None) && (of.is_none() || self.history_of(earlier).await? != of) {
            return Err(gone().into());
        }
        let bundles = own.into_iter().flatten().map(Blob::new).collect();
        Ok(Share { of, bundles })
    }

    /// Fills the gaps in `found` from the run's history. It has one place for each of `hashes`.
    pub(crate) async fn fill_from_history(
        &self,
        id: &RunId,
        hashes: &[&str],
        found: &mut [Option<Bytes>],
    ) -> Result<()> {
        let gaps = hashes.iter().zip(found).filter(|(_, it)| it.is_none());
        let (missing, gaps): (Vec<&str>, Vec<_>) = gaps.map(|(hash, it)| (*hash, it)).unzip();
        if !missing.is_empty()
            && let Some(name) = self.history_of(id).await?
        {
            let shared = self.store.blobs(&keys::history(&name), &missing).await?;
            for (gap, bytes) in gaps.into_iter().zip(shared) {
                *gap = bytes;
            }
        }
        Ok(())
    }

    /// What takes a run out of its history, and removes that if no other run has it.
    pub(crate) async fn leaving_history(
        &self,
        id: &RunId,
    ) -> Result<Option<(Require, Vec<Write>)>> {
        let Some(name) = self.history_of(id).await? else {
            return Ok(None);
        };
        let key = keys::history(&name);
        let Some((holders, version)) = self.record::<u64>(&key).await? else {
            return Ok(None);
        };
        let mut writes = vec![Write::Delete {
            key: keys::history_of(id),
        }];
        if holders > 1 {
            writes.push(Write::Put {
                key: key.clone(),
                version: Version::new(),
                value: format::encode(&(holders - 1)),
            });
        } else {
            writes.push(Write::Delete { key: key.clone() });
            writes.push(Write::DeleteBlobs { scope: key.clone() });
        }
        Ok(Some((Require::Version { key, version }, writes)))
    }

    async fn history_of(&self, id: &RunId) -> Result<Option<String>> {
        let record = self.record(&keys::history_of(id)).await?;
        Ok(record.map(|(name, _)| name))
    }
}

impl Edit<'_> {
    pub(crate) async fn take_share(&mut self, share: &Share) -> Result<()> {
        // A name is never used again, so no removal that is under way can reach a new history.
        let name = (share.of.clone()).unwrap_or_else(|| Version::new().to_string());
        let key = keys::history(&name);
        let mut holders = 1u64;
        if share.of.is_some() {
            let (others, version): (u64, _) = self.record(&key).await?.ok_or_else(gone)?;
            let key = key.clone();
            self.requires.push(Require::Version { key, version });
            holders += others;
        }
        self.put(key.clone(), &holders);
        self.put(keys::history_of(&self.run.id), &name);
        self.writes
            .extend(share.bundles.iter().map(|blob| Write::PutBlob {
                scope: key.clone(),
                blob: blob.clone(),
            }));
        Ok(())
    }
}

impl Lease {
    /// Stores the bundle of the repository that the run starts from.
    pub async fn store_history(&self, bundle: Bytes) -> Result<BlobHash> {
        let name = self.runs.history_of(&self.id.run).await?;
        let scope = name.map_or(self.id.run.to_string(), |name| keys::history(&name));
        let blob = Blob::new(bundle);
        let hash = blob.hash().to_owned();
        let writes = vec![Write::PutBlob { scope, blob }];
        unless_fenced(self.commit_work(&[self.fence()], writes).await?)?;
        Ok(hash)
    }
}

fn gone() -> JobError {
    JobError("continues: that run has just been deleted".to_owned())
}
