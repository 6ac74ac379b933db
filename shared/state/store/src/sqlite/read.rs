//! The queries that read the SQLite file, and the clock that they go by.

use std::time::SystemTime;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Range, Record, StoreError, backend::Result};

pub fn record(db: &Connection, key: &str) -> Result<Option<Record>> {
    let mut select = db.prepare_cached("SELECT value, version FROM records WHERE key = ?")?;
    let row = select
        .query_row([key], |row| Ok((bytes(row)?, row.get::<_, String>(1)?)))
        .optional()?;
    let Some((value, version)) = row else {
        return Ok(None);
    };
    let version = version
        .parse()
        .map_err(|_| StoreError::Corrupt(format!("record {key:?}")))?;
    Ok(Some(Record { version, value }))
}

pub fn members(db: &Connection, index: &str, range: Range) -> Result<Vec<(String, i64)>> {
    let (beyond, order) = if range.reverse {
        ("<", "DESC")
    } else {
        (">", "ASC")
    };
    let (member, score) = range.after.unzip();
    // Narrowing the scores to the cursor lets SQLite seek to it.
    let (min, max) = match score {
        Some(score) if range.reverse => (range.min, range.max.min(score)),
        Some(score) => (range.min.max(score), range.max),
        None => (range.min, range.max),
    };
    let mut select = db.prepare_cached(&format!(
        "SELECT member, score FROM indexes
         WHERE name = ?1 AND score BETWEEN ?2 AND ?3 AND (?4 IS NULL OR (score, member) {beyond} (?4, ?5))
         ORDER BY score {order}, member {order} LIMIT ?6"
    ))?;
    let values = params![index, min, max, score, member, range.limit as i64];
    select
        .query_map(values, |row| Ok((row.get(0)?, row.get(1)?)))?
        .map(|member| Ok(member?))
        .collect()
}

pub fn log_length(db: &Connection, log: &str) -> Result<i64> {
    number(
        db,
        "SELECT position + 1 FROM logs WHERE log = ? ORDER BY position DESC LIMIT 1",
        log,
    )
}

pub fn counter(db: &Connection, name: &str) -> Result<i64> {
    number(db, "SELECT value FROM counters WHERE name = ?", name)
}

pub fn number(db: &Connection, sql: &str, name: &str) -> Result<i64> {
    Ok(db
        .prepare_cached(sql)?
        .query_row([name], |row| row.get(0))
        .optional()?
        .unwrap_or(0))
}

pub fn bytes(row: &Row) -> rusqlite::Result<Bytes> {
    row.get::<_, Vec<u8>>(0).map(Bytes::from)
}

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as i64
}
