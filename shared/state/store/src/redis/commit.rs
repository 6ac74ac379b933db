//! Turns a commit into one call of `commit.lua`, with large blobs sent ahead in parts.

use std::{
    sync::{LazyLock, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use redis::Script;

use super::{Redis, keys::Keys};
use crate::{
    Committed, Require, Score, Version, Write,
    backend::{Changes, Result},
    blob::Packed,
};

/// About the most blob bytes in one command, so that other commands never wait long behind it.
const PART_BYTES: usize = 1 << 20;
const STAGED_TTL: Duration = Duration::from_secs(3600);
const MARKERS_CLEARED_AT_ONCE: usize = 64;

static COMMIT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("commit.lua")));
static STAGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("stage.lua")));

/// A requirement or write, as the script reads it.
struct Operation {
    kind: &'static str,
    key: String,
    operands: [Bytes; 3],
}

struct Part {
    key: String,
    number: usize,
    bytes: Bytes,
}

impl Redis {
    pub(super) async fn stage_and_commit(
        &self,
        requires: &[Require],
        changes: Changes,
    ) -> Result<Committed> {
        let id = Version::new().to_string();
        let is_essential = changes.is_essential;
        let mut writes: Vec<_> = changes
            .writes
            .into_iter()
            .map(|it| write(&self.keys, it))
            .collect();
        let parts = place_blobs(&self.keys, &id, changes.blobs, &mut writes);
        let outcome = match self.stage(&parts).await {
            Ok(()) => self.send(&id, requires, &writes, is_essential).await,
            Err(error) => Err(error),
        };
        if !parts.is_empty() && outcome != Ok(Committed::Yes) {
            self.unstage(&parts).await;
        }
        outcome
    }

    async fn send(
        &self,
        id: &str,
        requires: &[Require],
        writes: &[Operation],
        is_essential: bool,
    ) -> Result<Committed> {
        let requires: Vec<_> = requires.iter().map(|it| require(&self.keys, it)).collect();
        let marker = self.keys.marker(id);
        let spent = self.take_spent_markers();
        let mut attempts = 0;
        let sending = self.link.retry(|mut connection| {
            let mut call = COMMIT.key(&marker);
            call.key(&spent)
                .arg(self.marker_ttl.as_millis() as u64)
                .arg(attempts > 0);
            call.arg(is_essential).arg(requires.len());
            for Operation {
                kind,
                key,
                operands: [a, b, c],
            } in requires.iter().chain(writes)
            {
                call.arg(kind).arg(key).arg(&a[..]).arg(&b[..]).arg(&c[..]);
            }
            attempts += 1;
            async move { call.invoke_async::<usize>(&mut connection).await }
        });
        let refused_at = sending.await?.checked_sub(1);

        let mut still_stored = self
            .spent_markers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if refused_at.is_some() || writes.is_empty() {
            still_stored.extend(spent);
        } else if attempts == 1 {
            // The only copy has been answered, so nothing will look for this marker.
            still_stored.push(marker);
        }
        Ok(refused_at.map_or(Committed::Yes, |index| Committed::Refused { index }))
    }

    fn take_spent_markers(&self) -> Vec<String> {
        let mut spent = self
            .spent_markers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let kept = spent.len().saturating_sub(MARKERS_CLEARED_AT_ONCE);
        spent.split_off(kept)
    }

    async fn stage(&self, parts: &[Part]) -> Result<()> {
        let mut parts = parts.iter().peekable();
        while parts.peek().is_some() {
            let mut call = STAGE.arg(STAGED_TTL.as_millis() as u64);
            let mut size = 0;
            while let Some(part) = parts.next_if(|_| size < PART_BYTES) {
                call.key(&part.key).arg(part.number).arg(&part.bytes[..]);
                size += part.bytes.len();
            }
            let call = &call;
            self.link
                .retry(
                    |mut connection| async move { call.invoke_async::<()>(&mut connection).await },
                )
                .await?;
        }
        Ok(())
    }

