//! Keeps room on the disk, since SQLite needs some even to open a file or to delete from it.
//!
//! Ordinary commits stop short of filling the disk. Against other programs that fill it, a reserve
//! file holds room, and is given up when it is needed.

use std::{
    fs,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::sys::statvfs::statvfs;

use crate::{StoreError, backend::Result};

const RESERVE_BYTES: u64 = 8 << 20;
/// What ordinary commits leave free, which is what the write-ahead log holds between two
/// checkpoints.
const MARGIN_BYTES: u64 = 4 << 20;

/// The disk that holds a database.
#[derive(Clone)]
pub struct Disk {
    database: PathBuf,
    reserve: PathBuf,
}

impl Disk {
    pub fn of(database: &Path) -> Self {
        Self {
            database: database.to_owned(),
            reserve: database.with_added_extension("reserve"),
        }
    }

    /// The bytes that ordinary commits may still take.
    pub fn spare(&self) -> Result<u64> {
        Ok(self
            .free()?
            .saturating_sub(MARGIN_BYTES + self.missing_from_reserve()))
    }

    /// Refuses an ordinary commit that would not fit twice: in the write-ahead log, and then in the
    /// database.
    pub fn admit(&self, bytes: u64) -> Result<()> {
        if self.spare()? <= bytes * 2 {
            return Err(StoreError::Full);
        }
        self.fill_reserve().map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StoreError::Full,
            _ => StoreError::failed(format!("cannot write {}: {error}", self.reserve.display())),
        })
    }

    /// Returns whether there was a reserve to give up.
    pub fn give_up_reserve(&self) -> bool {
        fs::remove_file(&self.reserve).is_ok()
    }

    pub fn give_up_reserve_if_full(&self) {
        if self.free().is_ok_and(|free| free < MARGIN_BYTES / 2) {
            self.give_up_reserve();
        }
    }

    #[allow(clippy::unnecessary_cast, reason = "the counts are narrower on macOS")]
    fn free(&self) -> Result<u64> {
        let disk = statvfs(&self.database).map_err(StoreError::failed)?;
        Ok(disk.blocks_available() as u64 * disk.fragment_size() as u64)
    }

    fn missing_from_reserve(&self) -> u64 {
        RESERVE_BYTES.saturating_sub(fs::metadata(&self.reserve).map_or(0, |file| file.len()))
    }

    /// Fills the reserve with noise, because a file system that compresses would give zeros no
    /// room.
    fn fill_reserve(&self) -> io::Result<()> {
        let missing = self.missing_from_reserve();
        if missing > 0 {
            let mut noise = blake3::Hasher::new().finalize_xof().take(missing);
            io::copy(&mut noise, &mut open_private(&self.reserve)?)?;
        }
        Ok(())
    }
}

/// Opens a file for appending, and creates it readable only by its owner.
pub fn open_private(path: &Path) -> io::Result<fs::File> {
    fs::OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
