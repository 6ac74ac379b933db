//! The queues and the exchange. Declaring is safe to repeat, and brings back what was deleted.

use lapin::{
    ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};

use super::{link::SharedChannel, wire::short};
use crate::{BrokerError, EVENTS_EXCHANGE, Queue, transport::Result};

/// Returns how many messages are waiting.
pub async fn declare_queue(channel: &SharedChannel, queue: &Queue) -> Result<usize> {
    let mut arguments = FieldTable::default();
    arguments.insert(
        "x-queue-type".into(),
        AMQPValue::LongString("quorum".into()),
    );
    // RabbitMQ 4 drops a message on its 20th return, and 3.x has no value for "never". Senders
    // declare the jobs' queue too, and must be able to do so plainly, so jobs are renewed by their
    // consumers instead.
    if *queue != Queue::Jobs {
        arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
    }
    let name = queue.to_string();
    let declared = channel
        .answer(
            channel
                .raw
                .queue_declare(short(&name)?, QueueDeclareOptions::durable(), arguments),
        )
        .await;
    Ok(declared
        .map_err(|error| conflict(&name, error))?
        .message_count() as usize)
}

pub async fn declare_exchange(channel: &SharedChannel) -> Result<()> {
    let durable = ExchangeDeclareOptions {
        durable: true,
        ..Default::default()
    };
    let declaring = channel.raw.exchange_declare(
        EVENTS_EXCHANGE.into(),
        ExchangeKind::Topic,
        durable,
        Default::default(),
    );
    channel
        .answer(declaring)
        .await
        .map_err(|error| conflict(EVENTS_EXCHANGE, error))
}

fn conflict(name: &str, error: BrokerError) -> BrokerError {
    match error {
        BrokerError::Refused(cause) => BrokerError::Settings(format!(
            "{name} exists with other arguments ({cause}); delete it, and let Triyoke declare it"
        )),
        other => other,
    }
}
