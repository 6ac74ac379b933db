//! The handle through which everything is published and consumed.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    BrokerError, BrokerSettings, Consumer, DeadLetter, Message, Queue,
    amqp::Amqp,
    local::Local,
    transport::{Destination, Receipt, Result, Transport},
};

/// A handle to the queues. Clones share their connections.
#[derive(Clone)]
pub struct Broker(Arc<dyn Transport>);

impl Broker {
    /// Queues in this process's memory. Nothing outside can listen, so events go nowhere and
    /// replies are unroutable.
    pub fn local() -> Self {
        Self(Arc::new(Local::default()))
    }

    /// Connects to RabbitMQ and declares the queues. An unreachable server is reported at once.
    pub async fn amqp(settings: &BrokerSettings) -> Result<Self> {
        Ok(Self(Arc::new(Amqp::open(settings).await?)))
    }

    /// Whether the queues are in this process, so that nobody could hear an event.
    pub fn is_local(&self) -> bool {
        self.0.is_local()
    }

    /// Returns once the queue holds the message durably.
    pub async fn publish(&self, queue: &Queue, message: Message) -> Result<()> {
        self.0.send(Destination::Queue(queue), message).await
    }

    /// Sends to a queue of the sender's, or fails with [`BrokerError::Unroutable`] if there is
    /// none.
    pub async fn reply(&self, reply_to: &str, message: Message) -> Result<()> {
        // Otherwise a sender could have Triyoke write, under Triyoke's account, to queues that it
        // may not write to.
        if Queue::named(reply_to).is_some() {
            return Err(BrokerError::Refused(format!(
                "reply_to names {reply_to:?}, one of Triyoke's own queues"
            )));
        }
        self.0.send(Destination::Reply(reply_to), message).await
    }

    /// Sends to whoever is bound to the events exchange, which may be nobody.
    pub async fn emit(&self, routing_key: &str, message: Message) -> Result<()> {
        self.0.send(Destination::Event(routing_key), message).await
    }

    pub fn consume(&self, queue: &Queue) -> Consumer {
        Consumer {
            transport: self.0.clone(),
            queue: queue.clone(),
            subscription: self.0.subscribe(queue.clone()),
        }
    }

    /// Up to `limit` dead letters, oldest first. They stay where they are.
    pub async fn dead_letters(&self, limit: usize) -> Result<Vec<DeadLetter>> {
        let (messages, receipts): (Vec<_>, _) =
            self.0.take(&Queue::Dead, limit).await?.into_iter().unzip();
        self.give_back(receipts).await?;
        Ok(messages.into_iter().map(DeadLetter::unwrap).collect())
    }

    /// Sends the dead letters that `chosen` accepts back to their queues, and counts them.
    /// `chosen` also gets each one's number in the listing, from 1.
    pub async fn requeue_dead(&self, chosen: impl Fn(usize, &DeadLetter) -> bool) -> Result<usize> {
        let mut requeued = 0;
        let mut kept = Vec::new();
        let taken = self.0.take(&Queue::Dead, usize::MAX).await?;
        for (number, (message, receipt)) in (1..).zip(taken) {
            let letter = DeadLetter::unwrap(message);
            if let Some(queue) = &letter.queue
                && chosen(number, &letter)
            {
                self.publish(queue, letter.message).await?;
                receipt.ack().await?;
                requeued += 1;
            } else {
                kept.push(receipt);
            }
        }
        self.give_back(kept).await?;
        Ok(requeued)
    }

    /// Whether a message could be published now. It reconnects if need be, but does not wait
    /// through an outage.
    pub async fn is_ready(&self) -> bool {
        self.0.is_ready().await
    }

    /// How many messages no consumer holds yet.
    pub async fn waiting(&self, queue: &Queue) -> Result<usize> {
        self.0.waiting(queue).await
    }

    /// Returns dead letters to their queue. RabbitMQ does not confirm that, so this waits a little
    /// for the next listing to be whole.
    async fn give_back(&self, receipts: Vec<Box<dyn Receipt>>) -> Result<()> {
        let count = receipts.len();
        for receipt in receipts {
            receipt.release().await;
        }
        for _ in 0..100 {
            if self.waiting(&Queue::Dead).await? >= count {
                break;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").finish_non_exhaustive()
    }
}
