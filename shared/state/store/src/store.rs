//! The handle through which everything is read and committed.

use std::{fmt, path::Path, sync::Arc};

use bytes::Bytes;

use crate::{
    Committed, Health, MAX_NUMBER, Range, Record, Require, StoreError, StoreSettings, Write,
    backend::{Backend, Changes, Result, blocking},
    blob::unpack,
    bucket::Bucket,
    redis::Redis,
    sqlite::Sqlite,
};

/// Compressing less than this is quicker than handing it to another thread.
const INLINE_COMPRESSION_BYTES: usize = 64 << 10;

/// A handle to the store. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    pub(crate) bucket: Option<Bucket>,
}

impl Store {
    /// Connects, and refuses a store that is unsafe to use. An unreachable one is reported at once.
    pub async fn open(settings: &StoreSettings) -> Result<Self> {
        settings.check()?;
        let backend: Arc<dyn Backend> = match (&settings.redis_url, &settings.path) {
            (Some(url), _) => Arc::new(Redis::open(url, settings).await?),
            (None, Some(path)) => Arc::new(Sqlite::open(path.clone(), settings.retry_for).await?),
            _ => {
                return Err(StoreError::Settings(
                    "no store is set; set store.redis_url or store.path".into(),
                ));
            }
        };
        let bucket = match &settings.blobs {
            Some(blobs) => Some(Bucket::open(blobs, settings).await?),
            None => None,
        };
        Ok(Self { backend, bucket })
    }

    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(&StoreSettings {
            path: Some(path.as_ref().into()),
            ..Default::default()
        })
        .await
    }

    pub async fn redis(url: &str, namespace: &str) -> Result<Self> {
        let settings = StoreSettings {
            redis_url: Some(url.into()),
            namespace: namespace.into(),
            ..Default::default()
        };
        Self::open(&settings).await
    }

    /// Applies all of `writes` if all of `requires` hold, and otherwise nothing.
    ///
    /// The writes are applied once, however often the connection drops. Only after
    /// [`StoreError::Unavailable`], or when the future is dropped, is the outcome unknown.
    pub async fn commit(&self, requires: &[Require], writes: Vec<Write>) -> Result<Committed> {
        self.apply(requires, prepare(writes).await?).await
    }

    /// A commit that a full store takes too, as it takes any that deletes. It is for small writes
    /// that cannot pile up, such as the reason why work waits.
    pub async fn commit_even_if_full(
        &self,
        requires: &[Require],
        writes: Vec<Write>,
    ) -> Result<Committed> {
        self.apply(
            requires,
            Changes {
                is_essential: true,
                ..prepare(writes).await?
            },
        )
        .await
    }

    /// Whether blobs go to a bucket, where they take none of the store's own room.
    pub fn has_bucket(&self) -> bool {
        self.bucket.is_some()
    }

    /// The bytes that `writes` add to the store itself, before compression.
    pub fn size_of(&self, writes: &[Write]) -> u64 {
        let blobs = if self.has_bucket() {
            0
        } else {
            blob_bytes(writes)
        };
        (writes.iter().map(Write::value_bytes).sum::<usize>() + blobs) as u64
    }

    async fn apply(&self, requires: &[Require], changes: Changes) -> Result<Committed> {
        match &self.bucket {
            Some(bucket) => bucket.commit(&*self.backend, requires, changes).await,
            None => self.backend.commit(requires, changes).await,
        }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Record>> {
        Ok(self.get_many(&[key]).await?.pop().flatten())
    }

    /// The records as they all were at one moment, in the order of `keys`.
    pub async fn get_many(&self, keys: &[impl AsRef<str>]) -> Result<Vec<Option<Record>>> {
        if keys.is_empty() {
            Ok(Vec::new())
        } else {
            self.backend.records(owned(keys)).await
        }
    }

    /// Up to `limit` entries, starting at position `from`. The first position is 0.
    pub async fn read_log(&self, log: &str, from: u64, limit: usize) -> Result<Vec<Bytes>> {
        let capped = |number: u64| number.min(MAX_NUMBER as u64) as i64;
        self.backend
            .read_log(log, capped(from), capped(limit as u64))
            .await
    }

    pub async fn log_length(&self, log: &str) -> Result<u64> {
        self.backend.log_length(log).await
    }

    /// Members with their scores.
    pub async fn range(&self, index: &str, range: Range) -> Result<Vec<(String, i64)>> {
        self.backend
            .range(
                index,
                Range {
                    limit: range.limit.min(i32::MAX as usize),
                    ..range
                },
            )
            .await
    }

    /// Members whose score is no later than the store's clock, earliest first.
    pub async fn due(&self, index: &str, limit: usize) -> Result<Vec<(String, i64)>> {
        self.range(
            index,
            Range {
                max: self.now().await?,
                limit,
                ..Range::default()
            },
        )
        .await
    }

    pub async fn index_len(&self, index: &str) -> Result<u64> {
        self.backend.index_len(index).await
    }

    /// Zero if the counter is absent.
    pub async fn counter(&self, name: &str) -> Result<i64> {
        self.backend.counter(name).await
    }

    pub async fn blob(&self, scope: &str, hash: &str) -> Result<Option<Bytes>> {
        Ok(self.blobs(scope, &[hash]).await?.pop().flatten())
    }

    /// The blobs' bytes, in the order of `hashes`, each verified against its hash.
    pub async fn blobs(
        &self,
        scope: &str,
        hashes: &[impl AsRef<str>],
    ) -> Result<Vec<Option<Bytes>>> {
        let hashes = owned(hashes);
        let mut packed = self.backend.packed_blobs(scope, hashes.clone()).await?;
        if let Some(bucket) = &self.bucket {
            packed = bucket.fill_in(scope, &hashes, packed).await?;
        }
        let verified = |(hash, packed): (String, Option<Bytes>)| {
            packed.map(|it| unpack(&hash, &it)).transpose()
        };
        blocking(move || hashes.into_iter().zip(packed).map(verified).collect()).await
    }

    /// The store's clock, in milliseconds since the Unix epoch.
    pub async fn now(&self) -> Result<i64> {
        self.backend.now().await
    }

    /// Asks once, without waiting through an outage.
    pub async fn health(&self) -> Health {
        let unreachable = |error: StoreError| Health {
            problem: Some(error.to_string()),
            ..Health::default()
        };
        self.backend.health().await.unwrap_or_else(unreachable)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}

async fn prepare(writes: Vec<Write>) -> Result<Changes> {
    if blob_bytes(&writes) > INLINE_COMPRESSION_BYTES {
        blocking(|| Changes::new(writes)).await
    } else {
        Changes::new(writes)
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

fn blob_bytes(writes: &[Write]) -> usize {
    writes
        .iter()
        .map(|write| {
            if let Write::PutBlob { blob, .. } = write {
                blob.bytes().len()
            } else {
                0
            }
        })
        .sum()
}
