//! The one thread that writes. Commits that arrive together share a transaction, and so one sync of
//! the disk.

use std::sync::mpsc;

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};
use tokio::sync::oneshot;

use super::{
    disk::Disk,
    read::{counter, log_length, now},
};
use crate::{
    Committed, Require, Score, StoreError, Write,
    backend::{Changes, Result},
    commit::check_number,
};

const MAX_GROUP: usize = 256;
/// Each page that a vacuum moves passes through the write-ahead log, so few are moved at once.
const VACUUM_STEP: &str = "PRAGMA incremental_vacuum(512)";

pub struct Request {
    pub requires: Vec<Require>,
    pub changes: Changes,
    pub reply: oneshot::Sender<Result<Committed>>,
}

/// Serves until the last handle to the store is dropped.
pub fn serve(mut db: Connection, disk: &Disk, requests: mpsc::Receiver<Request>) {
    while let Ok(first) = requests.recv() {
        let group: Vec<_> = [first]
            .into_iter()
            .chain(requests.try_iter())
            .take(MAX_GROUP)
            .collect();
        let outcomes = match commit_within(&mut db, disk, &group) {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) if group.len() == 1 || matches!(error, StoreError::Unavailable(_)) => {
                vec![Err(error); group.len()]
            }
            // One commit's fault must not fail the others.
            Err(_) => commit_separately(&mut db, disk, &group),
        };
        // Every step deletes a record, which is not worth a checkpoint's two syncs while the disk
        // has room.
        let is_worth_shrinking = |write: &Write| match write {
            Write::DeleteBlobs { .. } => true,
            _ => write.frees_space() && disk.spare() == Ok(0),
        };
        if group
            .iter()
            .flat_map(|request| &request.changes.writes)
            .any(is_worth_shrinking)
            && let Err(error) = shrink(&db)
        {
            tracing::warn!(%error, "the SQLite file keeps its size until the next deletion");
        }
        for (request, outcome) in group.into_iter().zip(outcomes) {
            request.reply.send(outcome).ok();
        }
    }
}

fn commit_separately(
    db: &mut Connection,
    disk: &Disk,
    group: &[Request],
) -> Vec<Result<Committed>> {
    let mut outcomes = Vec::new();
    for alone in group.chunks(1) {
        outcomes.push(commit_within(db, disk, alone).map(|committed| committed[0]));
    }
    outcomes
}

/// Commits a group if the disk has room for it. Only a group that is all essential may use the room
/// that the disk keeps back.
fn commit_within(db: &mut Connection, disk: &Disk, group: &[Request]) -> Result<Vec<Committed>> {
    let changes = || group.iter().map(|request| &request.changes);
    if changes().any(|changes| !changes.is_essential && !changes.is_empty()) {
        disk.admit(changes().map(Changes::size).sum())?;
        return commit_group(db, group);
    }
    disk.give_up_reserve_if_full();
    let outcomes = commit_group(db, group);
    let has_more_room = outcomes == Err(StoreError::Full) && disk.give_up_reserve();
    if has_more_room {
        commit_group(db, group)
    } else {
        outcomes
    }
}

fn commit_group(db: &mut Connection, group: &[Request]) -> Result<Vec<Committed>> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let outcomes = group
        .iter()
        .map(|request| commit(&transaction, request))
        .collect::<Result<_>>()?;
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
        run(
            db,
            "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)",
            params![blob.scope, blob.hash, &blob.bytes[..]],
        )?;
    }
    Ok(Committed::Yes)
}

fn holds(db: &Connection, require: &Require, now: i64) -> Result<bool> {
    let version_of = |key: &str| {
        let mut select = db.prepare_cached("SELECT version FROM records WHERE key = ?")?;
        select
            .query_row([key], |row| row.get::<_, String>(0))
            .optional()
    };
    Ok(match require {
        Require::Version { key, version } => version_of(key)? == Some(version.to_string()),
        Require::Absent { key } => version_of(key)?.is_none(),
        Require::Due { index, member } => db
            .prepare_cached("SELECT 1 FROM indexes WHERE name = ? AND member = ? AND score <= ?")?
            .exists(params![index, member, now])?,
        Require::AtMost {
            counter: name,
            limit,
        } => counter(db, name)? <= *limit,
        Require::LogLength { log, length } => log_length(db, log)? as u64 == *length,
    })
}

fn apply(db: &Connection, write: &Write, now: i64) -> Result<()> {
    match write {
        Write::Put {
            key,
            version,
            value,
        } => run(
            db,
            "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET version = ?2, value = ?3",
            params![key, version.to_string(), &value[..]],
        ),
        Write::Delete { key } => run(db, "DELETE FROM records WHERE key = ?", [key]),
        Write::Append { log, value } => run(
            db,
            "INSERT INTO logs VALUES (?, ?, ?)",
            params![log, log_length(db, log)?, &value[..]],
        ),
        Write::DeleteLog { log } => run(db, "DELETE FROM logs WHERE log = ?", [log]),
        Write::Index {
            index,
            member,
            score,
        } => run(
            db,
            "REPLACE INTO indexes VALUES (?, ?, ?)",
            params![index, member, resolve(*score, now)],
        ),
        Write::IndexIfAbsent {
            index,
            member,
            score,
        } => run(
            db,
            "INSERT OR IGNORE INTO indexes VALUES (?, ?, ?)",
            params![index, member, resolve(*score, now)],
        ),
        Write::Unindex { index, member } => run(
            db,
            "DELETE FROM indexes WHERE name = ? AND member = ?",
            [index, member],
        ),
        Write::Add {
            counter: name,
            amount,
        } => {
            let sum = counter(db, name)? + amount;
            check_number(name, sum)?;
            run(
                db,
                "REPLACE INTO counters VALUES (?, ?)",
                params![name, sum],
            )
        }
        Write::DeleteCounter { counter } => {
            run(db, "DELETE FROM counters WHERE name = ?", [counter])
        }
        Write::DeleteBlobs { scope } => run(db, "DELETE FROM blobs WHERE scope = ?", [scope]),
        Write::PutBlob { .. } => unreachable!("blobs are set apart from other writes"),
    }
}

fn resolve(score: Score, now: i64) -> i64 {
    match score {
        Score::At(score) => score,
        Score::After(delay) => now + Score::delay_millis(delay),
    }
}

fn run(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

/// Gives freed pages back to the disk. They leave the file only once the write-ahead log is folded
/// into it.
fn shrink(db: &Connection) -> rusqlite::Result<()> {
    loop {
        // A checkpoint fails while the file is larger than its disk allows, which the next step may
        // mend.
        let folded = db.execute_batch("PRAGMA wal_checkpoint(RESTART)");
        // The pragma frees one page for each row that is read.
        let freed = db
            .prepare(VACUUM_STEP)?
            .query_map([], |_| Ok(()))?
            .collect::<rusqlite::Result<Vec<()>>>()?;
        if freed.is_empty() {
            return folded.and_then(|()| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
        }
    }
}
