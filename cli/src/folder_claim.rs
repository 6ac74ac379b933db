//! Keeps two commands from writing into one folder.

use std::{
    collections::BTreeMap,
    fs::{File, TryLockError},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Mutex,
};

/// The folders that this process has locked. The system frees a lock when its process ends, however
/// that happens.
static CLAIMED: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// Claims `folder`, which is made if it is missing, until this process ends. Claiming it again does
/// nothing.
pub fn claim(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    let mut claimed = CLAIMED.lock().expect("no claim panics");
    if claimed.contains_key(&folder) {
        return Ok(());
    }
    let handle = File::open(&folder)?;
    // Some network file systems cannot lock a folder, and must stay usable.
    if let Err(TryLockError::WouldBlock) = handle.try_lock() {
        return Err(io::Error::new(
            ErrorKind::ResourceBusy,
            "another triyoke command is using it",
        ));
    }
    claimed.insert(folder, handle);
    Ok(())
}
