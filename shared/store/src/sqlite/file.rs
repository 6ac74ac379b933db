//! Creating and opening the database file.

use std::{
    fs,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use rusqlite::{Connection, ErrorCode};

use crate::{StoreError, backend::Result};

const SCHEMA_VERSION: i64 = 1;

/// Opens the file for writing, creating it if need be.
pub fn prepare(path: &Path, patience: Duration) -> Result<Connection> {
    let unusable = |cause: String| {
        StoreError::Settings(format!("cannot use {} as the store: {cause}; check store.path", path.display()))
    };
    let _turn = take_turn(path).map_err(|error| unusable(error.to_string()))?;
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
    Ok(db)
}

pub fn connect(path: &Path, patience: Duration) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(patience.min(Duration::from_millis(i32::MAX as u64)))?;
    db.set_prepared_statement_cache_capacity(32);
    // macOS needs `fullfsync` to get past the drive's cache.
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608")?;
    Ok(db)
}

/// Lets one process at a time set the file up: SQLite fails instead of waiting when two switch to WAL at once.
fn take_turn(path: &Path) -> std::io::Result<fs::File> {
    if let Some(folder) = path.parent() {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let private = |path: &Path| fs::OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    let turn = private(&path.with_added_extension("lock"))?;
    turn.lock()?;
    // Closing any handle to a database drops this process's locks on it, so an existing one is left alone.
    if !path.exists() {
        private(path)?;
    }
    Ok(turn)
}

fn schema_version(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("PRAGMA user_version", [], |row| row.get(0))
}

fn create_schema(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(&format!(
        "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
         BEGIN IMMEDIATE; {} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT",
        include_str!("schema.sql")
    ))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseBusy) => Self::Unavailable("another process keeps the SQLite file locked".into()),
            Some(ErrorCode::DatabaseCorrupt) => Self::Corrupt("the SQLite file".into()),
            _ => Self::failed(error),
        }
    }
}
