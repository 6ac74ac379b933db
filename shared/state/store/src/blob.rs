//! Content-addressed bytes, and their form at rest.

use std::{fmt, io::Read};

use bytes::Bytes;

use crate::StoreError;

/// The most bytes in one blob. SQLite holds at most a billion in a row.
pub const MAX_BLOB_BYTES: usize = 900 << 20;

const COMPRESSION_LEVEL: i32 = 1;

/// Bytes named by their hash. They are compressed at rest and verified when read.
#[derive(Clone, PartialEq, Eq)]
pub struct Blob {
    hash: String,
    bytes: Bytes,
}

/// A blob as a back end keeps it.
#[derive(Clone)]
pub(crate) struct Packed {
    pub scope: String,
    pub hash: String,
    pub bytes: Bytes,
}

impl Blob {
    /// Hashes `bytes` on the calling thread.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self {
            hash: blake3::hash(&bytes).to_string(),
            bytes,
        }
    }

    /// The BLAKE3 hash, in lowercase hex.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn pack(self, scope: String) -> Result<Packed, StoreError> {
        let bytes =
            zstd::bulk::compress(&self.bytes, COMPRESSION_LEVEL).map_err(StoreError::failed)?;
        Ok(Packed {
            scope,
            hash: self.hash,
            bytes: bytes.into(),
        })
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({}, {} bytes)", self.hash, self.bytes.len())
    }
}

pub(crate) fn unpack(hash: &str, packed: &[u8]) -> Result<Bytes, StoreError> {
    let mut bytes = Vec::new();
    let read = zstd::Decoder::with_buffer(packed)
        .and_then(|it| it.take(MAX_BLOB_BYTES as u64).read_to_end(&mut bytes));
    if read.is_ok() && blake3::hash(&bytes).to_hex().as_str() == hash {
        Ok(bytes.into())
    } else {
        Err(StoreError::Corrupt(format!("blob {hash}")))
    }
}
