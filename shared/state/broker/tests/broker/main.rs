mod conformance;
mod outages;
mod rabbit;

use std::time::Duration;

use triyoke_broker::{Broker, BrokerSettings, Consumer, Delivery, Message, Queue};
use triyoke_testbed::{PATIENCE, eventually, soon};

fn settings(url: &str) -> BrokerSettings {
    let timeout = Duration::from_secs(30);
    BrokerSettings {
        amqp_url: Some(url.into()),
        timeout,
        retry_for: PATIENCE,
        ..Default::default()
    }
}

async fn connect(url: &str) -> Broker {
    Broker::amqp(&settings(url)).await.unwrap()
}

fn steps() -> Queue {
    Queue::steps("planner")
}

async fn publish(broker: &Broker, queue: &Queue, body: impl ToString) {
    broker
        .publish(queue, Message::json(body.to_string()))
        .await
        .unwrap();
}

async fn next(consumer: &mut Consumer) -> Delivery {
    soon("a delivery", consumer.next()).await
}

/// Acknowledges the next message, and returns its body.
async fn take(consumer: &mut Consumer) -> String {
    let delivery = next(consumer).await;
    let body = String::from_utf8(delivery.message.body.to_vec()).unwrap();
    delivery.ack().await.unwrap();
    body
}

async fn until_waiting(broker: &Broker, queue: &Queue, count: usize) {
    let what = format!("{count} messages in {queue}");
    eventually(&what, async || {
        (broker.waiting(queue).await == Ok(count)).then_some(())
    })
    .await;
}
