//! The queues on RabbitMQ.

mod client;
mod link;
mod pauses;
mod publisher;
mod receipt;
mod subscription;
mod topology;
mod wire;

use async_trait::async_trait;

pub use self::client::Amqp;
use self::subscription::AmqpSubscription;
use crate::{
    Message, Queue,
    transport::{Destination, Held, Result, Subscription, Transport},
};

#[async_trait]
impl Transport for Amqp {
    async fn send(&self, destination: Destination<'_>, message: Message) -> Result<()> {
        self.publisher.send(destination, &message).await
    }

    fn subscribe(&self, queue: Queue) -> Box<dyn Subscription> {
        Box::new(AmqpSubscription::new(self.clone(), queue))
    }

    async fn take(&self, queue: &Queue, limit: usize) -> Result<Vec<Held>> {
        let channel = self.consuming.open_channel().await?;
        let waiting = topology::declare_queue(&channel, queue).await?;
        let name = wire::short(&queue.to_string())?;
        let mut taken = Vec::new();
        while taken.len() < limit.min(waiting)
            && let Some(got) = channel
                .answer(channel.raw.basic_get(name.clone(), Default::default()))
                .await?
        {
            taken.push(receipt::hold(
                got.delivery,
                &channel,
                self.consuming.account(),
            ));
        }
        Ok(taken)
    }

    async fn waiting(&self, queue: &Queue) -> Result<usize> {
        topology::declare_queue(&self.consuming.open_channel().await?, queue).await
    }

    async fn is_ready(&self) -> bool {
        self.publisher.declare_public_names().await.is_ok()
    }
}
