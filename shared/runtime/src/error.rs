use std::fmt::Display;

/// Something that the operator must put right before any work can start. The message names the
/// remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl SetupError {
    /// The exit code for bad input or set-up.
    pub const EXIT_CODE: u8 = 2;

    pub fn of(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}
