//! Why an action did not complete.

use triyoke_connection::SandboxError;

use crate::BrowserError;

#[derive(Debug)]
pub enum ActionError {
    /// The action cannot be done on this page. The text is ready for the report.
    Refused(String),
    /// Like `Refused`, but the page may yet change so that it can be done.
    NotYet(String),
    /// A check may not do this. The text says what to do instead.
    Forbidden(String),
    /// Chromium refused a command, most often because the document went away. The text is
    /// untrusted.
    Protocol(String),
    /// A dialog blocks the page.
    Dialog,
    /// No answer came in time.
    Stuck,
    TabClosed,
    Crashed,
    Fatal(BrowserError),
}

impl ActionError {
    pub fn refused<T>(reason: impl Into<String>) -> Result<T, Self> {
        Err(Self::Refused(reason.into()))
    }
}

impl From<SandboxError> for ActionError {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Refused(reason) => Self::Refused(reason),
            lost => Self::Fatal(lost.into()),
        }
    }
}
