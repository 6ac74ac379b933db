//! The errors of the service, which are the same through a server and on the store.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::JobError;
use triyoke_git::GitError;
use triyoke_runs::RunsError;

/// A call that failed. `detail` names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct ServiceError {
    pub kind: ErrorKind,
    pub detail: String,
}

/// What went wrong, for programs. Each has one HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    WrongStatus,
    KeyReused,
    TooLarge,
    Refused,
    Internal,
    Unavailable,
}

impl ErrorKind {
    pub fn because(self, detail: impl ToString) -> ServiceError {
        ServiceError {
            kind: self,
            detail: detail.to_string(),
        }
    }

    pub fn status(self) -> u16 {
        match self {
            Self::Malformed => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::WrongMethod => 405,
            Self::TooSlow => 408,
            Self::WrongStatus | Self::KeyReused => 409,
            Self::TooLarge => 413,
            Self::Refused => 422,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}

impl ServiceError {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::TooSlow)
    }

    /// Whether the request or the caller's set-up is at fault, and not the service.
    pub fn is_callers_fault(&self) -> bool {
        self.kind.status() < 500
    }
}

impl From<RunsError> for ServiceError {
    fn from(error: RunsError) -> Self {
        let kind = match &error {
            RunsError::NotFound(_) | RunsError::NoApp(_) => ErrorKind::NotFound,
            RunsError::Refused(_) => ErrorKind::Refused,
            RunsError::Illegal(_) => ErrorKind::WrongStatus,
            RunsError::KeyReused(_) => ErrorKind::KeyReused,
            other if other.is_transient() => ErrorKind::Unavailable,
            _ => ErrorKind::Internal,
        };
        kind.because(error)
    }
}

impl From<GitError> for ServiceError {
    fn from(error: GitError) -> Self {
        if error.is_transient() {
            ErrorKind::Unavailable
        } else {
            ErrorKind::Internal
        }
        .because(error)
    }
}

impl From<JobError> for ServiceError {
    fn from(error: JobError) -> Self {
        ErrorKind::Refused.because(error)
    }
}
