//! Snapshots of the workspace, and the way back to one.

use std::{collections::HashSet, fmt::Display};

use bytes::Bytes;
use futures::StreamExt;
use tokio::io::{AsyncWriteExt, BufWriter};
use triyoke_protocol::{Channel, Request, SnapshotPart, limits, queue, receive, send};
use triyoke_snapshot::{Delta, Entry, Tree, is_tree_path};

use crate::{
    Sandbox, SandboxError,
    connection::{TRANSFER_PATIENCE, reply},
};

const FETCHES_AT_ONCE: usize = 16;
/// Room for the paths and link targets of one snapshot.
const NAME_BYTES: usize = 128 << 20;

/// What changed since the previous snapshot or restore.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub delta: Delta,
    /// Each blob that no earlier snapshot or restored tree held, by its verified hash.
    pub blobs: Vec<(String, Bytes)>,
    /// Sentences for the model about files that are over a limit and not saved. Each is said once.
    pub notices: Vec<String>,
}

impl Sandbox {
    /// Everything in the workspace but dependency caches. If the future is dropped, the next
    /// snapshot holds its changes.
    pub async fn snapshot(&self) -> Result<Snapshot, SandboxError> {
        let mut received = self.inner.received.lock().await;
        self.within(TRANSFER_PATIENCE, async {
            let mut channel = self
                .begin(&Request::Snapshot {
                    received: received.number,
                })
                .await?;
            let mut assembly = Assembly::default();
            loop {
                let part = reply(&mut channel).await?;
                if let Some(number) = assembly.add(part, &received.hashes)? {
                    received.number = number;
                    received.hashes.extend(assembly.hashes);
                    return Ok(assembly.snapshot);
                }
            }
        })
        .await
    }

    /// Makes the workspace equal to `tree`, fetching only blobs of files that differ, a few at a
    /// time. Dependency caches stay. Later snapshots are relative to `tree`.
    pub async fn restore<F, E>(
        &self,
        tree: &Tree,
        fetch: impl Fn(String) -> F,
    ) -> Result<(), SandboxError>
    where
        F: Future<Output = Result<Bytes, E>>,
        E: Display,
    {
        let mut received = self.inner.received.lock().await;
        self.within(TRANSFER_PATIENCE, async {
            let mut channel = self
                .begin(&Request::Restore {
                    entries: tree.entries.len(),
                })
                .await?;
            let wanted = offer(&mut channel, tree).await?;
            let fetches = wanted
                .into_iter()
                .map(|hash| verified(hash.clone(), fetch(hash)));
            let mut blobs = futures::stream::iter(fetches).buffered(FETCHES_AT_ONCE);
            while let Some(blob) = blobs.next().await {
                // A daemon that cannot write stops reading, and its reply says why.
                if send(&mut channel, &blob?).await.is_err() {
                    break;
                }
            }
            reply::<()>(&mut channel).await
        })
        .await?;
        received.hashes = tree
            .hashes()
            .into_iter()
            .filter_map(|hash| hash.parse().ok())
            .collect();
        Ok(())
    }

    /// Remembers, inside the sandbox, every folder that commands can write to.
    pub async fn mark(&self) -> Result<(), SandboxError> {
        self.call_with(&Request::Mark, &[], TRANSFER_PATIENCE).await
    }

    /// Returns those folders to the last [`mark`](Self::mark). Stop what writes to them first.
    pub async fn reset(&self) -> Result<(), SandboxError> {
        self.call_with(&Request::Reset, &[], TRANSFER_PATIENCE)
            .await
    }

    /// Takes away the files of the workspace, the home folder and `/tmp` until the next
    /// [`reset`](Self::reset). The workspace keeps its folders, and `/tmp` its entries in `kept`.
    pub async fn take_away(&self, kept: &[&str]) -> Result<(), SandboxError> {
        let kept = kept.iter().map(ToString::to_string).collect();
        self.call_with(&Request::TakeAway { kept }, &[], TRANSFER_PATIENCE)
            .await
    }
}

