//! A fleet's RabbitMQ, as some other client sees it.

use lapin::{
    Channel, Connection,
    options::{BasicGetOptions, QueueDeclareOptions},
    types::ShortString,
};
use serde_json::Value;
use triyoke_broker::EVENTS_EXCHANGE;
use triyoke_testbed::eventually;

use crate::Fleet;

/// Gets the events that were sent since it was made.
pub struct Listener {
    channel: Channel,
    queue: ShortString,
}

impl Fleet {
    pub async fn channel(&self) -> Channel {
        Connection::connect(&self.amqp_url, Default::default())
            .await
            .unwrap()
            .create_channel()
            .await
            .unwrap()
    }

    pub async fn listen(&self, binding: &str) -> Listener {
        let channel = self.channel().await;
        let options = QueueDeclareOptions {
            exclusive: true,
            ..Default::default()
        };
        let queue = channel
            .queue_declare("".into(), options, Default::default())
            .await
            .unwrap()
            .name()
            .clone();
        let bound = channel.queue_bind(
            queue.clone(),
            EVENTS_EXCHANGE.into(),
            binding.into(),
            Default::default(),
            Default::default(),
        );
        bound.await.unwrap();
        Listener { channel, queue }
    }
}

impl Listener {
    pub async fn next(&self) -> Value {
        let take = async || {
            self.channel
                .basic_get(self.queue.clone(), BasicGetOptions { no_ack: true })
                .await
                .unwrap()
        };
        serde_json::from_slice(&eventually("an event", take).await.delivery.data).unwrap()
    }
}
