//! Makes a folder again what was recorded, and touches only what differs.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File, Metadata, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use super::record::{Content, Node, Pass, list, mode};
use crate::workspace::{Stamp, remove};

pub const OWNER_ACCESS: u32 = 0o700;

impl Pass<'_> {
    /// `found` is what is at `path` now. Returns false if a download below it is damaged.
    pub fn restore(
        &mut self,
        path: &Path,
        node: &mut Node,
        found: Option<Metadata>,
    ) -> io::Result<bool> {
        let failed = |error| named(path, error);
        match &mut node.content {
            Content::Download { .. } => return Ok(false),
            Content::Folder(children) => {
                prepare_folder(path, node.mode, found).map_err(failed)?;
                let is_whole = self.restore_children(path, node.mode, children)?;
                if is_whole || !self.holds_downloads(path) {
                    return Ok(is_whole);
                }
                // A package manager copes with an empty cache, but not with half of a package.
                children.clear();
                self.restore_children(path, node.mode, children)?;
            }
            _ => self.replace(path, node).map_err(failed)?,
        }
        Ok(true)
    }

    fn restore_children(
        &mut self,
        folder: &Path,
        mode: u32,
        children: &mut BTreeMap<OsString, Node>,
    ) -> io::Result<bool> {
        let failed = |error| named(folder, error);
        let mut listing = list(self.places, folder).map_err(failed)?;
        let mut is_locked = mode & OWNER_ACCESS != OWNER_ACCESS;
        let was_locked = is_locked;
        let mut unlock = || match std::mem::take(&mut is_locked) {
            true => set_mode(folder, mode | OWNER_ACCESS).map_err(failed),
            false => Ok(()),
        };
        let mut is_whole = true;
        for (name, child) in children {
            let found = listing.remove(name);
            if is_unchanged(child, found.as_ref()) {
                continue;
            }
            let stays = matches!(child.content, Content::Folder(_))
                && found.as_ref().is_some_and(Metadata::is_dir);
            if !stays {
                unlock()?;
            }
            is_whole &= self.restore(&folder.join(name), child, found)?;
        }
        for stray in listing.keys().map(|name| folder.join(name)) {
            unlock()?;
            remove(&stray).map_err(|error| named(&stray, error))?;
        }
        if was_locked && !is_locked {
            set_mode(folder, mode).map_err(failed)?;
        }
        Ok(is_whole)
    }

    fn replace(&mut self, path: &Path, node: &mut Node) -> io::Result<()> {
        remove(path)?;
        match &node.content {
            Content::File { chunks, modified } => {
                let mut file = File::create_new(path)?;
                self.copies.write(chunks, &mut file)?;
                file.set_modified(*modified)?;
                set_mode(path, node.mode)?;
            }
            Content::Link(target) => symlink(target, path)?,
            _ => {
                mkfifo(path, Mode::empty())?;
                set_mode(path, node.mode)?;
            }
        }
        node.stamp = self.stamp(&path.symlink_metadata()?);
        Ok(())
    }
}

/// Never true of a folder, whose stamp says nothing of its files' contents.
fn is_unchanged(node: &Node, found: Option<&Metadata>) -> bool {
    match (&node.content, found) {
        (Content::Unreadable, _) => true,
        (Content::Folder(_), _) | (_, None) => false,
        // Installers link to a download, which changes its stamp and not its content.
        (Content::Download { modified }, Some(found)) => {
            found.len() == node.stamp.size && found.modified().is_ok_and(|it| it == *modified)
        }
        (_, Some(found)) => Stamp::of(found) == node.stamp,
    }
}

fn prepare_folder(path: &Path, wanted: u32, found: Option<Metadata>) -> io::Result<()> {
    match found.filter(Metadata::is_dir) {
        Some(found) if mode(&found) == wanted => return Ok(()),
        Some(_) => {}
        None => remove(path).and_then(|()| fs::create_dir(path))?,
    }
    set_mode(path, wanted)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

fn named(path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}
