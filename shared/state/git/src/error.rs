//! Why work with git failed.

use std::{io, time::Duration};

use triyoke_egress::Incident;

use crate::limits::MAX_REPOSITORY_BYTES;

/// No variant ever holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    /// The input or a setting is at fault, and trying again will not help.
    #[error("{0}")]
    Refused(String),
    /// The remote does not let the login in. That lasts until someone renews the token or widens
    /// its permissions.
    #[error("{0}")]
    Denied(String),
    /// The network or the remote is at fault for now.
    #[error("{0}")]
    Unavailable(String),
    /// The remote wants no request for a while.
    #[error("{reason}")]
    Limited { reason: String, rest: Duration },
    #[error("the repository is larger than {} MiB with its history, submodules and Git LFS files; use a smaller one", MAX_REPOSITORY_BYTES >> 20)]
    TooLarge,
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
    #[error("cannot run git: {0}; install git 2.32 or later")]
    NoGit(io::Error),
    #[error("cannot work on the repository's files: {0}")]
    Io(#[from] io::Error),
}

impl GitError {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_) | Self::Limited { .. } | Self::Io(_)
        )
    }

    /// Says what was being done, and keeps the kind of error.
    pub(crate) fn within(self, doing: &str) -> Self {
        match self {
            Self::Refused(cause) => Self::Refused(format!("{doing}: {cause}")),
            Self::Denied(cause) => Self::Denied(format!("{doing}: {cause}")),
            Self::Unavailable(cause) => Self::Unavailable(format!("{doing}: {cause}")),
            other => other.explain(|cause| format!("{doing}: {cause}")),
        }
    }

    /// Replaces git's own complaint with `advice`, and keeps every other error.
    pub(crate) fn explain(self, advice: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Failed { message, .. } => Self::Refused(advice(&message)),
            other => other,
        }
    }
}

impl From<Incident> for GitError {
    fn from(incident: Incident) -> Self {
        match incident {
            Incident::Refused { reason, .. } => Self::Refused(reason),
            outage => Self::Unavailable(outage.to_string()),
        }
    }
}
