//! Which errors of a send are worth another attempt.

use std::time::Duration;

use triyoke_broker::BrokerError;
use triyoke_domain::JobError;
use triyoke_egress::Incident;
use triyoke_git::GitError;
use triyoke_runs::RunsError;

/// Why an announcement did not arrive, or a remote could not be seen.
#[derive(Debug, PartialEq)]
pub enum SendError {
    /// A later attempt may get through.
    Transient(String),
    /// The same, once the operator has renewed a login or widened its permissions.
    Denied(String),
    /// The same, after a rest that the server has asked for.
    Limited {
        reason: String,
        rest: Duration,
    },
    Permanent(String),
    /// Its receiver has too many calls in flight, or this process has no RabbitMQ.
    NotTried,
}

impl SendError {
    pub(crate) fn new(is_transient: bool, reason: impl ToString) -> Self {
        if is_transient {
            Self::Transient(reason.to_string())
        } else {
            Self::Permanent(reason.to_string())
        }
    }

    /// The same kind of error, with another reason.
    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        match &mut self {
            Self::Transient(reason)
            | Self::Denied(reason)
            | Self::Limited { reason, .. }
            | Self::Permanent(reason) => *reason = reword(reason),
            Self::NotTried => {}
        }
        self
    }
}

impl From<BrokerError> for SendError {
    fn from(error: BrokerError) -> Self {
        // A missing permission is the operator's to put right, and must not cost anyone a result.
        Self::new(
            !matches!(error, BrokerError::Unroutable(_) | BrokerError::Refused(_)),
            error,
        )
    }
}

impl From<Incident> for SendError {
    fn from(incident: Incident) -> Self {
        Self::new(!matches!(incident, Incident::Refused { .. }), incident)
    }
}

impl From<RunsError> for SendError {
    fn from(error: RunsError) -> Self {
        Self::new(
            error.is_transient() || matches!(error, RunsError::NewerFormat { .. }),
            error,
        )
    }
}

impl From<GitError> for SendError {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Limited { reason, rest } => Self::Limited { reason, rest },
            // The operator can install git too.
            GitError::NoGit(_) | GitError::Denied(_) => Self::Denied(error.to_string()),
            _ => Self::new(error.is_transient(), error),
        }
    }
}

/// The job passed these checks when it was taken, so this courier's settings differ. Another's may
/// not.
impl From<JobError> for SendError {
    fn from(error: JobError) -> Self {
        Self::Transient(error.0)
    }
}
