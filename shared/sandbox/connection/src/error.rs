//! Why a call to a sandbox failed.

use std::io;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SandboxError {
    /// The call failed and the sandbox is fine: tell the model, in these words.
    #[error("{0}")]
    Refused(String),
    /// The sandbox ended, fell silent or broke the protocol: go on in a new one.
    #[error("the sandbox is gone: {0}")]
    Gone(String),
    /// The engine failed in a way that may pass: try again later.
    #[error("{0}")]
    Unavailable(String),
    /// The operator must change something, which the message names.
    #[error("{0}")]
    Setup(String),
    /// A restore could not get a blob from the caller.
    #[error("cannot restore the workspace without blob {hash}: {cause}")]
    Blob { hash: String, cause: String },
}

impl SandboxError {
    pub(crate) fn broken(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidInput => {
                Self::Refused(format!("The call is too large: {error}."))
            }
            io::ErrorKind::InvalidData => {
                Self::Gone(format!("its daemon broke the protocol: {error}"))
            }
            _ => Self::Gone("the connection closed".to_owned()),
        }
    }

    pub(crate) fn violation(what: &str) -> Self {
        Self::Gone(format!("its daemon broke the protocol: it sent {what}"))
    }
}
