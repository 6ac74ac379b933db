mod conformance;
mod ordering;
mod redis;
mod s3;
mod sqlite;

use bytes::Bytes;
use triyoke_store::{Blob, Committed, Score, Store, Version, Write};

async fn write(store: &Store, writes: impl Into<Vec<Write>>) {
    assert_eq!(store.commit(&[], writes.into()).await, Ok(Committed::Yes));
}

fn put(key: &str, value: impl Into<Bytes>) -> Write {
    Write::Put {
        key: key.into(),
        version: Version::new(),
        value: value.into(),
    }
}

fn append(log: &str, value: impl Into<Bytes>) -> Write {
    Write::Append {
        log: log.into(),
        value: value.into(),
    }
}

fn add(counter: &str, amount: i64) -> Write {
    Write::Add {
        counter: counter.into(),
        amount,
    }
}

fn index(index: &str, member: &str, score: Score) -> Write {
    Write::Index {
        index: index.into(),
        member: member.into(),
        score,
    }
}

fn put_blob(scope: &str, blob: &Blob) -> Write {
    Write::PutBlob {
        scope: scope.into(),
        blob: blob.clone(),
    }
}

fn delete_blobs(scope: &str) -> Write {
    Write::DeleteBlobs {
        scope: scope.into(),
    }
}

/// A blob that does not compress.
fn noise(seed: u64, length: usize) -> Blob {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    Blob::new(bytes)
}

async fn holds(store: &Store, scope: &str, blob: &Blob) -> bool {
    store.blob(scope, blob.hash()).await.unwrap().as_ref() == Some(blob.bytes())
}
