//! Confirmed publishing, on a connection of its own: an alarm stalls it, and must not stall
//! acknowledgements.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use lapin::{BasicProperties, Confirmation, options::BasicPublishOptions};
use tokio::sync::Semaphore;

use super::{
    link::{Link, SharedChannel},
    pauses::pauses,
    topology, wire,
};
use crate::{
    BrokerError, BrokerSettings, EVENTS_EXCHANGE, Message, Queue,
    transport::{Destination, Result},
};

/// A returned message does not say which publish it answers, so each channel carries one at a time.
const MAX_CHANNELS: usize = 64;

pub struct Publisher {
    link: Link,
    idle: Mutex<Vec<SharedChannel>>,
    slots: Semaphore,
    retry_for: Duration,
}

impl Publisher {
    pub fn new(settings: &BrokerSettings) -> Result<Self> {
        Ok(Self {
            link: Link::new("triyoke publishing", settings)?,
            idle: Mutex::default(),
            slots: Semaphore::new(MAX_CHANNELS),
            retry_for: settings.retry_for,
        })
    }

    pub async fn send(&self, destination: Destination<'_>, message: &Message) -> Result<()> {
        let properties = wire::encode(message, self.link.account())?;
        let started = Instant::now();
        let mut pauses = pauses();
        let mut outcome = self
            .attempt(destination, &message.body, &properties, false)
            .await;
        // The usual cause of a first failure is a queue that is not declared yet, so one more
        // attempt is always made.
        while outcome.as_ref().is_err_and(BrokerError::is_transient) {
            outcome = self
                .attempt(destination, &message.body, &properties, true)
                .await;
            match &outcome {
                Err(error) if error.is_transient() && started.elapsed() < self.retry_for => {
                    tracing::debug!(%error, "publishing again");
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                }
                _ => break,
            }
        }
        outcome
    }

    /// Declares what senders and listeners rely on, which also proves that RabbitMQ answers.
    pub async fn declare_public_names(&self) -> Result<()> {
        let channel = self.idle_or_new_channel().await?;
        topology::declare_exchange(&channel).await?;
        topology::declare_queue(&channel, &Queue::Jobs).await?;
        self.keep(channel);
        Ok(())
    }

    async fn attempt(
        &self,
        to: Destination<'_>,
        body: &[u8],
        properties: &BasicProperties,
        declare: bool,
    ) -> Result<()> {
        let (exchange, key) = match to {
            Destination::Queue(queue) => ("", wire::short(&queue.to_string())?),
            Destination::Reply(name) => ("", wire::short(name)?),
            Destination::Event(key) => (EVENTS_EXCHANGE, wire::short(key)?),
        };
        let busy = |_| BrokerError::Unavailable("earlier messages are still unconfirmed".into());
        let _slot = tokio::time::timeout(self.retry_for, self.slots.acquire())
            .await
            .map_err(busy)?;
        let channel = self.idle_or_new_channel().await?;
        match to {
            Destination::Queue(queue) if declare => {
                topology::declare_queue(&channel, queue).await?;
            }
            Destination::Event(_) if declare => topology::declare_exchange(&channel).await?,
            _ => {}
        }
        let options = BasicPublishOptions {
            mandatory: exchange.is_empty(),
            immediate: false,
        };
        let sending =
            channel
                .raw
                .basic_publish(exchange.into(), key, options, body, properties.clone());
        let confirmation = channel.answer(async { sending.await?.await }).await?;
        self.keep(channel);
        match (confirmation, to) {
            (Confirmation::Ack(None), _) => Ok(()),
            (Confirmation::Ack(Some(_)), Destination::Reply(name)) => {
                Err(BrokerError::Unroutable(name.into()))
            }
            _ => Err(BrokerError::Unavailable(
                "the queue did not take the message".into(),
            )),
        }
    }

    async fn idle_or_new_channel(&self) -> Result<SharedChannel> {
        let reused = {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            std::iter::from_fn(|| idle.pop()).find(SharedChannel::is_open)
        };
        if let Some(channel) = reused {
            return Ok(channel);
        }
        let channel = self.link.open_channel().await?;
        channel
            .answer(channel.raw.confirm_select(Default::default()))
            .await?;
        Ok(channel)
    }

    fn keep(&self, channel: SharedChannel) {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(channel);
    }
}
