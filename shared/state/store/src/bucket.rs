//! Blobs in S3-compatible storage, beside a back end that holds everything else.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, path::Path,
};
use secrecy::ExposeSecret;

use crate::{
    BlobSettings, Committed, Range, Require, Score, StoreError, StoreSettings, Write,
    backend::{Backend, Changes, Result},
    blob::Packed,
};

/// Scopes whose objects are still to be removed. The next deletion finishes what a crash or an
/// outage left.
const TO_REMOVE: &str = "store:doomed-scopes";
const PARALLEL_REQUESTS: usize = 16;
/// Enough for the largest blob at a few megabytes a second.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Bucket {
    pub objects: Arc<dyn ObjectStore>,
    pub namespace: String,
}

impl Bucket {
    pub async fn open(blobs: &BlobSettings, settings: &StoreSettings) -> Result<Self> {
        let unusable = |cause: String| {
            StoreError::Settings(format!(
                "cannot use the bucket {:?}: {cause}; check store.blobs",
                blobs.bucket
            ))
        };
        let objects = builder(blobs, settings)
            .build()
            .map_err(|error| unusable(error.to_string()))?;
        let bucket = Self {
            objects: Arc::new(objects),
            namespace: settings.namespace.clone(),
        };
        match tokio::time::timeout(
            settings.timeout * 2,
            bucket.objects.list(Some(&bucket.folder(""))).try_next(),
        )
        .await
        {
            Ok(Ok(_)) => Ok(bucket),
            Ok(Err(error)) => Err(unusable(error.to_string())),
            Err(_) => Err(StoreError::Unavailable(format!(
                "the bucket {:?} does not answer",
                blobs.bucket
            ))),
        }
    }

    /// Uploads before the commit and removes after it, so that no committed state names a missing
    /// blob.
    pub async fn commit(
        &self,
        backend: &dyn Backend,
        requires: &[Require],
        mut changes: Changes,
    ) -> Result<Committed> {
        let deleted = |write: &Write| {
            if let Write::DeleteBlobs { scope } = write {
                Some(scope.clone())
            } else {
                None
            }
        };
        let to_remove: Vec<_> = changes.writes.iter().filter_map(deleted).collect();
        // A blob for a scope that this same commit empties stays in the back end, out of the
        // removal's reach.
        let uploads: Vec<_> = changes
            .blobs
            .extract_if(.., |blob| !to_remove.contains(&blob.scope))
            .collect();
        if !uploads.is_empty() {
            // A writer that is fenced out must not leave objects behind in a scope that is gone.
            if let refused @ Committed::Refused { .. } =
                backend.commit(requires, Changes::new(Vec::new())?).await?
            {
                return Ok(refused);
            }
            let mut revived: Vec<_> = uploads
                .iter()
                .map(|blob| cancel_removal(blob.scope.clone()))
                .collect();
            revived.dedup();
            changes.writes.extend(revived);
            stream::iter(uploads)
                .map(Ok)
                .try_for_each_concurrent(PARALLEL_REQUESTS, |blob| self.put(blob))
                .await?;
        }
        let schedule_removal = |scope: &String| Write::Index {
            index: TO_REMOVE.into(),
            member: scope.clone(),
            score: Score::At(0),
        };
        changes
            .writes
            .extend(to_remove.iter().map(schedule_removal));
        let committed = backend.commit(requires, changes).await?;
        if committed == Committed::Yes
            && !to_remove.is_empty()
            && let Err(error) = self.finish_removals(backend).await
        {
            tracing::warn!(%error, "deleted blobs stay in the bucket until the next deletion");
        }
        Ok(committed)
    }

    /// Fetches the blobs that the back end did not have. It still has those from before the bucket
    /// was set.
    pub async fn fill_in(
        &self,
        scope: &str,
        hashes: &[String],
        found: Vec<Option<Bytes>>,
    ) -> Result<Vec<Option<Bytes>>> {
        let paths: Vec<_> = hashes
            .iter()
            .map(|hash| self.folder(scope).join(hash.as_str()))
            .collect();
        let fetch = |(path, found): (Path, Option<Bytes>)| async move {
            if found.is_some() {
                Ok(found)
            } else {
                self.get(&path).await
            }
        };
        stream::iter(paths.into_iter().zip(found))
            .map(fetch)
            .buffered(PARALLEL_REQUESTS)
            .try_collect()
            .await
    }

    async fn put(&self, blob: Packed) -> Result<()> {
        self.objects
            .put(&self.folder(&blob.scope).join(blob.hash), blob.bytes.into())
            .await?;
        Ok(())
    }

    async fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        match self.objects.get(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            object => Ok(Some(object?.bytes().await?)),
        }
    }

    async fn finish_removals(&self, backend: &dyn Backend) -> Result<()> {
        for (scope, _) in backend
            .range(
                TO_REMOVE,
                Range {
                    limit: i32::MAX as usize,
                    ..Range::default()
                },
            )
            .await?
        {
            let paths = self
                .objects
                .list(Some(&self.folder(&scope)))
                .map_ok(|object| object.location);
            self.objects
                .delete_stream(paths.boxed())
                .try_collect::<Vec<_>>()
                .await?;
            backend
                .commit(
                    &[],
                    Changes {
                        is_essential: true,
                        ..Changes::new(vec![cancel_removal(scope)])?
                    },
                )
                .await?;
        }
        Ok(())
    }

    /// The scope is escaped into one segment that is never empty, so no folder contains another.
    fn folder(&self, scope: &str) -> Path {
        Path::from_iter([self.namespace.clone(), format!("blobs-{scope}")])
    }
}

fn cancel_removal(scope: String) -> Write {
    Write::Unindex {
        index: TO_REMOVE.into(),
        member: scope,
    }
}

fn builder(blobs: &BlobSettings, settings: &StoreSettings) -> AmazonS3Builder {
    let retry = RetryConfig {
        retry_timeout: settings.retry_for,
        max_retries: 100,
        ..RetryConfig::default()
    };
    let client = ClientOptions::new()
        .with_timeout(REQUEST_TIMEOUT)
        .with_read_timeout(settings.timeout * 6);
    // Plain HTTP is used only when the operator's endpoint asks for it.
    let mut builder = AmazonS3Builder::from_env().with_client_options(client.with_allow_http(true));
    if let Some(endpoint) = &blobs.endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some(region) = &blobs.region {
        builder = builder.with_region(region);
    }
    if let Some(id) = &blobs.access_key_id {
        builder = builder.with_access_key_id(id);
    }
    if let Some(secret) = &blobs.secret_access_key {
        builder = builder.with_secret_access_key(secret.expose_secret());
    }
    builder.with_bucket_name(&blobs.bucket).with_retry(retry)
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        match error {
            NotFound { .. } | PermissionDenied { .. } | Unauthenticated { .. } => Self::Settings(
                format!("the bucket refused a request: {error}; check store.blobs"),
            ),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
