//! A copy of the workspace that stays inside the sandbox.

use std::{
    collections::{BTreeSet, HashMap, hash_map},
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use triyoke_snapshot::Tree;

use super::{
    rewrite::Rewrite,
    tracker::{Omission, Tracker},
};
use crate::shell::processes::Processes;

pub struct Mark {
    tracker: Tracker,
    tree: Tree,
    /// What could not be copied, and so is left alone.
    uncopied: BTreeSet<String>,
    /// Has no name, so that clearing out /tmp does not lose it.
    blobs: File,
    /// Each blob's offset and length.
    places: HashMap<blake3::Hash, (u64, usize)>,
}

impl Mark {
    pub fn take(root: &Path, processes: Arc<Processes>) -> io::Result<Self> {
        let mut tracker = Tracker::new(root.to_owned(), processes).with_settled_caches();
        let blobs = tempfile::tempfile()?;
        let mut places = HashMap::new();
        let mut end = 0;
        tracker.refresh(&mut |hash, blob| {
            if let hash_map::Entry::Vacant(place) = places.entry(hash) {
                blobs.write_all_at(blob, end)?;
                place.insert((end, blob.len()));
                end += blob.len() as u64;
            }
            Ok(())
        })?;
        // A socket left by a stopped server is of no use, and may keep the next one from starting.
        let uncopied = tracker
            .omitted
            .iter()
            .filter(|(_, why)| **why != Omission::Special);
        let uncopied = uncopied.map(|(path, _)| path.clone()).collect();
        Ok(Self {
            tree: tracker.tree.clone(),
            tracker,
            uncopied,
            blobs,
            places,
        })
    }

    pub fn reset(&mut self, root: &Path) -> io::Result<()> {
        self.tracker.refresh(&mut |_, _| Ok(()))?;
        self.tracker.touched.clear();
        let strays = self
            .tracker
            .omitted
            .keys()
            .filter(|path| !self.uncopied.contains(*path));
        Rewrite::plan(root, &self.tracker.tree, &self.tree).apply(strays, |hash| self.blob(hash))
    }

    fn blob(&self, hash: &str) -> io::Result<Bytes> {
        let place = hash.parse().ok().and_then(|hash| self.places.get(&hash));
        let (offset, length) = place.ok_or(io::ErrorKind::NotFound)?;
        let mut blob = vec![0; *length];
        self.blobs.read_exact_at(&mut blob, *offset)?;
        Ok(blob.into())
    }
}
