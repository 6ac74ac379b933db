//! Moves what package managers have downloaded from one sandbox to another.
//!
//! Only their download caches travel, never what was installed, since an agent's sandbox is among
//! them. All of it is an optimisation: an image without `tar` downloads again.

use std::{sync::atomic::Ordering, time::Duration};

use bytes::Bytes;
use triyoke_connection::{Command, SandboxError};

use crate::{Result, Workspace};

const LIST: &str = include_str!("scripts/list-downloads.sh");
const PACK: &str = include_str!("scripts/pack-downloads.sh");
const KNOWN: &str = "/tmp/.triyoke-downloads";
const ARCHIVE: &str = "/tmp/.triyoke-downloads.tar";
const DEADLINE: Duration = Duration::from_secs(300);

/// Files that a sandbox has downloaded since it was last asked.
pub struct Downloads {
    /// The same for sandboxes that downloaded the same files.
    pub digest: String,
    pub archive: Bytes,
}

impl Workspace {
    /// Whether the sandbox has used the network since this was last asked. It costs no call to the
    /// sandbox.
    pub fn may_have_downloaded(&self) -> bool {
        let activity = self.proxy.activity();
        self.seen_activity.swap(activity, Ordering::Relaxed) != activity
    }

    /// The new downloads, if there are any and they fit in `room` bytes, and the sandbox's notices
    /// for the agent.
    pub async fn pack_downloads(&self, room: u64) -> Result<(Option<Downloads>, Vec<String>)> {
        let script = format!(
            "exec 2>/dev/null; known={KNOWN} archive={ARCHIVE} room={room}\n{LIST}\n{PACK}"
        );
        let Some(output) = unless_refused(
            self.sandbox
                .run(Command::new(script).timeout(DEADLINE))
                .await,
        )?
        else {
            return Ok(Default::default());
        };
        let digest = output.text.trim().to_owned();
        let mut notices = output.notices;
        if !output.exit.success() || !(40..=64).contains(&digest.len()) {
            return Ok((None, notices));
        }
        let archive = unless_refused(self.sandbox.read_bytes(ARCHIVE, room).await)?;
        let removed = unless_refused(
            self.sandbox
                .run(Command::new(format!("rm -f {ARCHIVE}")))
                .await,
        )?;
        notices.extend(removed.into_iter().flat_map(|output| output.notices));
        Ok((
            archive.map(|archive| Downloads { digest, archive }),
            notices,
        ))
    }

    pub async fn unpack_downloads(&self, archive: Bytes) -> Result<()> {
        unless_refused(self.sandbox.write_file(ARCHIVE, archive).await)?;
        let script = format!("{LIST}\ntar -xf {ARCHIVE}; rm -f {ARCHIVE}; list >{KNOWN}");
        unless_refused(
            self.sandbox
                .run(Command::new(script).timeout(DEADLINE))
                .await,
        )?;
        // Otherwise npm asks the registry about each package that it already has.
        self.sandbox.set_env("npm_config_prefer_offline", "true");
        Ok(())
    }
}

pub(crate) fn unless_refused<T>(
    result: Result<T, SandboxError>,
) -> Result<Option<T>, SandboxError> {
    match result {
        Err(SandboxError::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}
