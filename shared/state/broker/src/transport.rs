//! What RabbitMQ and the in-process queues each provide. The public types document the behaviour.

use async_trait::async_trait;

use crate::{BrokerError, Message, Queue};

pub(crate) type Result<T> = std::result::Result<T, BrokerError>;

/// A message that is out of its queue for now.
pub(crate) type Held = (Message, Box<dyn Receipt>);

#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    Queue(&'a Queue),
    Reply(&'a str),
    Event(&'a str),
}

#[async_trait]
pub(crate) trait Transport: Send + Sync {
    async fn send(&self, destination: Destination<'_>, message: Message) -> Result<()>;
    fn subscribe(&self, queue: Queue) -> Box<dyn Subscription>;
    /// Takes up to `limit` of the messages that are waiting, oldest first.
    async fn take(&self, queue: &Queue, limit: usize) -> Result<Vec<Held>>;
    async fn waiting(&self, queue: &Queue) -> Result<usize>;
    async fn is_ready(&self) -> bool;

    fn is_local(&self) -> bool {
        false
    }
}

#[async_trait]
pub(crate) trait Subscription: Send + Sync {
    async fn next(&mut self) -> Held;
    async fn pause(&mut self);
}

/// Dropping a receipt returns its message to the queue.
#[async_trait]
pub(crate) trait Receipt: Send + Sync {
    async fn ack(self: Box<Self>) -> Result<()>;
    /// Like dropping, but whatever is asked of the transport afterwards comes after it.
    async fn release(self: Box<Self>);
}
