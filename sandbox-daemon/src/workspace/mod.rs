//! Snapshots of the workspace, and the ways back to one.

mod caches;
mod installed;
mod paths;
mod rewrite;
mod stamp;
mod tracker;
mod watcher;

use std::{
    collections::{BTreeMap, HashSet},
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::Arc,
};

use bytes::Bytes;
use tokio::io::{AsyncWriteExt, BufWriter};
use triyoke_protocol::{Channel, Reply, SnapshotPart, limits, queue, receive};
use triyoke_snapshot::{Tree, encode_path, is_tree_path};

pub use self::{caches::list_tracked, installed::Installed, rewrite::remove, stamp::Stamp};
use self::{
    paths::has_folder_for,
    rewrite::Rewrite,
    tracker::{Omission, Tracker},
};
use crate::{blocking::wait_for, shell::processes::Processes, size::size_in_words};

const BUFFER_BYTES: usize = 16 << 10;
const PATHS_NAMED: usize = 5;

pub struct Workspace {
    root: PathBuf,
    tracker: Tracker,
    /// Blobs that the worker is known to have.
    delivered: HashSet<blake3::Hash>,
    /// Omissions that the model is known to have heard of.
    announced: BTreeMap<String, Omission>,
    /// The last snapshot, until the worker shows that it arrived.
    unconfirmed: Option<Sent>,
    last_number: u64,
}

struct Sent {
    number: u64,
    blobs: HashSet<blake3::Hash>,
}

impl Workspace {
    pub fn new(root: PathBuf, processes: Arc<Processes>) -> Self {
        Self {
            tracker: Tracker::new(root.clone(), processes),
            root,
            delivered: HashSet::new(),
            announced: BTreeMap::new(),
            unconfirmed: None,
            last_number: 0,
        }
    }

    /// Writes every part of the snapshot but the last, which it returns.
    pub fn snapshot(&mut self, received: u64, channel: &mut Channel) -> Reply<SnapshotPart> {
        let unconfirmed = self.unconfirmed.take();
        if let Some(sent) = unconfirmed
            && sent.number == received
        {
            self.delivered.extend(sent.blobs);
            self.tracker.touched.clear();
            self.announced.clone_from(&self.tracker.omitted);
        }
        let blobs = self.send_changes(channel).map_err(cannot("save"))?;
        self.last_number += 1;
        self.unconfirmed = Some(Sent {
            number: self.last_number,
            blobs,
        });
        Ok(SnapshotPart::End {
            number: self.last_number,
            notices: self.new_omissions(),
        })
    }

    pub fn restore(&mut self, entries: usize, channel: &mut Channel) -> Reply<()> {
        self.unconfirmed = None;
        let target = wait_for(receive_tree(entries, channel)).map_err(cannot("restore"))?;
        self.rewrite(&target, channel).map_err(cannot("restore"))?;
        self.delivered = target
            .hashes()
            .into_iter()
            .filter_map(|hash| hash.parse().ok())
            .collect();
        // Whatever differs even now, because a process wrote meanwhile, belongs in the next
        // snapshot.
        let now = &self.tracker.tree.entries;
        let then = &target.entries;
        self.tracker.touched = now
            .keys()
            .chain(then.keys())
            .filter(|path| now.get(*path) != then.get(*path))
            .cloned()
            .collect();
        Ok(())
    }

    /// Notes that an agent wrote the file at `path` by hand, so that it is no cache wherever it is.
    pub fn note_written(&mut self, path: &str) {
        if let Ok(root) = self.root.canonicalize()
            && let Ok(file) = root.join(path).canonicalize()
            && let Ok(inner) = file.strip_prefix(&root)
        {
            self.tracker.keep(encode_path(inner.as_os_str().as_bytes()));
        }
    }

