use std::{fmt, sync::Arc};

use crate::{
    BrokerError, BrokerSettings, Consumer, DeadLetter, Message, Queue,
    local::Local,
    transport::{Destination, Result, Transport},
};

/// A handle to the queues. Clones share their connections.
#[derive(Clone)]
pub struct Broker(Arc<dyn Transport>);

impl Broker {
    /// Queues in this process's memory. Nothing outside can listen, so events go nowhere and replies are unroutable.
    pub fn local() -> Self {
        Self(Arc::new(Local::default()))
    }

    /// Connects to RabbitMQ and declares the queues. An unreachable server is reported at once.
    pub async fn amqp(_settings: &BrokerSettings) -> Result<Self> {
        Err(BrokerError::Settings("this build has only in-process queues".into()))
    }

    /// Returns once the queue holds the message durably.
    pub async fn publish(&self, queue: &Queue, message: Message) -> Result<()> {
        self.0.send(Destination::Queue(queue), message).await
    }

    /// Sends to a queue of the sender's, or fails with [`BrokerError::Unroutable`] if there is none.
    pub async fn reply(&self, reply_to: &str, message: Message) -> Result<()> {
        self.0.send(Destination::Reply(reply_to), message).await
    }

    /// Sends to whoever is bound to the events exchange, which may be nobody.
    pub async fn emit(&self, routing_key: &str, message: Message) -> Result<()> {
        self.0.send(Destination::Event(routing_key), message).await
    }

    pub fn consume(&self, queue: &Queue) -> Consumer {
        Consumer { broker: self.clone(), queue: queue.clone(), subscription: self.0.subscribe(queue.clone()) }
    }

    /// Up to `limit` dead letters, oldest first. They stay where they are.
    pub async fn dead_letters(&self, limit: usize) -> Result<Vec<DeadLetter>> {
        let mut letters = Vec::new();
        for (message, receipt) in self.0.take(&Queue::Dead, limit).await? {
            letters.push(DeadLetter::unwrap(message));
            receipt.release().await;
        }
        Ok(letters)
    }

    /// Sends the dead letters that `chosen` accepts back to their queues, and counts them.
    pub async fn requeue_dead(&self, mut chosen: impl FnMut(&DeadLetter) -> bool) -> Result<usize> {
        let mut requeued = 0;
        for (message, receipt) in self.0.take(&Queue::Dead, usize::MAX).await? {
            let letter = DeadLetter::unwrap(message);
            match &letter.queue {
                Some(queue) if chosen(&letter) => {
                    self.publish(queue, letter.message).await?;
                    receipt.ack().await?;
                    requeued += 1;
                }
                _ => receipt.release().await,
            }
        }
        Ok(requeued)
    }

    /// Whether a message could be published now. It reconnects if need be, but does not wait through an outage.
    pub async fn is_ready(&self) -> bool {
        self.0.is_ready().await
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").finish_non_exhaustive()
    }
}
