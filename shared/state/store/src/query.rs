//! What reads take and return.

use bytes::Bytes;
use serde::Serialize;

use crate::Version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub version: Version,
    pub value: Bytes,
}

/// A slice of an index, which is ordered by score and then by the member's bytes. The default is
/// all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// The lowest score, inclusive.
    pub min: i64,
    /// The highest score, inclusive.
    pub max: i64,
    /// The last `(member, score)` of the previous page. It need not be in the index any more.
    pub after: Option<(String, i64)>,
    /// Highest first.
    pub reverse: bool,
    pub limit: usize,
}

/// How the store is doing. What a back end does not have, or does not reveal, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Health {
    pub reachable: bool,
    /// Why the store is not reachable.
    pub problem: Option<String>,
    pub eviction_policy: Option<String>,
    /// Bytes of Redis memory, or of the SQLite file.
    pub memory_used: Option<u64>,
    /// Redis's `maxmemory`, or the size to which its disk lets the SQLite file grow.
    pub memory_limit: Option<u64>,
    /// How writes reach the disk, in the server's own terms.
    pub persistence: Option<String>,
    /// Whether every write is on disk before it is acknowledged.
    pub durable: Option<bool>,
}

impl Default for Range {
    fn default() -> Self {
        Self {
            min: i64::MIN,
            max: i64::MAX,
            after: None,
            reverse: false,
            limit: usize::MAX,
        }
    }
}

impl Health {
    /// Whether nine tenths of the memory limit are in use.
    pub fn is_nearly_full(&self) -> bool {
        self.room() == 0
    }

    /// The bytes that can be added before the store is nearly full. With no known limit, that is
    /// any number.
    pub fn room(&self) -> u64 {
        self.memory_used
            .zip(self.memory_limit)
            .map_or(u64::MAX, |(used, limit)| {
                (limit / 10 * 9).saturating_sub(used)
            })
    }
}
