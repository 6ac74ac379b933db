//! Keeps a [`Tree`] equal to the workspace, at a cost that follows the changes and not its size.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs::{self, Metadata},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use triyoke_protocol::limits;
use triyoke_snapshot::{Entry, Tree, encode_path};

use super::{
    caches::Caches,
    installed::MARKERS,
    paths::{child, children, has_folder_for, lineage, on_disk, split},
    stamp::Stamp,
    watcher::{Watcher, mapped_for_writing},
};
use crate::{files::open_regular, shell::processes::Processes};

/// Files up to this size may use the last `RESERVE_BYTES`, so that data never crowds out source
/// code.
const SMALL_FILE_BYTES: u64 = 1 << 20;
const RESERVE_BYTES: u64 = 64 << 20;

/// Takes each chunk that is read, with its hash. An error ends the pass.
pub type Sink<'a> = dyn FnMut(blake3::Hash, &[u8]) -> io::Result<()> + 'a;

pub struct Tracker {
    pub tree: Tree,
    /// Paths whose entry has changed or gone since the owner last cleared this.
    pub touched: BTreeSet<String>,
    pub omitted: BTreeMap<String, Omission>,
    root: PathBuf,
    processes: Arc<Processes>,
    watcher: Watcher,
    caches: Caches,
    /// Sorted, so that a folder is visited before its contents.
    pending: BTreeMap<String, Look>,
    /// Each file's stamp when it was read, and whether that stamp can be trusted.
    stamps: HashMap<String, (Stamp, bool)>,
    bytes: u64,
    /// Files with a second name, through which they can change with no event for this one.
    linked: HashSet<String>,
    newly_linked: HashSet<u64>,
    mapped: Vec<String>,
}

/// Why something that is no cache is missing from the tree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    TooLarge,
    WorkspaceTooLarge,
    TooMany,
    Unreadable,
    /// A socket, pipe or device: it has no content to keep.
    Special,
}

/// How closely a path is to be looked at.
#[derive(Clone, Copy, Default)]
struct Look {
    /// Read a file even if its stamp is the same.
    reread: bool,
    /// Look at all that is below a folder.
    descend: bool,
}

const GLANCE: Look = Look {
    reread: false,
    descend: false,
};
const REREAD: Look = Look {
    reread: true,
    descend: false,
};
const DESCEND: Look = Look {
    reread: false,
    descend: true,
};

/// Why a visit to a path gave no entry.
enum VisitError {
    Absent,
    Omitted(Omission),
    Sink(io::Error),
}

impl From<io::Error> for VisitError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Absent,
            _ => Self::Omitted(Omission::Unreadable),
        }
    }
}

impl Tracker {
    pub fn new(root: PathBuf, processes: Arc<Processes>) -> Self {
        Self {
            tree: Tree::default(),
            touched: BTreeSet::new(),
            omitted: BTreeMap::new(),
            caches: Caches::new(&root, processes.clone()),
            root,
            processes,
            watcher: Watcher::new(),
            pending: BTreeMap::new(),
            stamps: HashMap::new(),
            bytes: 0,
            linked: HashSet::new(),
            newly_linked: HashSet::new(),
            mapped: Vec::new(),
        }
    }

    /// Keeps a file in the tree even if its folder is a cache.
    pub fn keep(&mut self, file: String) {
        self.plan_all(lineage(&file).map(str::to_owned), GLANCE);
        self.caches.keep(file);
    }

    /// Makes the next pass hand the content of every touched file to its sink.
    pub fn reread_touched(&mut self) {
        self.plan_all(self.touched.clone(), REREAD);
    }

