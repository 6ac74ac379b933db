//! The one thread that writes. Commits that arrive together share a transaction, and so one sync of the disk.

use std::sync::mpsc;

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};
use tokio::sync::oneshot;

use super::{counter, log_length, now};
use crate::{
    Committed, Require, Score, Write,
    backend::{Changes, Result},
    commit::check_number,
};

const MAX_GROUP: usize = 256;

pub struct Request {
    pub requires: Vec<Require>,
    pub changes: Changes,
    pub reply: oneshot::Sender<Result<Committed>>,
}

/// Serves until the last handle to the store is dropped.
pub fn serve(mut db: Connection, requests: mpsc::Receiver<Request>) {
    while let Ok(first) = requests.recv() {
        let group: Vec<_> = [first].into_iter().chain(requests.try_iter()).take(MAX_GROUP).collect();
        let outcomes = match commit_group(&mut db, &group) {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) if group.len() == 1 || matches!(error, crate::StoreError::Unavailable(_)) => {
                vec![Err(error); group.len()]
            }
            // One commit's fault must not fail the others.
            Err(_) => group.chunks(1).map(|alone| Ok(commit_group(&mut db, alone)?[0])).collect(),
        };
        // Every step deletes a record, which is not worth a checkpoint's two syncs.
        let mut writes = group.iter().flat_map(|request| &request.changes.writes);
        if writes.any(|write| matches!(write, Write::DeleteBlobs { .. })) {
            shrink(&db);
        }
        for (request, outcome) in group.into_iter().zip(outcomes) {
            request.reply.send(outcome).ok();
        }
    }
}

fn commit_group(db: &mut Connection, group: &[Request]) -> Result<Vec<Committed>> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let outcomes = group.iter().map(|request| commit(&transaction, request)).collect::<Result<_>>()?;
    transaction.commit()?;
    Ok(outcomes)
}

fn commit(db: &Connection, request: &Request) -> Result<Committed> {
    let now = now();
    for (index, require) in request.requires.iter().enumerate() {
        if !holds(db, require, now)? {
            return Ok(Committed::Refused { index });
        }
    }
    for write in &request.changes.writes {
        apply(db, write, now)?;
    }
    for blob in &request.changes.blobs {
        run(db, "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", params![blob.scope, blob.hash, &blob.bytes[..]])?;
    }
    Ok(Committed::Yes)
}

fn holds(db: &Connection, require: &Require, now: i64) -> Result<bool> {
    let version_of = |key: &str| {
        let mut select = db.prepare_cached("SELECT version FROM records WHERE key = ?")?;
        select.query_row([key], |row| row.get::<_, String>(0)).optional()
    };
    Ok(match require {
        Require::Version { key, version } => version_of(key)? == Some(version.to_string()),
        Require::Absent { key } => version_of(key)?.is_none(),
        Require::Due { index, member } => db
            .prepare_cached("SELECT 1 FROM indexes WHERE name = ? AND member = ? AND score <= ?")?
            .exists(params![index, member, now])?,
        Require::AtMost { counter: name, limit } => counter(db, name)? <= *limit,
        Require::LogLength { log, length } => log_length(db, log)? as u64 == *length,
    })
}

fn apply(db: &Connection, write: &Write, now: i64) -> Result<()> {
    match write {
        Write::Put { key, version, value } => run(
            db,
            "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET version = ?2, value = ?3",
            params![key, version.to_string(), &value[..]],
        ),
        Write::Delete { key } => run(db, "DELETE FROM records WHERE key = ?", [key]),
        Write::Append { log, value } => {
            run(db, "INSERT INTO logs VALUES (?, ?, ?)", params![log, log_length(db, log)?, &value[..]])
        }
        Write::DeleteLog { log } => run(db, "DELETE FROM logs WHERE log = ?", [log]),
        Write::Index { index, member, score } => {
            let score = match *score {
                Score::At(score) => score,
                Score::After(delay) => now + Score::delay_millis(delay),
            };
            run(db, "REPLACE INTO indexes VALUES (?, ?, ?)", params![index, member, score])
        }
        Write::Unindex { index, member } => {
            run(db, "DELETE FROM indexes WHERE name = ? AND member = ?", [index, member])
        }
        Write::Add { counter: name, amount } => {
            let sum = counter(db, name)? + amount;
            check_number(name, sum)?;
            run(db, "REPLACE INTO counters VALUES (?, ?)", params![name, sum])
        }
        Write::DeleteCounter { counter } => run(db, "DELETE FROM counters WHERE name = ?", [counter]),
        Write::DeleteBlobs { scope } => run(db, "DELETE FROM blobs WHERE scope = ?", [scope]),
        Write::PutBlob { .. } => unreachable!("blobs are set apart from other writes"),
    }
}

fn run(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

/// Freed pages leave the file only once the write-ahead log is folded into it.
fn shrink(db: &Connection) {
    if let Err(error) = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)") {
        tracing::warn!(%error, "the SQLite file keeps its size until the next checkpoint");
    }
}
