//! Streams a set-up's files out of a sandbox, and into another. The worker never unpacks them.

use std::{io, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout, timeout_at},
};
use triyoke_connection::Piped;

use super::{Archive, Layer, SetUp};
use crate::{Result, Workspace, downloads::unless_refused, surroundings::at_root};

/// Bash functions, which do nothing until they are called.
const FUNCTIONS: &str = include_str!("../scripts/kept.sh");
/// A reset spares this folder.
const NOTES: &str = "/tmp/.triyoke-kept";
/// A piped process has no exit code, so it ends its standard error with this if it succeeds.
const DONE: &str = "triyoke-done";
const DEADLINE: Duration = Duration::from_secs(600);
const PIECE_BYTES: u64 = 1 << 20;
const NOTE_BYTES: u64 = 4096;

/// A script that calls one of [`FUNCTIONS`].
pub(super) fn calling(function: &str) -> String {
    format!("notes={NOTES}\n{FUNCTIONS}\n{function}")
}

impl Workspace {
    /// None if the layer holds nothing, or would not serve another sandbox.
    pub(super) async fn archive(&self, layer: Layer, set_up: &SetUp) -> Result<Option<Archive>> {
        let listing = match layer {
            Layer::Whole => "list_whole",
            Layer::Dependencies => "list_dependencies",
        };
        let listing = at_root(calling(listing))
            .stdin(set_up.ended.clone().unwrap_or_default())
            .timeout(DEADLINE);
        let listed = unless_refused(self.sandbox.run(listing).await)?;
        if !listed.is_some_and(|output| output.exit.success()) {
            return Ok(None);
        }
        let packing = calling(&format!("pack\necho {DONE} >&2"));
        let piped = unless_refused(self.sandbox.spawn_piped(packing).await)?;
        let deadline = Instant::now() + DEADLINE;
        let next = move |mut piped: Piped| async move {
            let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
            let mut source = (&mut piped).take(PIECE_BYTES);
            if timeout_at(deadline, source.read_to_end(&mut piece)).await?? == 0 {
                return require_done(&piped).await.map(|()| None);
            }
            Ok(Some((piece.into(), piped)))
        };
        Ok(piped.map(|piped| stream::try_unfold(piped, next).boxed()))
    }

    /// Whether all of `archive` was unpacked. If not, some of it may have been.
    pub(super) async fn unpack(&self, layer: Layer, mut archive: Archive) -> Result<bool> {
        let function = match layer {
            Layer::Whole => "unpack_whole",
            Layer::Dependencies => "unpack_dependencies",
        };
        let script = calling(&format!(
            "trap 'cat >/dev/null' EXIT\n{function}\necho {DONE} >&2"
        ));
        let Some(mut piped) = unless_refused(self.sandbox.spawn_piped(script).await)? else {
            return Ok(false);
        };
        let unpacking = async {
            let sending = async {
                while let Some(piece) = archive.try_next().await? {
                    piped.write_all(&piece).await?;
                }
                io::Result::Ok(())
            };
            let sent = sending.await;
            // Even after a failure, the script must have ended before the sandbox is reset.
            piped.shutdown().await?;
            tokio::io::copy(&mut piped, &mut tokio::io::sink()).await?;
            sent.and(require_done(&piped).await)
        };
        let unpacked = async { timeout(DEADLINE, unpacking).await? }.await;
        let warn = |error: &io::Error| tracing::warn!(%error, "cannot restore a kept set-up");
        Ok(unpacked.inspect_err(warn).is_ok())
    }

    /// What the set-up that was restored had left running.
    pub(super) async fn noted_ending(&self) -> Result<Option<String>> {
        let path = format!("{NOTES}/ended");
        let note = unless_refused(self.sandbox.read_bytes(&path, NOTE_BYTES).await)?;
        let note = note.filter(|note| !note.is_empty());
        Ok(note.map(|note| String::from_utf8_lossy(&note).into_owned()))
    }

    /// Whether all is here that the set-up whose dependencies were restored had made beside them.
    pub(super) async fn has_made_as_much(&self) -> Result<bool> {
        let checking = at_root(calling("has_made_as_much"));
        Ok(self.sandbox.run(checking).await?.exit.success())
    }

    /// Notes the time before a set-up, and returns the commit's id and its files, as git lists them.
    pub(super) async fn begin_setup(&self, max: u64) -> Result<Option<String>> {
        let output = self.sandbox.run(at_root(calling("begin"))).await?;
        if !output.exit.success() {
            return Ok(None);
        }
        let path = format!("{NOTES}/commit");
        let listing = unless_refused(self.sandbox.read_bytes(&path, max).await)?;
        Ok(listing.map(|listing| String::from_utf8_lossy(&listing).into_owned()))
    }
}

async fn require_done(piped: &Piped) -> io::Result<()> {
    let said = piped.stderr().tail().await.map_err(io::Error::other)?;
    match said.trim_end().ends_with(DONE) {
        true => Ok(()),
        false => Err(io::Error::other("tar failed in the sandbox")),
    }
}
