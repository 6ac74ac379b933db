//! Settles a message that RabbitMQ has delivered.

use async_trait::async_trait;
use lapin::{Acker, message::Delivery, options::BasicNackOptions};

use super::{link::SharedChannel, wire};
use crate::{
    BrokerError,
    transport::{Held, Receipt, Result},
};

/// Keeps its channel open until the message is settled.
struct Unsettled {
    acker: Acker,
    channel: SharedChannel,
}

pub fn hold(delivery: Delivery, channel: &SharedChannel, account: &str) -> Held {
    let message = wire::decode(delivery.data, &delivery.properties, account);
    (
        message,
        Box::new(Unsettled {
            acker: delivery.acker,
            channel: channel.clone(),
        }),
    )
}

#[async_trait]
impl Receipt for Unsettled {
    async fn ack(self: Box<Self>) -> Result<()> {
        let sent = self
            .channel
            .answer(self.acker.ack(Default::default()))
            .await?;
        sent.then_some(())
            .ok_or_else(|| BrokerError::Unavailable("the connection was lost".into()))
    }

    async fn release(self: Box<Self>) {
        requeue(self.acker.clone(), self.channel.clone()).await;
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        if self.acker.usable()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(requeue(self.acker.clone(), self.channel.clone()));
        }
    }
}

/// A failure means that the channel is gone, which returns the message too.
async fn requeue(acker: Acker, channel: SharedChannel) {
    channel
        .answer(acker.nack(BasicNackOptions {
            requeue: true,
            multiple: false,
        }))
        .await
        .ok();
}
