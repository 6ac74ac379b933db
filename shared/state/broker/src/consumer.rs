//! Taking messages from a queue, and settling them.

use std::sync::Arc;

use crate::{
    DeadLetter, Message, Queue,
    transport::{Destination, Receipt, Result, Subscription, Transport},
};

/// Takes messages from one queue, from the first call of [`Consumer::next`] on.
pub struct Consumer {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) queue: Queue,
    pub(crate) subscription: Box<dyn Subscription>,
}

/// A message to settle. Dropping it, or losing the connection, returns the message to its queue.
pub struct Delivery {
    pub message: Message,
    transport: Arc<dyn Transport>,
    queue: Queue,
    receipt: Box<dyn Receipt>,
}

impl Consumer {
    /// Waits for a message, through any outage. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Delivery {
        let (message, receipt) = self.subscription.next().await;
        Delivery {
            message,
            transport: self.transport.clone(),
            queue: self.queue.clone(),
            receipt,
        }
    }

    /// Leaves all messages to other consumers until `next` is called again. Deliveries in hand can
    /// still be settled.
    pub async fn pause(&mut self) {
        self.subscription.pause().await;
    }
}

impl Delivery {
    /// Removes the message from its queue. After an error it will be delivered again.
    pub async fn ack(self) -> Result<()> {
        self.receipt.ack().await
    }

    /// Moves the message to the dead letters. After an error it will be delivered again.
    pub async fn dead_letter(self, reason: &str) -> Result<()> {
        let message = DeadLetter::wrap(self.message, &self.queue, reason);
        self.transport
            .send(Destination::Queue(&Queue::Dead), message)
            .await?;
        self.receipt.ack().await
    }
}
