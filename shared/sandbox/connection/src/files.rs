//! Files. A path is relative to the workdir, or absolute.

use bytes::Bytes;
use tokio::io::AsyncReadExt;
use triyoke_protocol::{Request, limits};

use crate::{
    Sandbox, SandboxError,
    connection::{TRANSFER_PATIENCE, reply},
};

const DEFAULT_LINES: u64 = 2000;

impl Sandbox {
    /// Numbered lines, counted from 1, within [`limits::VIEW_BYTES`], and how to see more. Lists a
    /// folder.
    pub async fn read_text(
        &self,
        path: &str,
        first_line: Option<u64>,
        max_lines: Option<u64>,
    ) -> Result<String, SandboxError> {
        let first_line = first_line.unwrap_or(1);
        let max_lines = max_lines.unwrap_or(DEFAULT_LINES);
        self.call(&Request::ReadText {
            path: self.located(path),
            first_line,
            max_lines,
        })
        .await
    }

    /// The whole file. One that is over `max` bytes is refused unread.
    pub async fn read_bytes(&self, path: &str, max: u64) -> Result<Bytes, SandboxError> {
        self.within(TRANSFER_PATIENCE, async {
            let mut channel = self
                .begin(&Request::ReadBytes {
                    path: self.located(path),
                    max,
                })
                .await?;
            let length: u64 = reply(&mut channel).await?;
            if length > max {
                return Err(SandboxError::violation("a file over the limit"));
            }
            let mut bytes = Vec::with_capacity(length as usize);
            channel
                .take(length)
                .read_to_end(&mut bytes)
                .await
                .map_err(SandboxError::broken)?;
            if (bytes.len() as u64) < length {
                // Only a live daemon can answer this, which tells a shrunken file from a lost
                // sandbox.
                self.open::<u64>(&Request::ReadBytes {
                    path: self.located(path),
                    max,
                })
                .await?;
                return Err(SandboxError::Refused(format!(
                    "{path} changed while it was read. Try again."
                )));
            }
            Ok(bytes.into())
        })
        .await
    }

    /// Makes missing folders, keeps the mode of a file that is there, and writes all or nothing.
    pub async fn write_file(
        &self,
        path: &str,
        content: impl AsRef<[u8]>,
    ) -> Result<(), SandboxError> {
        let content = content.as_ref();
        let request = Request::WriteFile {
            path: self.located(path),
            length: content.len() as u64,
        };
        self.call_with(&request, content, TRANSFER_PATIENCE).await
    }

    /// Replaces `old`, which must occur once unless `replace_all` is set, and says what was done.
    pub async fn edit_file(
        &self,
        path: &str,
        old: &str,
        new: &str,
        replace_all: bool,
    ) -> Result<String, SandboxError> {
        if old.len().max(new.len()) > limits::TEXT_BYTES {
            let limit = limits::TEXT_BYTES;
            return Err(SandboxError::Refused(format!(
                "An edit is limited to {limit} bytes. Write the whole file."
            )));
        }
        self.call(&Request::EditFile {
            path: self.located(path),
            old: old.to_owned(),
            new: new.to_owned(),
            replace_all,
        })
        .await
    }

    /// `path` as the daemon needs it, which knows only the workspace.
    fn located(&self, path: &str) -> String {
        match self.inner.workdir.get() {
            Some(folder) if !path.starts_with('/') => format!("{folder}/{path}"),
            _ => path.to_owned(),
        }
    }
}