    /// Returns the hashes of the blobs that it sent.
    fn send_changes(&mut self, channel: &mut Channel) -> io::Result<HashSet<blake3::Hash>> {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, channel);
        let mut blobs = HashSet::new();
        let mut put = |part| wait_for(queue(&mut writer, &Reply::Ok(part)));
        self.tracker.reread_touched();
        let refreshed = self.tracker.refresh(&mut |hash, blob| {
            if self.delivered.contains(&hash) || blobs.contains(&hash) {
                return Ok(());
            }
            blobs.insert(hash);
            put(SnapshotPart::Blob(Bytes::copy_from_slice(blob)))
        });
        let Tracker { tree, touched, .. } = &self.tracker;
        let sent = refreshed.and_then(|()| {
            touched
                .iter()
                .try_for_each(|path| match tree.entries.get(path) {
                    Some(entry) => put(SnapshotPart::Changed(path.clone(), entry.clone())),
                    None if has_folder_for(tree, path) => put(SnapshotPart::Removed(path.clone())),
                    None => Ok(()),
                })
        });
        // Also after a failure, so that the refusal starts on a message's boundary.
        wait_for(writer.flush())?;
        sent.map(|()| blobs)
    }

    fn rewrite(&mut self, target: &Tree, channel: &mut Channel) -> io::Result<()> {
        self.tracker.refresh(&mut |_, _| Ok(()))?;
        let rewrite = Rewrite::plan(&self.root, &self.tracker.tree, target);
        wait_for(async {
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, &mut *channel);
            queue(&mut writer, &Reply::Ok(rewrite.wanted().count())).await?;
            for hash in rewrite.wanted() {
                queue(&mut writer, hash).await?;
            }
            writer.flush().await
        })?;
        rewrite.apply(self.tracker.omitted.keys(), |_| wait_for(receive(channel)))?;
        // The sandbox that made the snapshot had its reasons to keep each of these.
        for (file, _) in target.entries.iter().filter(|(_, entry)| !entry.is_dir()) {
            self.tracker.keep(file.clone());
        }
        self.tracker.refresh(&mut |_, _| Ok(()))
    }

    fn new_omissions(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<Omission, Vec<&str>> = BTreeMap::new();
        for (path, why) in self
            .tracker
            .omitted
            .iter()
            .filter(|(path, why)| self.announced.get(*path) != Some(why))
        {
            by_reason.entry(*why).or_default().push(path);
        }
        by_reason
            .into_iter()
            .filter_map(|(why, paths)| describe(why, &paths))
            .collect()
    }
}

/// Refuses a tree that would write outside the workspace, by its names or through its own links.
async fn receive_tree(entries: usize, channel: &mut Channel) -> io::Result<Tree> {
    let mut tree = Tree::default();
    for _ in 0..entries {
        let (path, entry) = receive(channel).await?;
        tree.entries.insert(path, entry);
    }
    match tree
        .entries
        .keys()
        .find(|path| !is_tree_path(path) || !has_folder_for(&tree, path))
    {
        Some(path) => Err(io::Error::other(format!(
            "the path {path:?} is not in a folder of the snapshot"
        ))),
        None => Ok(tree),
    }
}

fn describe(why: Omission, paths: &[&str]) -> Option<String> {
    let reason = match why {
        Omission::TooLarge => format!(
            "a file may have {} at most",
            size_in_words(limits::SNAPSHOT_FILE_BYTES)
        ),
        Omission::WorkspaceTooLarge => format!(
            "the workspace may hold {}",
            size_in_words(limits::SNAPSHOT_BYTES)
        ),
        Omission::TooMany => format!(
            "the workspace may hold {} files and folders",
            limits::SNAPSHOT_ENTRIES
        ),
        Omission::Unreadable => "it cannot be read".to_owned(),
        Omission::Special => return None,
    };
    let (named, others) = paths.split_at(paths.len().min(PATHS_NAMED));
    let more = if others.is_empty() {
        String::new()
    } else {
        format!(" and {} more", others.len())
    };
    Some(format!(
        "Not saved in checkpoints, because {reason}: {}{more}. It is lost if the sandbox restarts. Delete it, or \
         have the app's set-up make it.",
        named.join(", ")
    ))
}

fn cannot(verb: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("Cannot {verb} the workspace: {error}.")
}
