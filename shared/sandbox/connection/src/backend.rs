//! What others provide: a place to run, and a way out.

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::SandboxError;

/// Bytes in both directions.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Starts and removes sandboxes.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Reaches the engine and builds the image if it is missing. Safe to repeat.
    async fn prepare(&self) -> Result<(), SandboxError>;

    async fn start(&self, owner: &Owner) -> Result<Started, SandboxError>;

    /// Text that is the same for sandboxes that start out alike, on any engine: it names the image
    /// and the operator's variables. None if that is not known.
    async fn likeness(&self, _id: &str) -> Result<Option<String>, SandboxError> {
        Ok(None)
    }

    /// Succeeds when the sandbox is already gone.
    async fn remove(&self, id: &str) -> Result<(), SandboxError>;

    /// The id and owner of each sandbox of this installation.
    async fn list(&self, installation: &str) -> Result<Vec<(String, Owner)>, SandboxError>;
}

/// The lease that a sandbox serves, by which a sweep tells orphans from live ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub installation: String,
    pub run: String,
    pub step: String,
    pub token: String,
}

pub struct Started {
    pub id: String,
    /// Leads to the daemon.
    pub stream: Box<dyn Stream>,
}

/// Serves connections that processes in the sandbox make to one of its loopback ports.
#[async_trait]
pub trait Tunnel: Send + Sync {
    /// The future is dropped when the sandbox goes.
    async fn serve(&self, stream: Box<dyn Stream>);
}
