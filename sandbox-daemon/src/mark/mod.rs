//! The state of every writable folder after set-up, and the way back to it.
//!
//! Changes are found by comparing stamps. Watching would be quicker, but the kernel's watches are
//! few, and are shared with the app's own tools.

mod away;
mod copies;
mod inventory;
mod record;
mod restore;

use std::{io, path::PathBuf, sync::Arc};

use self::{
    copies::Copies,
    record::{Node, Pass},
};
use crate::{confine::Guard, places::Places, shell::processes::Processes};

pub struct Mark {
    /// Keeps checks from mending the app that was marked.
    pub guard: Arc<Guard>,
    places: Places,
    roots: Vec<(PathBuf, Node)>,
    copies: Copies,
}

impl Mark {
    pub fn take(places: Places, processes: &Processes) -> io::Result<Self> {
        let mut copies = Copies::new()?;
        let mut pass = Pass::new(&places, &mut copies);
        let mut roots = Vec::new();
        for root in places.all() {
            let node = pass.record(root, &root.metadata()?, false)?;
            roots.extend(node.map(|node| (root.clone(), node)));
        }
        pass.end();
        let inventory = inventory::take(&places, &roots, processes)?;
        Ok(Self {
            guard: Arc::new(Guard::new(places.clone(), inventory)),
            places,
            roots,
            copies,
        })
    }

    pub fn reset(&mut self) -> io::Result<()> {
        self.guard.forget_made();
        away::bring_back(&self.places)?;
        let mut pass = Pass::new(&self.places, &mut self.copies);
        for (root, node) in &mut self.roots {
            pass.restore(root, node, root.symlink_metadata().ok())?;
        }
        pass.end();
        Ok(())
    }

    pub fn take_away(&mut self, kept: &[String]) -> io::Result<()> {
        away::take(&self.places, kept)
    }
}
