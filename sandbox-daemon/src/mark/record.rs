//! Notes what a folder holds, and copies what could not be had again.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::Metadata,
    io::{self, Read},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::copies::{Chunk, Copies};
use crate::{
    files::open_regular,
    places::{Place, Places},
    workspace::Stamp,
};

/// Where, in the home folder, package managers keep downloads that they fetch again if they are
/// missing. These are large, so they are not copied.
const DOWNLOADS: [&str; 6] = [
    ".cache/pip",
    ".cache/uv/archive-v0",
    ".cache/yarn",
    ".cargo/registry/cache",
    ".npm/_cacache/content-v2",
    "go/pkg/mod/cache/download",
];

pub struct Node {
    pub stamp: Stamp,
    pub mode: u32,
    pub content: Content,
}

pub enum Content {
    Folder(BTreeMap<OsString, Node>),
    File {
        chunks: Vec<Chunk>,
        /// Build tools compare it with that of their output.
        modified: SystemTime,
    },
    Download {
        modified: SystemTime,
    },
    Link(PathBuf),
    Pipe,
    /// It is left alone.
    Unreadable,
}

/// One walk over the marked folders.
pub struct Pass<'a> {
    pub places: &'a Places,
    pub copies: &'a mut Copies,
    wait: Duration,
}

impl<'a> Pass<'a> {
    pub fn new(places: &'a Places, copies: &'a mut Copies) -> Self {
        Self {
            places,
            copies,
            wait: Duration::ZERO,
        }
    }

    /// Returns once every stamp that it took can be trusted.
    pub fn end(self) {
        std::thread::sleep(self.wait);
    }

    pub fn stamp(&mut self, found: &Metadata) -> Stamp {
        let stamp = Stamp::of(found);
        self.wait = self.wait.max(stamp.time_to_next_tick());
        stamp
    }

    /// `None` for a socket: one left by a stopped server may keep the next from starting.
    pub fn record(
        &mut self,
        path: &Path,
        found: &Metadata,
        is_download: bool,
    ) -> io::Result<Option<Node>> {
        let modified = found.modified()?;
        let content = if found.is_dir() {
            self.record_folder(path, is_download || self.holds_downloads(path))?
        } else if found.is_symlink() {
            path.read_link().map_or(Content::Unreadable, Content::Link)
        } else if found.file_type().is_fifo() {
            Content::Pipe
        } else if !found.is_file() {
            return Ok(None);
        } else if is_download {
            Content::Download { modified }
        } else if let Ok((file, _)) = open_regular(path, u64::MAX) {
            let chunks = self.copies.keep(file.take(found.len()))?;
            Content::File { chunks, modified }
        } else {
            Content::Unreadable
        };
        Ok(Some(Node {
            stamp: self.stamp(found),
            mode: mode(found),
            content,
        }))
    }

    fn record_folder(&mut self, folder: &Path, is_download: bool) -> io::Result<Content> {
        let Ok(listing) = list(self.places, folder) else {
            return Ok(Content::Unreadable);
        };
        let mut children = BTreeMap::new();
        for (name, found) in listing {
            let child = self.record(&folder.join(&name), &found, is_download)?;
            children.extend(child.map(|child| (name, child)));
        }
        Ok(Content::Folder(children))
    }

    pub fn holds_downloads(&self, folder: &Path) -> bool {
        matches!(self.places.locate(folder), Place::Home(inner) if DOWNLOADS.iter().any(|it| inner.as_os_str() == *it))
    }
}

/// A folder's entries, but for those that are spared.
pub fn list(places: &Places, folder: &Path) -> io::Result<BTreeMap<OsString, Metadata>> {
    let may_hold_spared = places.scratch.iter().any(|it| it == folder);
    let mut listing = BTreeMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if may_hold_spared && places.is_spared(&entry.path()) {
            continue;
        }
        match entry.metadata() {
            Ok(found) => drop(listing.insert(entry.file_name(), found)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(listing)
}

pub fn mode(found: &Metadata) -> u32 {
    found.mode() & 0o7777
}
