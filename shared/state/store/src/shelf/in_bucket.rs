//! The shelf's copies in the bucket, by which workers on other machines get them.

use std::{
    fs::File,
    io::{self, Seek},
    time::SystemTime,
};

use futures::TryStreamExt;
use object_store::{ObjectStoreExt, buffered::BufWriter, path::Path};
use tokio::io::AsyncWriteExt;

use super::{Item, Shelf, surplus};
use crate::bucket::Bucket;

/// Each holds 10 MiB of memory.
const PARTS_AT_ONCE: usize = 2;

impl Shelf {
    /// Copies a file from the bucket into the folder, and opens it.
    pub(super) async fn download(&self, key: &str) -> io::Result<Option<File>> {
        let Some(bucket) = &self.bucket else {
            return Ok(None);
        };
        let object = match bucket.objects.get(&folder(bucket).join(key)).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            object => object?,
        };
        let made = SystemTime::from(object.meta.last_modified);
        let (draft, room) = self.draft().await?;
        if made < self.made_since() || object.meta.size > room {
            return Ok(None);
        }
        let mut copy = tokio::fs::File::from_std(draft.reopen()?);
        let mut pieces = object.into_stream();
        while let Some(piece) = pieces.try_next().await? {
            copy.write_all(&piece).await?;
        }
        copy.flush().await?;
        draft.as_file().set_modified(made)?;
        let mut file = draft.persist(self.path(key))?;
        file.rewind()?;
        self.trim().await?;
        Ok(Some(file))
    }

    /// Copies `file` into the bucket, and makes room there.
    pub(super) async fn upload(&self, key: &str, file: File) -> io::Result<()> {
        let Some(bucket) = &self.bucket else {
            return Ok(());
        };
        let mut object = BufWriter::new(bucket.objects.clone(), folder(bucket).join(key))
            .with_max_concurrency(PARTS_AT_ONCE);
        if let Err(error) = tokio::io::copy(&mut tokio::fs::File::from_std(file), &mut object).await
        {
            object.abort().await?;
            return Err(error);
        }
        object.shutdown().await?;
        self.trim_bucket().await
    }

    /// Removes from the bucket what has expired or does not fit.
    pub async fn trim_bucket(&self) -> io::Result<()> {
        let Some(bucket) = &self.bucket else {
            return Ok(());
        };
        let listing = bucket.objects.list(Some(&folder(bucket)));
        let items = listing.map_ok(|object| Item {
            name: object.location,
            bytes: object.size,
            made: object.last_modified.into(),
            used: object.last_modified.into(),
        });
        for path in surplus(items.try_collect().await?, self.limit, self.made_since()) {
            bucket.objects.delete(&path).await?;
        }
        Ok(())
    }
}

fn folder(bucket: &Bucket) -> Path {
    Path::from_iter([bucket.namespace.as_str(), "shelf"])
}
