//! Changes the workspace from one tree into another.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::Path,
};

use bytes::Bytes;
use triyoke_snapshot::{Entry, Tree, decode_path};

use super::paths::on_disk;

const OWNER_ACCESS: u32 = 0o700;

pub struct Rewrite<'a> {
    root: &'a Path,
    current: &'a Tree,
    target: &'a Tree,
    changed: Vec<(&'a String, &'a Entry)>,
}

impl<'a> Rewrite<'a> {
    pub fn plan(root: &'a Path, current: &'a Tree, target: &'a Tree) -> Self {
        let changed = target
            .entries
            .iter()
            .filter(|(path, entry)| current.entries.get(*path) != Some(entry));
        Self {
            root,
            current,
            target,
            changed: changed.collect(),
        }
    }

    /// The blobs that [`Self::apply`] fetches, in its order.
    pub fn wanted(&self) -> impl Iterator<Item = &'a String> {
        self.changed.iter().flat_map(|(_, entry)| entry.chunks())
    }

    /// `strays` are paths on disk, in neither tree, that should go too.
    pub fn apply(
        &self,
        strays: impl Iterator<Item = &'a String>,
        mut fetch: impl FnMut(&str) -> io::Result<Bytes>,
    ) -> io::Result<()> {
        for (path, mode) in folders(self.current).filter(|(_, mode)| is_locked(*mode)) {
            self.at(path, |full| set_mode(full, mode | OWNER_ACCESS))?;
        }
        // Removals come first, while no folder above them can have become a link.
        for path in strays.chain(
            self.current
                .entries
                .keys()
                .filter(|path| !self.target.entries.contains_key(*path)),
        ) {
            self.at(path, remove)?;
        }
        for (path, entry) in &self.changed {
            self.at(path, |full| create(full, entry, &mut fetch))?;
        }
        for (path, mode) in folders(self.target)
            .rev()
            .filter(|(_, mode)| is_locked(*mode))
        {
            self.at(path, |full| set_mode(full, mode))?;
        }
        Ok(())
    }

    fn at(&self, path: &str, change: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        change(&on_disk(self.root, path))
            .map_err(|error| io::Error::other(format!("{path}: {error}")))
    }
}

fn create(
    path: &Path,
    entry: &Entry,
    fetch: &mut impl FnMut(&str) -> io::Result<Bytes>,
) -> io::Result<()> {
    match entry {
        Entry::Dir { mode } => {
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                remove(path)?;
                fs::create_dir(path)?;
            }
            set_mode(path, mode | OWNER_ACCESS)
        }
        Entry::File { mode, chunks } => {
            remove(path)?;
            let mut file = File::create_new(path)?;
            chunks
                .iter()
                .try_for_each(|hash| file.write_all(&fetch(hash)?))?;
            file.set_permissions(Permissions::from_mode(*mode))
        }
        Entry::Link { target } => {
            remove(path)?;
            symlink(OsStr::from_bytes(&decode_path(target)), path)
        }
    }
}

/// Removes whatever is at `path`, even with read-only folders in it.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            set_mode(path, OWNER_ACCESS)?;
            path.read_dir()?
                .try_for_each(|entry| remove(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn folders(tree: &Tree) -> impl DoubleEndedIterator<Item = (&String, u32)> {
    tree.entries.iter().filter_map(|(path, entry)| match entry {
        Entry::Dir { mode } => Some((path, *mode)),
        Entry::File { .. } | Entry::Link { .. } => None,
    })
}

fn is_locked(mode: u32) -> bool {
    mode & OWNER_ACCESS != OWNER_ACCESS
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
