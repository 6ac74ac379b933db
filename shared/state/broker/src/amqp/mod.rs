//! The queues on RabbitMQ.

mod link;
mod publisher;
mod receipt;
mod subscription;
mod topology;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use self::{link::Link, publisher::Publisher, subscription::Feed};
use crate::{
    BrokerSettings, Message, Queue,
    transport::{Destination, Held, Result, Subscription, Transport},
};

#[derive(Clone)]
pub struct Amqp {
    publisher: Arc<Publisher>,
    consuming: Arc<Link>,
    prefetch: u16,
    /// How long a consumer may get nothing before it subscribes afresh.
    max_idle: Duration,
}

impl Amqp {
    pub async fn open(settings: &BrokerSettings) -> Result<Self> {
        let publisher = Arc::new(Publisher::new(settings)?);
        publisher.declare_public_names().await?;
        let consuming = Arc::new(Link::new("triyoke consuming", settings)?);
        let max_idle = settings.heartbeat.max(Duration::from_secs(1));
        Ok(Self {
            publisher,
            consuming,
            prefetch: settings.prefetch.get(),
            max_idle,
        })
    }
}

#[async_trait]
impl Transport for Amqp {
    async fn send(&self, destination: Destination<'_>, message: Message) -> Result<()> {
        self.publisher.send(destination, &message).await
    }

    fn subscribe(&self, queue: Queue) -> Box<dyn Subscription> {
        Box::new(Feed::new(self.clone(), queue))
    }

    async fn take(&self, queue: &Queue, limit: usize) -> Result<Vec<Held>> {
        let lane = self.consuming.lane().await?;
        let waiting = topology::declare_queue(&lane, queue).await?;
        let name = wire::short(&queue.to_string())?;
        let mut taken = Vec::new();
        while taken.len() < limit.min(waiting)
            && let Some(got) = lane
                .answer(lane.channel.basic_get(name.clone(), Default::default()))
                .await?
        {
            taken.push(receipt::hold(got.delivery, &lane, self.consuming.account()));
        }
        Ok(taken)
    }

    async fn waiting(&self, queue: &Queue) -> Result<usize> {
        topology::declare_queue(&self.consuming.lane().await?, queue).await
    }

    async fn is_ready(&self) -> bool {
        self.publisher.declare_public_names().await.is_ok()
    }
}

fn pauses() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_jitter();
    backoff
        .with_max_delay(Duration::from_secs(1))
        .without_max_times()
        .build()
}
