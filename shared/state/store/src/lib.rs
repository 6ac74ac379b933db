//! Records, logs, ordered indexes, counters and blobs, on Redis or SQLite.
//!
//! Invariant: all change goes through [`Store::commit`], which applies all of its writes once or
//! none of them. The store decides nothing; what keys and values mean is its callers' business.
//!
//! Records, logs, indexes, counters and blob scopes are named apart, so one name may be used for
//! each.

mod backend;
mod blob;
mod bucket;
mod commit;
mod error;
mod query;
mod redis;
mod settings;
mod shelf;
mod sqlite;
mod store;

pub use blob::{Blob, MAX_BLOB_BYTES};
pub use commit::{Committed, MAX_NUMBER, MAX_VALUE_BYTES, Require, Score, Version, Write};
pub use error::StoreError;
pub use query::{Health, Range, Record};
pub use settings::{BlobSettings, SentinelSettings, StoreSettings};
pub use shelf::{Pieces, Shelf};
pub use store::Store;
