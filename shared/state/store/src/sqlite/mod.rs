//! The store in one SQLite file, which several processes may use at once.

mod disk;
mod file;
mod writer;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, mpsc},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row, params};
use tokio::sync::{Semaphore, oneshot};

use self::disk::Disk;
use crate::{
    Committed, Health, Range, Record, Require, StoreError,
    backend::{Backend, Changes, Result, blocking},
};

const READERS: usize = 4;

pub struct Sqlite {
    path: PathBuf,
    patience: Duration,
    writer: mpsc::Sender<writer::Request>,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_slots: Semaphore,
}

impl Sqlite {
    pub async fn open(path: PathBuf, patience: Duration) -> Result<Self> {
        blocking(move || {
            let db = file::prepare(&path, patience)?;
            let (writer, requests) = mpsc::channel();
            let thread = std::thread::Builder::new().name("sqlite-writer".into());
            let disk = Disk::of(&path);
            thread
                .spawn(move || writer::serve(db, &disk, requests))
                .map_err(StoreError::failed)?;
            Ok(Self {
                path,
                patience,
                writer,
                idle_readers: Arc::default(),
                reader_slots: Semaphore::new(READERS),
            })
        })
        .await
    }

    /// Runs `query` on one snapshot of the file.
    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _slot = self
            .reader_slots
            .acquire()
            .await
            .map_err(StoreError::failed)?;
        let idle = self.idle_readers.clone();
        let path = self.path.clone();
        let patience = self.patience;
        blocking(move || {
            let reused = idle.lock().map_err(StoreError::failed)?.pop();
            let mut db = reused.map_or_else(|| file::connect(&path, patience), Ok)?;
            let answer = query(&*db.transaction()?);
            idle.lock().map_err(StoreError::failed)?.push(db);
            answer
        })
        .await
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn commit(&self, requires: &[Require], changes: Changes) -> Result<Committed> {
        let (reply, outcome) = oneshot::channel();
        self.writer
            .send(writer::Request {
                requires: requires.to_vec(),
                changes,
                reply,
            })
            .map_err(StoreError::failed)?;
        outcome.await.map_err(StoreError::failed)?
    }

    async fn records(&self, keys: Vec<String>) -> Result<Vec<Option<Record>>> {
        self.read(move |db| keys.iter().map(|key| record(db, key)).collect())
            .await
    }

    async fn read_log(&self, log: &str, from: i64, limit: i64) -> Result<Vec<Bytes>> {
        let log = log.to_owned();
        self.read(move |db| {
            let sql =
                "SELECT value FROM logs WHERE log = ? AND position >= ? ORDER BY position LIMIT ?";
            db.prepare_cached(sql)?
                .query_map(params![log, from, limit], bytes)?
                .map(|entry| Ok(entry?))
                .collect()
        })
        .await
    }

    async fn log_length(&self, log: &str) -> Result<u64> {
        let log = log.to_owned();
        self.read(move |db| Ok(log_length(db, &log)? as u64)).await
    }

    async fn range(&self, index: &str, range: Range) -> Result<Vec<(String, i64)>> {
        let index = index.to_owned();
        self.read(move |db| members(db, &index, range)).await
    }

    async fn index_len(&self, index: &str) -> Result<u64> {
        let index = index.to_owned();
        self.read(move |db| {
            Ok(number(db, "SELECT count(*) FROM indexes WHERE name = ?", &index)? as u64)
        })
        .await
    }

    async fn counter(&self, name: &str) -> Result<i64> {
        let name = name.to_owned();
        self.read(move |db| counter(db, &name)).await
    }

    async fn packed_blobs(&self, scope: &str, hashes: Vec<String>) -> Result<Vec<Option<Bytes>>> {
        let scope = scope.to_owned();
        self.read(move |db| {
            let mut select =
                db.prepare_cached("SELECT value FROM blobs WHERE scope = ? AND hash = ?")?;
            hashes
                .iter()
                .map(|hash| Ok(select.query_row([&scope, hash], bytes).optional()?))
                .collect()
        })
        .await
    }

    async fn now(&self) -> Result<i64> {
        Ok(now())
    }

    async fn health(&self) -> Result<Health> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let size: i64 = self
            .read(move |db| Ok(db.query_row(sql, [], |row| row.get(0))?))
            .await?;
        Ok(Health {
            reachable: true,
            memory_used: Some(size as u64),
            memory_limit: Some(size as u64 + Disk::of(&self.path).spare()?),
            persistence: Some("synchronous FULL".into()),
            durable: Some(true),
            ..Health::default()
        })
    }
}

fn record(db: &Connection, key: &str) -> Result<Option<Record>> {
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

fn members(db: &Connection, index: &str, range: Range) -> Result<Vec<(String, i64)>> {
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

fn log_length(db: &Connection, log: &str) -> Result<i64> {
    number(
        db,
        "SELECT position + 1 FROM logs WHERE log = ? ORDER BY position DESC LIMIT 1",
        log,
    )
}

fn counter(db: &Connection, name: &str) -> Result<i64> {
    number(db, "SELECT value FROM counters WHERE name = ?", name)
}

fn number(db: &Connection, sql: &str, name: &str) -> Result<i64> {
    Ok(db
        .prepare_cached(sql)?
        .query_row([name], |row| row.get(0))
        .optional()?
        .unwrap_or(0))
}

fn bytes(row: &Row) -> rusqlite::Result<Bytes> {
    row.get::<_, Vec<u8>>(0).map(Bytes::from)
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as i64
}
