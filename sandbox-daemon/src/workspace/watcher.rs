//! Which paths may have changed, without looking at the others.

use std::{
    collections::{HashMap, HashSet},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use memchr::memmem;
use nix::{
    errno::Errno,
    sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor},
};
use triyoke_snapshot::encode_path;

use super::paths::child;
use crate::shell::processes::Processes;

const CHANGES: AddWatchFlags = AddWatchFlags::IN_MODIFY
    .union(AddWatchFlags::IN_ATTRIB)
    .union(AddWatchFlags::IN_CLOSE_WRITE)
    .union(AddWatchFlags::IN_CREATE)
    .union(AddWatchFlags::IN_DELETE)
    .union(AddWatchFlags::IN_MOVE)
    .union(AddWatchFlags::IN_ONLYDIR)
    .union(AddWatchFlags::IN_DONT_FOLLOW);

pub struct Watcher {
    /// `None` once the kernel has refused an instance or a watch.
    inotify: Option<Inotify>,
    folders: HashMap<WatchDescriptor, String>,
}

impl Watcher {
    pub fn new() -> Self {
        Self {
            inotify: Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok(),
            folders: HashMap::new(),
        }
    }

    /// Returns whether this very folder was already watched under this path.
    pub fn watch(&mut self, path: &str, folder: &Path) -> bool {
        match self
            .inotify
            .as_ref()
            .map(|inotify| inotify.add_watch(folder, CHANGES))
        {
            Some(Ok(watch)) => self
                .folders
                .insert(watch, path.to_owned())
                .is_some_and(|known| known == path),
            // The folder went or closed, which its parent reports.
            Some(Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES | Errno::ENAMETOOLONG))
            | None => false,
            Some(Err(_)) => {
                self.inotify = None;
                false
            }
        }
    }

    /// Adds each changed path. Returns false if some may have been missed.
    pub fn changes(&mut self, changed: &mut HashSet<String>) -> bool {
        let Some(inotify) = &self.inotify else {
            return false;
        };
        let mut is_complete = true;
        loop {
            let events = match inotify.read_events() {
                Ok(events) => events,
                Err(errno) => return is_complete && errno == Errno::EAGAIN,
            };
            for event in events {
                is_complete &= !event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
                if event.mask.contains(AddWatchFlags::IN_IGNORED) {
                    self.folders.remove(&event.wd);
                } else if let (Some(folder), Some(name)) =
                    (self.folders.get(&event.wd), &event.name)
                {
                    changed.insert(child(folder, name));
                }
            }
        }
    }
}

/// Files that a process can change through memory, which raises no event and may leave their times
/// alone.
pub fn mapped_for_writing(root: &Path, processes: &Processes) -> Vec<String> {
    let prefix = [b" ", root.as_os_str().as_bytes(), b"/"].concat();
    let mut paths = Vec::new();
    for member in processes.unspared() {
        let maps = std::fs::read(format!("/proc/{}/maps", member.pid)).unwrap_or_default();
        for position in memmem::find_iter(&maps, b" rw-s ") {
            let line = maps[position..]
                .split(|byte| *byte == b'\n')
                .next()
                .unwrap_or_default();
            paths.extend(
                memmem::find(line, &prefix).map(|start| encode_path(&line[start + prefix.len()..])),
            );
        }
    }
    paths
}
