//! What tells, without reading a file, that it is as it was.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime},
};

/// Longer than any file system's tick.
const SETTLING: Duration = Duration::from_secs(3);
/// Longer than the kernel's tick, which is that of a file system whose times have fractions.
const FINE_TICK: Duration = Duration::from_millis(11);
const COARSE_TICK: Duration = Duration::from_millis(1011);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// The change time, which unlike the modification time cannot be set back.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self {
            inode: found.ino(),
            size: found.len(),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    /// A file that changed just now can change again within the same tick, and keep its stamp.
    pub fn is_settled(&self) -> bool {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(self.changed.0.unsigned_abs());
        changed.elapsed().is_ok_and(|age| age > SETTLING)
    }

    /// How long from now until any change to this file is sure to change its stamp.
    pub fn time_to_next_tick(&self) -> Duration {
        let (seconds, nanos) = self.changed;
        let tick = if nanos == 0 { COARSE_TICK } else { FINE_TICK };
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.unsigned_abs(), nanos as u32);
        tick.saturating_sub(changed.elapsed().unwrap_or_default())
    }
}
