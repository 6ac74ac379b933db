//! What the loop needs of an extension's tool.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_connection::SandboxError;
use triyoke_tool::Returned;
use triyoke_transcript::ToolSpec;

/// A tool of a skill or an MCP server. Unlike a role's own tools, it sees nothing of the
/// conversation.
#[async_trait]
pub trait ExtensionTool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    async fn call(&self, input: &Value) -> Result<Returned>;
}

/// A fault that interrupts the step. A server's own faults are told to the model instead.
#[derive(Debug, thiserror::Error)]
pub enum ExtensionError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("a stdio MCP server has no sandbox to run in")]
    NoSandbox,
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

pub(crate) type Result<T, E = ExtensionError> = std::result::Result<T, E>;