    /// Brings the tree up to date. Events are taken before files are read, so a write during one
    /// pass is seen by the next.
    pub fn refresh(&mut self, sink: &mut Sink) -> io::Result<()> {
        self.plan_pass()?;
        self.visit_pending(sink)?;
        // Removals may have made room, and new names may have revealed links.
        let inodes = std::mem::take(&mut self.newly_linked);
        let mut again: Vec<String> = self.omitted.keys().cloned().collect();
        if !inodes.is_empty() {
            let other_names = self
                .stamps
                .iter()
                .filter(|(_, (stamp, _))| inodes.contains(&stamp.inode));
            again.extend(
                other_names
                    .map(|(path, _)| path)
                    .filter(|path| !self.linked.contains(*path))
                    .cloned(),
            );
        }
        self.plan_all(again, GLANCE);
        self.visit_pending(sink)
    }

    fn plan_pass(&mut self) -> io::Result<()> {
        let mut changed = HashSet::new();
        let is_complete = self.watcher.changes(&mut changed);
        let marked = changed
            .iter()
            .map(|path| split(path))
            .filter(|(_, name)| MARKERS.contains(name));
        let marked: Vec<String> = marked.map(|(folder, _)| folder.to_owned()).collect();
        let doubtful = self.caches.begin_pass();
        self.plan_all(marked.into_iter().chain(doubtful), DESCEND);
        self.plan_all(self.linked.clone(), GLANCE);
        let mapped = mapped_for_writing(&self.root, &self.processes);
        let once_mapped = std::mem::replace(&mut self.mapped, mapped.clone());
        self.plan_all(changed.into_iter().chain(mapped).chain(once_mapped), REREAD);
        if !self.watcher.watch("", &self.root) || !is_complete {
            fs::create_dir_all(&self.root)?;
            self.watcher.watch("", &self.root);
            self.plan_contents("", &self.root.clone())?;
        }
        Ok(())
    }

    fn plan_all(&mut self, paths: impl IntoIterator<Item = String>, look: Look) {
        for path in paths.into_iter().filter(|path| !path.is_empty()) {
            let planned = self.pending.entry(path).or_default();
            planned.reread |= look.reread;
            planned.descend |= look.descend;
        }
    }

    fn plan_contents(&mut self, path: &str, folder: &Path) -> io::Result<()> {
        let mut paths: Vec<String> = children(&self.tree, path).cloned().collect();
        for entry in folder.read_dir()? {
            paths.push(child(path, &entry?.file_name()));
        }
        self.plan_all(paths, DESCEND);
        Ok(())
    }

