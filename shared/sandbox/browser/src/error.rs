//! The failures that are neither the model's nor the page's.

use triyoke_connection::SandboxError;

/// Broken infrastructure. A model's mistake or a page's fault is told in the call's report instead.
#[derive(Debug, Clone, thiserror::Error)]
pub enum BrowserError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(
        "Chromium did not start; check that the sandbox has chromium-headless-shell and enough memory: {0}"
    )]
    Launch(String),
}
