//! The store in one SQLite file, which several processes may use at once.

mod disk;
mod file;
mod read;
mod writer;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::{Semaphore, oneshot};

use self::{
    disk::Disk,
    read::{bytes, counter, log_length, members, now, number, record},
};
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
