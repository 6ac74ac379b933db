//! Why a call to the store failed.

use std::fmt::Display;

/// Why an operation failed. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The set-up is wrong, and trying again will not help.
    #[error("{0}")]
    Settings(String),
    /// The store did not answer in time. A commit that ends so may or may not have been applied.
    #[error("cannot reach the store ({0}); check that it is running and that its address is right")]
    Unavailable(String),
    /// Nothing was written.
    #[error("the store is full; delete finished runs, or give it more space")]
    Full,
    #[error("cannot store {size} bytes in {name:?}: the limit is {limit}")]
    TooLarge {
        name: String,
        size: usize,
        limit: usize,
    },
    #[error(
        "the number for {0:?} is out of range: scores and counters must stay within 2^53 of zero"
    )]
    OutOfRange(String),
    #[error("{0} is damaged in the store; restore it from a backup")]
    Corrupt(String),
    #[error("the store failed: {0}")]
    Failed(String),
}

impl StoreError {
    /// Whether the same operation may succeed later, with no change of settings.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Full)
    }

    pub(crate) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }
}
