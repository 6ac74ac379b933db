//! Consuming through outages. A task owns the AMQP consumer, so that waiting for a message is
//! cancel-safe.

use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use lapin::message::Delivery;
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
};

use super::{client::Amqp, link::SharedChannel, pauses::pauses, receipt::hold, topology, wire};
use crate::{
    BrokerError, Queue,
    transport::{Destination, Held, Result, Subscription},
};

/// A job that has been returned this often is published afresh, far short of RabbitMQ 4's limit of
/// 20.
const RENEW_JOB_AFTER: i64 = 5;
/// A subscription that lasted this long was healthy, so its end starts the backoff anew.
const STEADY: Duration = Duration::from_secs(5);

pub struct AmqpSubscription {
    amqp: Amqp,
    queue: Queue,
    running: Option<TaskHandle>,
}

struct TaskHandle {
    /// Holds at most the prefetch count.
    arrivals: mpsc::UnboundedReceiver<Held>,
    /// Dropping it stops the task.
    wanted: watch::Sender<()>,
    task: JoinHandle<()>,
}

struct ConsumerTask {
    amqp: Amqp,
    queue: Queue,
    arrivals: mpsc::UnboundedSender<Held>,
    wanted: watch::Receiver<()>,
}

impl AmqpSubscription {
    pub fn new(amqp: Amqp, queue: Queue) -> Self {
        Self {
            amqp,
            queue,
            running: None,
        }
    }
}

#[async_trait]
impl Subscription for AmqpSubscription {
    async fn next(&mut self) -> Held {
        loop {
            let running = self
                .running
                .get_or_insert_with(|| ConsumerTask::start(self.amqp.clone(), self.queue.clone()));
            match running.arrivals.recv().await {
                Some(held) => return held,
                None => self.running = None,
            }
        }
    }

    async fn pause(&mut self) {
        let Some(TaskHandle {
            mut arrivals,
            wanted,
            task,
        }) = self.running.take()
        else {
            return;
        };
        drop(wanted);
        // Messages go back only once the consumer is cancelled, or they would come straight here
        // again.
        task.await.ok();
        while let Ok((_, receipt)) = arrivals.try_recv() {
            receipt.release().await;
        }
    }
}

impl ConsumerTask {
    fn start(amqp: Amqp, queue: Queue) -> TaskHandle {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let (wanted, watched) = watch::channel(());
        TaskHandle {
            arrivals,
            wanted,
            task: tokio::spawn(
                Self {
                    amqp,
                    queue,
                    arrivals: sender,
                    wanted: watched,
                }
                .run(),
            ),
        }
    }

    async fn run(self) {
        let mut backoff = pauses();
        let mut reported = None;
        while self.wanted.has_changed().is_ok() {
            let started = tokio::time::Instant::now();
            let Err(error) = self.consume().await else {
                continue;
            };
            if started.elapsed() > STEADY {
                backoff = pauses();
                reported = None;
            }
            if reported.replace(error.clone()).as_ref() != Some(&error) {
                tracing::warn!(queue = %self.queue, %error, "subscribing again");
            }
            self.while_wanted(tokio::time::sleep(backoff.next().unwrap_or_default()))
                .await;
        }
    }

    /// Runs one subscription, and succeeds if it ends in good order.
    async fn consume(&self) -> Result<()> {
        let Some(subscribed) = self.while_wanted(self.subscribe()).await else {
            return Ok(());
        };
        let (channel, mut consumer) = subscribed?;
        while let Some(delivery) = self
            .while_wanted(self.arrival(&channel, &mut consumer))
            .await
            .unwrap_or(Ok(None))?
        {
            self.pass_on(delivery, &channel);
        }
        channel
            .answer(channel.raw.basic_cancel(consumer.tag(), Default::default()))
            .await?;
        while let Ok(Some(delivery)) = channel
            .answer(async { consumer.next().await.transpose() })
            .await
        {
            self.pass_on(delivery, &channel);
        }
        Ok(())
    }

    async fn subscribe(&self) -> Result<(SharedChannel, lapin::Consumer)> {
        let channel = self.amqp.consuming.open_channel().await?;
        topology::declare_queue(&channel, &self.queue).await?;
        channel
            .answer(
                channel
                    .raw
                    .basic_qos(self.amqp.prefetch, Default::default()),
            )
            .await?;
        let name = wire::short(&self.queue.to_string())?;
        let consumer = channel.answer(channel.raw.basic_consume(
            name,
            "".into(),
            Default::default(),
            Default::default(),
        ));
        let consumer = consumer.await?;
        Ok((channel, consumer))
    }

    /// `None` once the consumer has been idle for long, with nothing unsettled. It is then
    /// replaced, because RabbitMQ 3.10 silently withholds messages from one whose queue was deleted
    /// and at once declared again.
    async fn arrival(
        &self,
        channel: &SharedChannel,
        consumer: &mut lapin::Consumer,
    ) -> Result<Option<Delivery>> {
        loop {
            match tokio::time::timeout(self.amqp.max_idle, consumer.next()).await {
                Ok(Some(delivery)) => return Ok(Some(delivery?)),
                Ok(None) => {
                    return Err(BrokerError::Unavailable(
                        "the server cancelled the consumer".into(),
                    ));
                }
                Err(_) if channel.is_shared() => {}
                Err(_) => return Ok(None),
            }
        }
    }

    fn pass_on(&self, delivery: Delivery, channel: &SharedChannel) {
        let is_worn = self.queue == Queue::Jobs
            && wire::delivery_count(&delivery.properties) >= RENEW_JOB_AFTER;
        let held = hold(delivery, channel, self.amqp.consuming.account());
        if is_worn {
            tokio::spawn(renew(self.amqp.clone(), held, channel.clone()));
        } else {
            self.arrivals.send(held).ok();
        }
    }

    async fn while_wanted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut wanted = self.wanted.clone();
        tokio::select! {
            biased;
            _ = wanted.changed() => None,
            done = work => Some(done),
        }
    }
}

/// Swaps a job for a copy with no deliveries counted. It is held meanwhile, as another return might
/// be its last.
async fn renew(amqp: Amqp, (message, receipt): Held, channel: SharedChannel) {
    while channel.is_open() {
        match amqp
            .publisher
            .send(Destination::Queue(&Queue::Jobs), &message)
            .await
        {
            Ok(()) => return drop(receipt.ack().await),
            Err(error) => {
                tracing::warn!(%error, "cannot renew a job that was returned several times")
            }
        }
        tokio::time::sleep(STEADY).await;
    }
}
