//! What a set-up can make again, and snapshots therefore leave out.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{io::AsyncReadExt, net::unix::pipe};
use triyoke_protocol::{Exit, Script};
use triyoke_snapshot::encode_path;

use super::{
    installed::{Installed, TAG},
    paths::{lineage, on_disk},
    stamp::Stamp,
};
use crate::{
    blocking::wait_for,
    shell::{
        processes::Processes,
        spawn::{Streams, no_input},
    },
};

const LIST_TRACKED: &str = "exec git -c core.fsmonitor=false --git-dir=.git --work-tree=. ls-files -z --recurse-submodules 2>/dev/null";
const GIT_WAIT: Duration = Duration::from_secs(30);
const LISTING_BYTES: u64 = 256 << 20;

/// Decides which paths are caches.
///
/// What git tracks and what was written by hand are the user's own, however much their folder looks
/// like a cache.
pub struct Caches {
    root: PathBuf,
    processes: Arc<Processes>,
    /// Every folder that looks like a cache, tracked or not.
    lookalikes: HashMap<String, Installed>,
    /// The files that git tracks, and their folders.
    tracked: HashSet<String>,
    /// The index from which `tracked` came.
    listed: Option<Stamp>,
    /// Git is asked at most once in each pass over the workspace.
    is_current: bool,
    /// Files that were written through the daemon, or restored.
    own_files: BTreeSet<String>,
}

impl Caches {
    pub fn new(root: &Path, processes: Arc<Processes>) -> Self {
        Self {
            root: root.to_owned(),
            processes,
            lookalikes: HashMap::new(),
            tracked: HashSet::new(),
            listed: None,
            is_current: false,
            own_files: BTreeSet::new(),
        }
    }

    pub fn keep(&mut self, file: String) {
        self.own_files.insert(file);
    }

    /// Begins a pass, and returns the folders to judge again: all if git's index has changed, and
    /// otherwise those that are judged by their contents, which nothing watches.
    pub fn begin_pass(&mut self) -> Vec<String> {
        let is_current = self.index_stamp() == self.listed;
        self.is_current = is_current;
        let doubtful = self
            .lookalikes
            .extract_if(|_, kind| !is_current || !matches!(kind, Installed::Named));
        doubtful.map(|(path, _)| path).collect()
    }

    /// Notes whether a folder looks like a cache. Call it before any question about the folder or
    /// its contents.
    pub fn look_at(&mut self, path: &str, folder: &Path) {
        match Installed::recognise(path, folder) {
            Some(kind) => self.lookalikes.insert(path.to_owned(), kind),
            None => self.lookalikes.remove(path),
        };
    }

    pub fn leaves_out(&mut self, path: &str) -> bool {
        let spared_by: Vec<&str> = lineage(path)
            .filter_map(|folder| self.installed_in(folder, path))
            .collect();
        if spared_by.is_empty() || self.holds_own_file(path) {
            return false;
        }
        if !self.is_current {
            self.is_current = true;
            self.ask_git();
        }
        spared_by.iter().any(|path| !self.tracked.contains(*path))
    }

    /// If the tools of `folder` made `path`, returns the path that git must track for it to be kept
    /// all the same.
    fn installed_in<'a>(&self, folder: &'a str, path: &'a str) -> Option<&'a str> {
        let kind = self.lookalikes.get(folder)?;
        let inner = on_disk(Path::new(""), path[folder.len()..].trim_start_matches('/'));
        match kind {
            // A folder that is restored without its tag would no longer be known as a cache.
            Installed::Tagged if inner == Path::new(TAG) => None,
            _ if !kind.made(&on_disk(&self.root, folder), &inner) => None,
            Installed::Venv(_) => Some(path),
            Installed::Named | Installed::Tagged | Installed::Conda => Some(folder),
        }
    }

    fn holds_own_file(&self, path: &str) -> bool {
        // '0' is the character after '/'.
        let below = self.own_files.range(format!("{path}/")..format!("{path}0"));
        let mut files = self.own_files.get(path).into_iter().chain(below);
        files.any(|file| on_disk(&self.root, file).symlink_metadata().is_ok())
    }

    fn index_stamp(&self) -> Option<Stamp> {
        self.root
            .join(".git/index")
            .metadata()
            .ok()
            .as_ref()
            .map(Stamp::of)
    }

    /// Updates `tracked`. If git cannot run, the last answer stands and the next pass asks again.
    fn ask_git(&mut self) {
        let stamp = self.index_stamp();
        let listing = if stamp.is_some() {
            wait_for(list_tracked(&self.processes))
        } else {
            Ok(Vec::new())
        };
        let Ok(listing) = listing else { return };
        self.listed = stamp;
        self.tracked.clear();
        for file in listing.split(|byte| *byte == 0).map(encode_path) {
            for path in lineage(&file) {
                if !self.tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
    }
}

/// The paths that git tracks in the workspace, each ended by a NUL.
pub async fn list_tracked(processes: &Processes) -> io::Result<Vec<u8>> {
    let (reader, writer) = io::pipe()?;
    let input = no_input()?;
    let script = Script {
        text: LIST_TRACKED.to_owned(),
        ..Script::default()
    };
    let git = processes
        .spawn(
            &script,
            &Streams {
                input: input.as_fd(),
                output: writer.as_fd(),
                error: writer.as_fd(),
            },
        )
        .await?;
    drop(writer);
    let listing = async {
        let mut listing = Vec::new();
        pipe::Receiver::from_owned_fd(reader.into())?
            .take(LISTING_BYTES)
            .read_to_end(&mut listing)
            .await?;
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