    /// Frees the memory now. If that fails, the parts still expire.
    async fn unstage(&self, parts: &[Part]) {
        let keys: Vec<_> = parts.iter().map(|part| &part.key).collect();
        let unlink = &redis::cmd("UNLINK").arg(keys).take();
        self.link
            .probe(|mut connection| async move { unlink.exec_async(&mut connection).await })
            .await
            .ok();
    }
}

impl Operation {
    fn new<const N: usize>(kind: &'static str, key: String, given: [Bytes; N]) -> Self {
        let mut given = given.into_iter();
        Self {
            kind,
            key,
            operands: std::array::from_fn(|_| given.next().unwrap_or_default()),
        }
    }
}

/// Adds a write for each blob, and returns the parts of those that do not fit in the commit itself.
fn place_blobs(
    keys: &Keys,
    id: &str,
    blobs: Vec<Packed>,
    writes: &mut Vec<Operation>,
) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut room = PART_BYTES;
    for Packed { scope, hash, bytes } in blobs {
        if let Some(left) = room.checked_sub(bytes.len()) {
            room = left;
            writes.push(Operation::new(
                "blob",
                keys.scope(&scope),
                [hash.into(), bytes],
            ));
            continue;
        }
        let key = keys.staged(id, writes.len());
        let count = bytes.len().div_ceil(PART_BYTES);
        let part = |(number, chunk)| Part {
            key: key.clone(),
            number,
            bytes: bytes.slice_ref(chunk),
        };
        parts.extend(bytes.chunks(PART_BYTES).enumerate().map(part));
        writes.push(Operation::new(
            "staged-blob",
            keys.scope(&scope),
            [hash.into(), key.into(), text(count)],
        ));
    }
    parts
}

fn require(keys: &Keys, require: &Require) -> Operation {
    match require {
        Require::Version { key, version } => {
            Operation::new("version", keys.record(key), [text(version)])
        }
        Require::Absent { key } => Operation::new("absent", keys.record(key), []),
        Require::Due { index, member } => Operation::new("due", keys.index(index), [text(member)]),
        Require::AtMost { counter, limit } => {
            Operation::new("at-most", keys.counter(counter), [text(limit)])
        }
        Require::LogLength { log, length } => {
            Operation::new("length", keys.log(log), [text(length)])
        }
    }
}

fn write(keys: &Keys, write: Write) -> Operation {
    match write {
        Write::Put {
            key,
            version,
            value,
        } => Operation::new("put", keys.record(&key), [text(version), value]),
        Write::Delete { key } => Operation::new("delete", keys.record(&key), []),
        Write::Append { log, value } => Operation::new("append", keys.log(&log), [value]),
        Write::DeleteLog { log } => Operation::new("delete", keys.log(&log), []),
        Write::Index {
            index,
            member,
            score,
        } => Operation::new("index", keys.index(&index), scored(member, score)),
        Write::IndexIfAbsent {
            index,
            member,
            score,
        } => Operation::new("index-if-absent", keys.index(&index), scored(member, score)),
        Write::Unindex { index, member } => {
            Operation::new("unindex", keys.index(&index), [member.into()])
        }
        Write::Add { counter, amount } => Operation::new(
            "add",
            keys.counter(&counter),
            [text(amount), counter.into()],
        ),
        Write::DeleteCounter { counter } => Operation::new("delete", keys.counter(&counter), []),
        Write::DeleteBlobs { scope } => Operation::new("delete-blobs", keys.scope(&scope), []),
        Write::PutBlob { .. } => unreachable!("blobs are set apart from other writes"),
    }
}

fn scored(member: String, score: Score) -> [Bytes; 3] {
    match score {
        Score::At(score) => [member.into(), text("at"), text(score)],
        Score::After(delay) => [
            member.into(),
            text("after"),
            text(Score::delay_millis(delay)),
        ],
    }
}

fn text(value: impl ToString) -> Bytes {
    value.to_string().into()
}
