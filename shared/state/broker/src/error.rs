//! Why a call to the broker failed.

/// Why an operation failed. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokerError {
    /// The set-up is wrong, and trying again will not help.
    #[error("{0}")]
    Settings(String),
    /// A message whose publishing ends so may or may not have arrived.
    #[error("cannot reach RabbitMQ ({0}); check that it is running and that its address is right")]
    Unavailable(String),
    #[error("no queue is named {0:?}; declare it before naming it in reply_to")]
    Unroutable(String),
    /// The message cannot be sent as it is.
    #[error("the message was refused: {0}")]
    Refused(String),
}

impl BrokerError {
    /// Whether the same operation may succeed later, with no change of settings.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }
}