    fn visit_pending(&mut self, sink: &mut Sink) -> io::Result<()> {
        while let Some((path, look)) = self.pending.pop_first() {
            self.omitted.remove(&path);
            match self.visit(&path, look, sink) {
                Ok(entry) => self.record(path, entry),
                Err(VisitError::Absent) => self.forget(&path),
                Err(VisitError::Omitted(omission)) => {
                    self.forget(&path);
                    self.omitted.insert(path, omission);
                }
                Err(VisitError::Sink(error)) => {
                    self.pending.insert(path, look);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &str, look: Look, sink: &mut Sink) -> Result<Entry, VisitError> {
        if !has_folder_for(&self.tree, path) {
            return Err(VisitError::Absent);
        }
        let full = on_disk(&self.root, path);
        let found = full.symlink_metadata()?;
        if self.tree.entries.len() >= limits::SNAPSHOT_ENTRIES
            && !self.tree.entries.contains_key(path)
        {
            return Err(VisitError::Omitted(Omission::TooMany));
        }
        if found.is_dir() {
            self.visit_folder(path, &full, look)?;
            Ok(Entry::Dir { mode: mode(&found) })
        } else if self.caches.leaves_out(path) {
            Err(VisitError::Absent)
        } else if found.is_file() {
            Ok(Entry::File {
                mode: mode(&found),
                chunks: self.visit_file(path, &full, &found, look, sink)?,
            })
        } else if found.is_symlink() {
            Ok(Entry::Link {
                target: encode_path(full.read_link()?.as_os_str().as_bytes()),
            })
        } else {
            Err(VisitError::Omitted(Omission::Special))
        }
    }

    fn visit_folder(&mut self, path: &str, folder: &Path, look: Look) -> Result<(), VisitError> {
        // A cache is watched too, though not what is below it, in case it loses its marker.
        let was_watched = self.watcher.watch(path, folder);
        self.caches.look_at(path, folder);
        if self.caches.leaves_out(path) {
            return Err(VisitError::Absent);
        }
        if look.descend || !was_watched || !self.tree.entries.get(path).is_some_and(Entry::is_dir) {
            self.plan_contents(path, folder)?;
        }
        Ok(())
    }

    fn visit_file(
        &mut self,
        path: &str,
        full: &Path,
        found: &Metadata,
        look: Look,
        sink: &mut Sink,
    ) -> Result<Vec<String>, VisitError> {
        let stamp = Stamp::of(found);
        // Git shares its objects between clones by links, and never rewrites them.
        if found.nlink() == 1 || path.starts_with(".git/") {
            self.linked.remove(path);
        } else if self.linked.insert(path.to_owned()) {
            self.newly_linked.insert(stamp.inode);
        }
        let before = self.stamps.get(path).copied();
        if let Some(entry) = self
            .tree
            .entries
            .get(path)
            .filter(|_| !look.reread && before == Some((stamp, true)))
        {
            return Ok(entry.chunks().to_vec());
        }
        let others = self.bytes - before.map_or(0, |(stamp, _)| stamp.size);
        admit(stamp.size, others).map_err(VisitError::Omitted)?;
        let is_settled = stamp.is_settled();
        let chunks = read_chunks(full, stamp.size, sink)?;
        self.stamps.insert(path.to_owned(), (stamp, is_settled));
        self.bytes = others + stamp.size;
        Ok(chunks)
    }

    fn record(&mut self, path: String, entry: Entry) {
        let known = self.tree.entries.get(&path);
        if known == Some(&entry) {
            return;
        }
        if known.is_some_and(Entry::is_dir) && !entry.is_dir() {
            let below: Vec<String> = children(&self.tree, &path).cloned().collect();
            below.iter().for_each(|path| self.forget(path));
        }
        if !matches!(entry, Entry::File { .. }) {
            self.forget_file(&path);
        }
        self.tree.entries.insert(path.clone(), entry);
        self.touched.insert(path);
    }

    fn forget(&mut self, path: &str) {
        self.linked.remove(path);
        for path in self.tree.remove(path) {
            self.forget_file(&path);
            self.touched.insert(path);
        }
    }

    fn forget_file(&mut self, path: &str) {
        self.bytes -= self.stamps.remove(path).map_or(0, |(stamp, _)| stamp.size);
        self.linked.remove(path);
    }
}

fn admit(size: u64, others: u64) -> Result<(), Omission> {
    let reserve = if size > SMALL_FILE_BYTES {
        RESERVE_BYTES
    } else {
        0
    };
    if size > limits::SNAPSHOT_FILE_BYTES {
        Err(Omission::TooLarge)
    } else if others + size + reserve > limits::SNAPSHOT_BYTES {
        Err(Omission::WorkspaceTooLarge)
    } else {
        Ok(())
    }
}

fn read_chunks(path: &Path, size: u64, sink: &mut Sink) -> Result<Vec<String>, VisitError> {
    let mut file = open_regular(path, u64::MAX)?.0.take(size);
    let mut chunks = Vec::new();
    let mut chunk = Vec::with_capacity(limits::CHUNK_BYTES.min(size as usize));
    while (&mut file)
        .take(limits::CHUNK_BYTES as u64)
        .read_to_end(&mut chunk)?
        > 0
    {
        let hash = blake3::hash(&chunk);
        sink(hash, &chunk).map_err(VisitError::Sink)?;
        chunks.push(hash.to_hex().to_string());
        chunk.clear();
    }
    Ok(chunks)
}

fn mode(found: &Metadata) -> u32 {
    found.mode() & 0o7777
}