/// Sends the tree, and returns the hashes that the daemon wants, in its order.
async fn offer(channel: &mut Channel, tree: &Tree) -> Result<Vec<String>, SandboxError> {
    let mut writer = BufWriter::new(&mut *channel);
    for entry in &tree.entries {
        queue(&mut writer, &entry)
            .await
            .map_err(SandboxError::broken)?;
    }
    writer.flush().await.map_err(SandboxError::broken)?;
    let count: usize = reply(channel).await?;
    let chunks = tree.entries.values().map(|entry| entry.chunks().len());
    if count > chunks.sum() {
        return Err(SandboxError::violation(
            "a request for more blobs than the tree has",
        ));
    }
    let offered = tree.hashes();
    let mut wanted = Vec::with_capacity(count);
    for _ in 0..count {
        let hash: String = receive(channel).await.map_err(SandboxError::broken)?;
        if !offered.contains(hash.as_str()) {
            return Err(SandboxError::violation(
                "a request for a blob outside the tree",
            ));
        }
        wanted.push(hash);
    }
    Ok(wanted)
}

async fn verified<E: Display>(
    hash: String,
    blob: impl Future<Output = Result<Bytes, E>>,
) -> Result<Bytes, SandboxError> {
    match blob.await {
        Ok(blob) if blake3::hash(&blob).to_hex().as_str() == hash => Ok(blob),
        Ok(_) => Err(SandboxError::Blob {
            hash,
            cause: "the stored content has another hash".to_owned(),
        }),
        Err(error) => Err(SandboxError::Blob {
            hash,
            cause: error.to_string(),
        }),
    }
}

/// Checks the parts of a snapshot as they arrive.
#[derive(Default)]
struct Assembly {
    snapshot: Snapshot,
    hashes: HashSet<blake3::Hash>,
    blob_bytes: u64,
    name_bytes: usize,
    chunks: usize,
}

impl Assembly {
    /// Returns the snapshot's number after its last part.
    fn add(
        &mut self,
        part: SnapshotPart,
        known: &HashSet<blake3::Hash>,
    ) -> Result<Option<u64>, SandboxError> {
        match part {
            SnapshotPart::Blob(blob) => {
                let hash = blake3::hash(&blob);
                self.blob_bytes += blob.len() as u64;
                self.hashes.insert(hash);
                self.snapshot.blobs.push((hash.to_hex().to_string(), blob));
            }
            SnapshotPart::Changed(path, entry) => {
                self.check_path(&path)?;
                self.check_entry(&entry, known)?;
                self.snapshot.delta.changed.insert(path, entry);
            }
            SnapshotPart::Removed(path) => {
                self.check_path(&path)?;
                self.snapshot.delta.removed.push(path);
            }
            SnapshotPart::End { number, notices } => {
                self.snapshot.notices = notices.into_iter().take(limits::NOTICES).collect();
                return Ok(Some(number));
            }
        }
        if self.is_within_limits() {
            Ok(None)
        } else {
            Err(SandboxError::violation("a snapshot over the limits"))
        }
    }

    fn check_path(&mut self, path: &str) -> Result<(), SandboxError> {
        self.name_bytes += path.len();
        if is_tree_path(path) {
            Ok(())
        } else {
            Err(SandboxError::violation("a path outside the workspace"))
        }
    }

    fn check_entry(
        &mut self,
        entry: &Entry,
        known: &HashSet<blake3::Hash>,
    ) -> Result<(), SandboxError> {
        if let Entry::Link { target } = entry {
            self.name_bytes += target.len();
        }
        self.chunks += entry.chunks().len();
        let is_held = |hex: &String| {
            blake3::Hash::from_hex(hex).is_ok_and(|hash| {
                hash.to_hex().as_str() == hex
                    && (known.contains(&hash) || self.hashes.contains(&hash))
            })
        };
        if entry.chunks().iter().all(is_held) {
            Ok(())
        } else {
            Err(SandboxError::violation("a file without its content"))
        }
    }

    fn is_within_limits(&self) -> bool {
        let Snapshot { delta, blobs, .. } = &self.snapshot;
        self.blob_bytes <= limits::SNAPSHOT_BYTES
            && self.name_bytes <= NAME_BYTES
            && self.chunks.max(blobs.len()) <= limits::SNAPSHOT_CHUNKS
            && delta.changed.len().max(delta.removed.len()) <= limits::SNAPSHOT_ENTRIES
    }
}
