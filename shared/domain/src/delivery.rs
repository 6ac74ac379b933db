//! How the push of a run's app stands. It follows the run's end, and does not change its status.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Delivery {
    /// It has not been tried yet.
    Pending,
    /// The last attempt failed, and another will be made.
    Retrying { reason: String },
    Delivered {
        remote: String,
        branch: String,
        pull_request: Option<String>,
    },
    /// It has been given up.
    Failed { reason: String },
}

impl Delivery {
    pub fn is_delivered(&self) -> bool {
        matches!(self, Self::Delivered { .. })
    }

    /// Whether a further attempt is to come.
    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Pending | Self::Retrying { .. })
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.write_str("Not delivered yet: the push is still to be made"),
            Self::Retrying { reason } => {
                write!(f, "Not delivered yet, and it will be tried again: {reason}")
            }
            Self::Failed { reason } => write!(f, "Not delivered: {reason}"),
            Self::Delivered {
                remote,
                branch,
                pull_request,
            } => {
                write!(f, "Delivered to {remote} as {branch}")?;
                pull_request
                    .iter()
                    .try_for_each(|url| write!(f, ", with the pull request {url}"))
            }
        }
    }
}
