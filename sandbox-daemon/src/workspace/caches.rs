//! Folders that a set-up can make again, and that snapshots therefore leave out.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{io::AsyncReadExt, net::unix::pipe};
use triyoke_protocol::{Exit, Script, encode_path};

use super::{paths::split, stamp::Stamp};
use crate::{
    server::wait_for,
    shell::{no_input, processes::Processes, spawn::Streams},
};

const NAMES: [&str; 7] =
    ["node_modules", "__pycache__", ".pnpm-store", ".parcel-cache", ".turbo", ".next/cache", ".next/dev"];
/// A folder that holds one of these is a cache, whatever its name.
pub const MARKERS: [&str; 3] = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];
const LIST_TRACKED: &str = "exec git -c core.fsmonitor=false --git-dir=.git --work-tree=. ls-files -z 2>/dev/null";
const GIT_WAIT: Duration = Duration::from_secs(30);
const LISTING_BYTES: u64 = 256 << 20;

/// A folder in which git tracks a file is the user's own, however much it looks like a cache.
pub struct Caches {
    index: PathBuf,
    processes: Arc<Processes>,
    /// Every folder that looks like a cache, tracked or not.
    lookalikes: BTreeSet<String>,
    tracked_folders: HashSet<String>,
    /// The index from which `tracked_folders` came.
    listed: Option<Stamp>,
    /// Git is asked at most once in each pass over the workspace.
    is_current: bool,
}

impl Caches {
    pub fn new(root: &Path, processes: Arc<Processes>) -> Self {
        Self {
            index: root.join(".git/index"),
            processes,
            lookalikes: BTreeSet::new(),
            tracked_folders: HashSet::new(),
            listed: None,
            is_current: false,
        }
    }

    /// Begins a pass, and returns the folders to judge again because git's index has changed.
    pub fn doubtful(&mut self) -> BTreeSet<String> {
        self.is_current = self.index_stamp() == self.listed;
        if self.is_current { BTreeSet::new() } else { std::mem::take(&mut self.lookalikes) }
    }

    pub fn is_cache(&mut self, path: &str, folder: &Path) -> bool {
        let named = || NAMES.iter().any(|name| Path::new(path).ends_with(name));
        let marked = || MARKERS.iter().any(|marker| folder.join(marker).exists());
        // Git names folders after branches, and a branch may be called anything.
        if path.split('/').any(|name| name == ".git") || !(named() || marked()) {
            return false;
        }
        self.lookalikes.insert(path.to_owned());
        if !std::mem::replace(&mut self.is_current, true) {
            self.ask_git();
        }
        !self.tracked_folders.contains(path)
    }

    fn index_stamp(&self) -> Option<Stamp> {
        self.index.metadata().ok().as_ref().map(Stamp::of)
    }

    /// If git cannot run, the last answer stands and the next pass asks again.
    fn ask_git(&mut self) {
        let stamp = self.index_stamp();
        let listing = if stamp.is_some() { wait_for(list_tracked(&self.processes)) } else { Ok(Vec::new()) };
        let Ok(listing) = listing else { return };
        self.listed = stamp;
        self.tracked_folders.clear();
        for file in listing.split(|byte| *byte == 0).map(encode_path) {
            let mut folder = split(&file).0;
            while !folder.is_empty() && self.tracked_folders.insert(folder.to_owned()) {
                folder = split(folder).0;
            }
        }
    }
}

async fn list_tracked(processes: &Processes) -> io::Result<Vec<u8>> {
    let (reader, writer) = io::pipe()?;
    let (input, script) = (no_input()?, Script { text: LIST_TRACKED.to_owned(), ..Script::default() });
    let git = processes
        .spawn(&script, &Streams { input: input.as_fd(), output: writer.as_fd(), error: writer.as_fd() })
        .await?;
    drop(writer);
    let listing = async {
        let mut listing = Vec::new();
        pipe::Receiver::from_owned_fd(reader.into())?.take(LISTING_BYTES).read_to_end(&mut listing).await?;
        match git.wait(|ends| ends.shell).await {
            Some(Exit::Code(0)) => Ok(listing),
            _ => Err(io::Error::other("git could not list its files")),
        }
    };
    let listing = tokio::time::timeout(GIT_WAIT, listing).await;
    if listing.is_err() {
        processes.end(&git).await;
    }
    listing?
}
