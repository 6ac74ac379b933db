//! Why a step stops short of an outcome. None of these is ever a verdict on the app.

use std::time::Duration;

use triyoke_browser::BrowserError;
use triyoke_connection::SandboxError;
use triyoke_domain::{PauseKind, Release};
use triyoke_extensions::ExtensionError;
use triyoke_model::SetupError;
use triyoke_runs::{CapReached, RunsError};
use triyoke_workspace::WorkspaceError;

pub type Result<T, E = Interrupt> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub enum Interrupt {
    /// Another attempt may succeed, on this worker or another.
    Release(Release),
    Pause {
        kind: PauseKind,
        reason: String,
        wake_after: Option<Duration>,
    },
    /// The run pauses at this cap.
    Capped(CapReached),
    /// This many bytes of work did not fit in the store.
    NoRoom(u64),
    /// No attempt can succeed.
    Abandon(String),
    /// The step is no longer this worker's.
    Fenced,
}

impl Interrupt {
    pub const HANDOVER: Self = Self::Release(Release::Handover);

    pub fn outage(cause: impl ToString) -> Self {
        Self::Release(Release::Outage {
            cause: cause.to_string(),
            at_least: Duration::ZERO,
        })
    }

    pub fn failure(cause: impl ToString) -> Self {
        Self::Release(Release::Failure(cause.to_string()))
    }

    /// Keeps the work until a person has put something right and resumes the run.
    pub fn blocked(reason: impl ToString) -> Self {
        Self::Pause {
            kind: PauseKind::Blocked,
            reason: reason.to_string(),
            wake_after: None,
        }
    }

    /// For a task that reached a worker of another role.
    pub fn misrouted() -> Self {
        Self::Abandon("the step reached a worker of the wrong role".to_owned())
    }
}

impl From<RunsError> for Interrupt {
    fn from(error: RunsError) -> Self {
        match error {
            RunsError::Fenced | RunsError::NotFound(_) => Self::Fenced,
            RunsError::NoRoom { bytes } => Self::NoRoom(bytes),
            RunsError::NewerFormat { .. } => Self::outage(error),
            _ if error.is_transient() => Self::outage(error),
            _ => Self::failure(error),
        }
    }
}

impl From<SandboxError> for Interrupt {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Unavailable(_) => Self::outage(error),
            SandboxError::Setup(_) => Self::blocked(error),
            SandboxError::Refused(_) | SandboxError::Gone(_) | SandboxError::Blob { .. } => {
                Self::failure(error)
            }
        }
    }
}

impl From<ExtensionError> for Interrupt {
    fn from(error: ExtensionError) -> Self {
        match error {
            ExtensionError::Sandbox(error) => error.into(),
            ExtensionError::NoSandbox | ExtensionError::Panicked(_) => Self::failure(error),
        }
    }
}

impl From<BrowserError> for Interrupt {
    fn from(error: BrowserError) -> Self {
        Self::failure(error)
    }
}

impl From<WorkspaceError> for Interrupt {
    fn from(error: WorkspaceError) -> Self {
        match error {
            WorkspaceError::Sandbox(error) => error.into(),
            WorkspaceError::Outage {
                cause,
                log,
                in_setup,
            } => Self::Release(Release::HostDown {
                cause,
                log,
                in_setup,
            }),
            WorkspaceError::Browser(_)
            | WorkspaceError::BrowserCrashes
            | WorkspaceError::Git(_) => Self::failure(error),
        }
    }
}

impl From<SetupError> for Interrupt {
    fn from(error: SetupError) -> Self {
        Self::blocked(error)
    }
}
