//! What a commit may require and write.

use std::{fmt, num::ParseIntError, str::FromStr, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Blob, MAX_BLOB_BYTES, StoreError};

/// The most bytes in one record or log entry. Anything larger belongs in a blob.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The largest magnitude of a score or counter: Redis computes with doubles, which are exact up to
/// here.
pub const MAX_NUMBER: i64 = (1 << 53) - 1;

/// Names one state of a record. It is random, so it also serves as a fencing token that no failover
/// can repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Version(u128);

/// A condition that is checked atomically with a commit's writes, before any of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Require {
    /// The record exists with this version.
    Version { key: String, version: Version },
    /// The record does not exist.
    Absent { key: String },
    /// The member is in the index, with a score no later than the store's clock.
    Due { index: String, member: String },
    /// The counter, zero if absent, is at most `limit`.
    AtMost { counter: String, limit: i64 },
    /// The log has exactly this many entries.
    LogLength { log: String, length: u64 },
}

/// One change. A commit applies its writes in order, and removing what is absent is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put {
        key: String,
        version: Version,
        value: Bytes,
    },
    Delete {
        key: String,
    },
    Append {
        log: String,
        value: Bytes,
    },
    DeleteLog {
        log: String,
    },
    Index {
        index: String,
        member: String,
        score: Score,
    },
    IndexIfAbsent {
        index: String,
        member: String,
        score: Score,
    },
    Unindex {
        index: String,
        member: String,
    },
    Add {
        counter: String,
        amount: i64,
    },
    DeleteCounter {
        counter: String,
    },
    PutBlob {
        scope: String,
        blob: Blob,
    },
    DeleteBlobs {
        scope: String,
    },
}

/// A member's place in an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Score {
    At(i64),
    /// This long after the store's clock, in milliseconds since the Unix epoch.
    After(Duration),
}

/// The outcome of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    Yes,
    /// Nothing was written, because the requirement at `index` was the first that did not hold.
    Refused {
        index: usize,
    },
}

impl Version {
    /// A version that nobody has used.
    #[expect(
        clippy::new_without_default,
        reason = "a default that differs each time would mislead"
    )]
    pub fn new() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Version {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for Version {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Score {
    /// A delay in milliseconds. A delay too long to represent means "never", so it is capped
    /// instead of refused.
    pub(crate) fn delay_millis(delay: Duration) -> i64 {
        delay.as_millis().min(MAX_NUMBER as u128 / 2) as i64
    }
}

impl Write {
    pub(crate) fn check_limits(&self) -> Result<(), StoreError> {
        let fits = |name: &str, size, limit| {
            if size > limit {
                Err(StoreError::TooLarge {
                    name: name.into(),
                    size,
                    limit,
                })
            } else {
                Ok(())
            }
        };
        match self {
            Self::Put {
                key: name, value, ..
            }
            | Self::Append { log: name, value } => fits(name, value.len(), MAX_VALUE_BYTES),
            Self::PutBlob { scope, blob } => fits(scope, blob.bytes().len(), MAX_BLOB_BYTES),
            Self::Index {
                index: name,
                score: Score::At(number),
                ..
            }
            | Self::IndexIfAbsent {
                index: name,
                score: Score::At(number),
                ..
            }
            | Self::Add {
                counter: name,
                amount: number,
            } => check_number(name, *number),
            _ => Ok(()),
        }
    }

    /// The size of a record or log entry that this writes.
    pub(crate) fn value_bytes(&self) -> usize {
        match self {
            Self::Put { value, .. } | Self::Append { value, .. } => value.len(),
            _ => 0,
        }
    }

    /// Whether this write gives space back, which a full store must still allow.
    pub(crate) fn frees_space(&self) -> bool {
        matches!(
            self,
            Self::Delete { .. } | Self::DeleteLog { .. } | Self::DeleteBlobs { .. }
        )
    }
}

pub(crate) fn check_number(name: &str, number: i64) -> Result<(), StoreError> {
    if (-MAX_NUMBER..=MAX_NUMBER).contains(&number) {
        Ok(())
    } else {
        Err(StoreError::OutOfRange(name.into()))
    }
}
