//! The disk limit, which most engines cannot enforce.

use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use nix::sys::statvfs::statvfs;

use super::{notices::Notices, processes::Processes};
use crate::size::size_in_words;

const TICK: Duration = Duration::from_millis(200);
/// Neighbours who free space can hide our growth from the file system's total, for this long at
/// most.
const TICKS_BETWEEN_WALKS: u32 = 150;
/// Growth that is let pass above the limit, so that commands that clean up can run.
const SLACK_BYTES: u64 = 1 << 20;
const FULL_BYTES: u64 = 1 << 20;

/// Ends the sandbox's processes whenever its files are over the limit and still growing.
///
/// Walking the folders is dear, so it is done only when their file systems have grown by enough.
pub async fn enforce(
    processes: Arc<Processes>,
    notices: Arc<Notices>,
    workspace: PathBuf,
    limit: u64,
) {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let folders = [workspace, std::env::temp_dir(), "/var/tmp".into()]
        .into_iter()
        .chain(home);
    // One of them may be a link to another, whose files must not count twice.
    let folders: HashSet<PathBuf> = folders
        .filter_map(|folder| folder.canonicalize().ok())
        .collect();
    let folders: Arc<[PathBuf]> = folders.into_iter().collect();
    let measure = || {
        let folders = folders.clone();
        async move {
            tokio::task::spawn_blocking(move || used_by(&folders))
                .await
                .unwrap_or_default()
        }
    };
    let mut total = used_on_devices(&folders);
    let mut used = measure().await;
    let mut ceiling = limit.max(used + SLACK_BYTES);
    loop {
        for _ in 0..TICKS_BETWEEN_WALKS {
            tokio::time::sleep(TICK).await;
            let previous = std::mem::replace(&mut total, used_on_devices(&folders));
            used += total.saturating_sub(previous);
            if used > ceiling || (ceiling > limit && total < previous) {
                break;
            }
        }
        used = measure().await;
        if used > ceiling {
            notices.add(format!(
                "The sandbox's files take {}, over its disk limit of {}, so its processes were ended. Delete what \
                 you do not need from the workspace, the home folder or /tmp.",
                size_in_words(used),
                size_in_words(limit)
            ));
            processes.kill_unspared().await;
            used = measure().await;
            ceiling = used + SLACK_BYTES;
        }
        ceiling = ceiling.min(if used < limit {
            limit
        } else {
            used + SLACK_BYTES
        });
    }
}

/// Says that the disk is full, as a volume can be that is smaller than the limit, or shared.
pub fn full_notice(workspace: &Path) -> Option<String> {
    let disk = statvfs(workspace).ok()?;
    let size = disk.blocks() * disk.fragment_size();
    (size > 0 && disk.blocks_available() * disk.fragment_size() < FULL_BYTES).then(|| {
        format!(
            "The sandbox's disk of {} is full. Delete what you do not need.",
            size_in_words(size)
        )
    })
}

fn used_on_devices(folders: &[PathBuf]) -> u64 {
    let mut devices = HashSet::new();
    let mut bytes = 0;
    for folder in folders {
        let Ok(found) = folder.metadata() else {
            continue;
        };
        let is_new = devices.insert(found.dev());
        if is_new && let Ok(disk) = statvfs(folder) {
            bytes += disk.blocks().saturating_sub(disk.blocks_free()) * disk.fragment_size();
        }
    }
    bytes
}

fn used_by(folders: &[PathBuf]) -> u64 {
    let mut pending = folders.to_vec();
    let mut seen = HashSet::new();
    let mut bytes = 0;
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else {
                continue;
            };
            let may_repeat = found.is_dir() || found.nlink() > 1;
            if may_repeat && !seen.insert((found.dev(), found.ino())) {
                continue;
            }
            bytes += found.blocks() * 512;
            if found.is_dir() && !folders.contains(&entry.path()) {
                pending.push(entry.path());
            }
        }
    }
    bytes
}
