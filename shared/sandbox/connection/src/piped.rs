//! A process that the worker talks to, such as a browser or an MCP server.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use triyoke_protocol::{Channel, PipedId, Request};

use crate::{Sandbox, SandboxError};

/// Writes go to the process's standard input and reads come from its standard output. It outlives
/// [`Sandbox::stop_all`], and is ended with all that it started when this is dropped.
pub struct Piped {
    channel: Channel,
    stderr: PipedStderr,
}

/// Reads the standard error of a [`Piped`] process, for as long as that value lives.
#[derive(Clone)]
pub struct PipedStderr {
    sandbox: Sandbox,
    id: PipedId,
}

impl Sandbox {
    pub async fn spawn_piped(&self, script: impl Into<String>) -> Result<Piped, SandboxError> {
        let (id, channel) = self
            .open(&Request::SpawnPiped(self.script(script.into(), None)))
            .await?;
        Ok(Piped {
            channel,
            stderr: PipedStderr {
                sandbox: self.clone(),
                id,
            },
        })
    }
}

impl Piped {
    /// A handle that still works once the stream has been split or moved.
    pub fn stderr(&self) -> PipedStderr {
        self.stderr.clone()
    }
}

impl PipedStderr {
    /// The first and last few kilobytes.
    pub async fn tail(&self) -> Result<String, SandboxError> {
        self.sandbox.call(&Request::PipedStderr(self.id)).await
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let PipedStderr { sandbox, id } = self.stderr();
        self.stderr
            .sandbox
            .inner
            .runtime
            .spawn(async move { sandbox.call::<()>(&Request::StopPiped(id)).await });
    }
}

impl AsyncRead for Piped {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Piped {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.channel).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_shutdown(cx)
    }
}
