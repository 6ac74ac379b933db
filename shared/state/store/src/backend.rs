//! What Redis and SQLite each provide. [`crate::Store`] documents the behaviour.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Committed, Health, Range, Record, Require, StoreError, Write, blob::Packed};

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// A commit's writes, checked against the limits, with blobs compressed and set apart.
pub(crate) struct Changes {
    /// Holds no [`Write::PutBlob`].
    pub writes: Vec<Write>,
    /// Stored after `writes`.
    pub blobs: Vec<Packed>,
    /// Whether a full store must still take them.
    pub is_essential: bool,
}

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn commit(&self, requires: &[Require], changes: Changes) -> Result<Committed>;
    async fn records(&self, keys: Vec<String>) -> Result<Vec<Option<Record>>>;
    async fn read_log(&self, log: &str, from: i64, limit: i64) -> Result<Vec<Bytes>>;
    async fn log_length(&self, log: &str) -> Result<u64>;
    async fn range(&self, index: &str, range: Range) -> Result<Vec<(String, i64)>>;
    async fn index_len(&self, index: &str) -> Result<u64>;
    async fn counter(&self, name: &str) -> Result<i64>;
    async fn packed_blobs(&self, scope: &str, hashes: Vec<String>) -> Result<Vec<Option<Bytes>>>;
    async fn now(&self) -> Result<i64>;
    async fn health(&self) -> Result<Health>;
}

impl Changes {
    pub fn new(all: Vec<Write>) -> Result<Self> {
        let is_essential = all.iter().any(Write::frees_space);
        let mut changes = Self {
            writes: Vec::with_capacity(all.len()),
            blobs: Vec::new(),
            is_essential,
        };
        for write in all {
            write.check_limits()?;
            if let Write::DeleteBlobs { scope } = &write {
                changes.blobs.retain(|blob| blob.scope != *scope);
            }
            match write {
                Write::PutBlob { scope, blob } => changes.blobs.push(blob.pack(scope)?),
                other => changes.writes.push(other),
            }
        }
        Ok(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.blobs.is_empty()
    }

    /// The bytes of values and blobs, as they will be stored.
    pub fn size(&self) -> u64 {
        let blobs = self.blobs.iter().map(|blob| blob.bytes.len());
        self.writes
            .iter()
            .map(Write::value_bytes)
            .chain(blobs)
            .sum::<usize>() as u64
    }
}

/// Runs work that would stall the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(StoreError::failed)?
}
