//! Creating and opening the database file.

use std::{fs, os::unix::fs::DirBuilderExt, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode};

use super::disk::{Disk, open_private};
use crate::{StoreError, backend::Result};

const SCHEMA_VERSION: i64 = 1;
/// How `PRAGMA auto_vacuum` reports `FULL`.
const FULL_VACUUM: i64 = 1;

/// Opens the file for writing, creating it if need be.
pub fn prepare(path: &Path, patience: Duration) -> Result<Connection> {
    let unusable = |cause: String| {
        StoreError::Settings(format!(
            "cannot use {} as the store: {cause}; check store.path",
            path.display()
        ))
    };
    let _lock = lock_for_setup(path).map_err(|error| unusable(error.to_string()))?;
    Disk::of(path).give_up_reserve_if_full();
    let opened = connect(path, patience).and_then(|db| Ok((schema_version(&db)?, db)));
    let (version, db) = opened.map_err(|error| unusable(error.to_string()))?;
    if version > SCHEMA_VERSION {
        return Err(StoreError::Settings(format!(
            "{} has schema version {version}, newer than this release's {SCHEMA_VERSION}; upgrade Triyoke",
            path.display()
        )));
    }
    if version == 0 {
        create_schema(&db).map_err(|error| unusable(error.to_string()))?;
    }
    if let Err(error) = vacuum_on_request(&db) {
        tracing::warn!(%error, "deleting from the SQLite file may need as much room as it frees");
    }
    Ok(db)
}

pub fn connect(path: &Path, patience: Duration) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(patience.min(Duration::from_millis(i32::MAX as u64)))?;
    db.set_prepared_statement_cache_capacity(32);
    // macOS needs `fullfsync` to get past the drive's cache.
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608",
    )?;
    Ok(db)
}

/// Lets one process at a time set the file up: SQLite fails instead of waiting when two switch to
/// WAL at once.
fn lock_for_setup(path: &Path) -> std::io::Result<fs::File> {
    if let Some(folder) = path.parent() {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
    }
    let lock = open_private(&path.with_added_extension("lock"))?;
    lock.lock()?;
    // Closing any handle to a database drops this process's locks on it, so an existing one is left
    // alone.
    if !path.exists() {
        open_private(path)?;
    }
    Ok(lock)
}

fn schema_version(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("PRAGMA user_version", [], |row| row.get(0))
}

fn create_schema(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
         BEGIN IMMEDIATE; {} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT",
        include_str!("schema.sql")
    ))
}

/// A file from release 0.1 moves pages into the gaps within each deletion, which takes as much room
/// as it frees.
fn vacuum_on_request(db: &Connection) -> rusqlite::Result<()> {
    if db.query_row("PRAGMA auto_vacuum", [], |row| row.get::<_, i64>(0))? == FULL_VACUUM {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    Ok(())
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseBusy) => {
                Self::Unavailable("another process keeps the SQLite file locked".into())
            }
            Some(ErrorCode::DatabaseCorrupt) => Self::Corrupt("the SQLite file".into()),
            _ => Self::failed(error),
        }
    }
}
