//! How a command ends.

use std::fmt::Display;

use triyoke_client::ServiceError;
use triyoke_domain::{JobError, Status};
use triyoke_runs::{RunView, RunsError};

pub type Result<T = Exit> = std::result::Result<T, CommandError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The run failed, is paused or was cancelled, or its app is not delivered.
    NotPassed = 1,
    /// Bad input or set-up.
    Refused = 2,
    Error = 3,
}

/// The message names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CommandError {
    pub exit: Exit,
    pub message: String,
}

impl CommandError {
    pub fn refused(cause: impl Display) -> Self {
        Self {
            exit: Exit::Refused,
            message: cause.to_string(),
        }
    }

    pub fn error(cause: impl Display) -> Self {
        Self {
            exit: Exit::Error,
            message: cause.to_string(),
        }
    }

    /// Says where the fault is, such as a file or a line.
    pub fn at(self, place: impl Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Passed | Status::Unverified => Self::Success,
            Status::Error => Self::Error,
            Status::Queued
            | Status::Running
            | Status::Paused
            | Status::Failed
            | Status::Cancelled => Self::NotPassed,
        }
    }
}

impl From<&RunView> for Exit {
    fn from(run: &RunView) -> Self {
        match &run.delivery {
            Some(delivery) if !delivery.is_delivered() => Self::NotPassed,
            _ => run.status.into(),
        }
    }
}

impl From<ServiceError> for CommandError {
    /// A service that cannot be reached is a matter of set-up.
    fn from(error: ServiceError) -> Self {
        if error.is_callers_fault() || error.is_transient() {
            Self::refused(error)
        } else {
            Self::error(error)
        }
    }
}

impl From<RunsError> for CommandError {
    fn from(error: RunsError) -> Self {
        ServiceError::from(error).into()
    }
}

macro_rules! refusals {
    ($($error:ty),*) => {$(
        impl From<$error> for CommandError {
            fn from(error: $error) -> Self {
                Self::refused(error)
            }
        }
    )*};
}

refusals!(
    JobError,
    triyoke_broker::BrokerError,
    triyoke_engine::EngineError,
    triyoke_git::GitError,
    triyoke_model::SetupError,
    triyoke_runtime::SetupError,
    triyoke_store::StoreError
);
