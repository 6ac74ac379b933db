//! Which errors of a send are worth another attempt.

use triyoke_broker::BrokerError;
use triyoke_domain::JobError;
use triyoke_egress::Incident;
use triyoke_git::GitError;
use triyoke_runs::RunsError;

/// Why an announcement did not arrive.
#[derive(Debug, PartialEq)]
pub(crate) enum SendError {
    /// A later attempt may get through.
    Transient(String),
    Permanent(String),
    /// Its receiver has too many calls in flight, or this process has no RabbitMQ.
    NotTried,
}

impl SendError {
    pub fn new(is_transient: bool, reason: impl ToString) -> Self {
        if is_transient {
            Self::Transient(reason.to_string())
        } else {
            Self::Permanent(reason.to_string())
        }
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
        // The operator can install git, and renew a token or widen its permissions.
        Self::new(
            error.is_transient() || matches!(error, GitError::NoGit(_) | GitError::Denied(_)),
            error,
        )
    }
}

/// The job passed these checks when it was taken, so this courier's settings differ. Another's may
/// not.
impl From<JobError> for SendError {
    fn from(error: JobError) -> Self {
        Self::Transient(error.0)
    }
}
