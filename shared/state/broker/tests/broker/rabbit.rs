//! Triyoke beside other clients of the same RabbitMQ.

use futures::future::join_all;
use lapin::{
    BasicProperties, Channel, Connection,
    options::QueueDeclareOptions,
    types::{AMQPValue, FieldTable},
};
use triyoke_broker::*;
use triyoke_testbed::{Rabbit, eventually};

use crate::{connect, next, publish, settings, steps, take, until_waiting};

async fn client(url: &str) -> Channel {
    Connection::connect(url, Default::default())
        .await
        .unwrap()
        .create_channel()
        .await
        .unwrap()
}

fn table(name: &str, value: &str) -> FieldTable {
    let mut table = FieldTable::default();
    table.insert(name.into(), AMQPValue::LongString(value.into()));
    table
}

async fn declare(client: &Channel, queue: &str, kind: &str) {
    client
        .queue_declare(
            queue.into(),
            QueueDeclareOptions::durable(),
            table("x-queue-type", kind),
        )
        .await
        .unwrap();
}

async fn fetch(client: &Channel, queue: &str) -> lapin::message::Delivery {
    eventually(queue, async || {
        client
            .basic_get(queue.into(), Default::default())
            .await
            .unwrap()
    })
    .await
    .delivery
}

#[tokio::test]
async fn a_senders_job_keeps_its_validated_user_and_cannot_claim_another() {
    let url = Rabbit::vhost().await;
    let sender_url = Rabbit::another_user(&url).await;
    let sender = client(&sender_url).await;
    let name = url::Url::parse(&sender_url).unwrap().username().to_owned();
    declare(&sender, "triyoke.jobs", "quorum").await;
    let broker = connect(&url).await;
    let mut jobs = broker.consume(&Queue::Jobs);

    let anonymous =
        BasicProperties::default().with_headers(table("triyoke-sender", "another-tenant"));
    for (properties, user_id) in [
        (anonymous.clone(), None),
        (anonymous.with_user_id(name.as_str().into()), Some(name)),
    ] {
        sender
            .basic_publish(
                "".into(),
                "triyoke.jobs".into(),
                Default::default(),
                b"{}",
                properties,
            )
            .await
            .unwrap();
        next(&mut jobs)
            .await
            .dead_letter("to be tried later")
            .await
            .unwrap();
        until_waiting(&broker, &Queue::Dead, 1).await;
        assert_eq!(broker.requeue_dead(|_, _| true).await, Ok(1));
        let delivery = next(&mut jobs).await;
        assert_eq!(
            delivery.message,
            Message {
                body: "{}".into(),
                user_id,
                ..Message::default()
            }
        );
        delivery.ack().await.unwrap();
    }
}

#[tokio::test]
async fn a_job_outlives_any_number_of_consumers_that_vanish_with_it() {
    let url = Rabbit::vhost().await;
    let proxy = triyoke_testbed::FaultProxy::start(&url).await;
    let broker = connect(&proxy.url()).await;
    publish(&broker, &Queue::Jobs, "job").await;
    for _ in 0..30 {
        let _held = next(&mut connect(&proxy.url()).await.consume(&Queue::Jobs)).await;
        proxy.cut();
        proxy.heal();
    }
    assert_eq!(
        take(&mut connect(&url).await.consume(&Queue::Jobs)).await,
        "job"
    );
}

#[tokio::test]
async fn each_of_many_replies_learns_its_own_fate() {
    let url = Rabbit::vhost().await;
    let broker = connect(&url).await;
    let sender = client(&url).await;
    declare(&sender, "results", "quorum").await;
    let names = ["results", "gone"].repeat(20);
    let outcomes = join_all(
        names
            .iter()
            .map(|name| broker.reply(name, Message::json("done"))),
    )
    .await;
    assert!(
        outcomes
            .chunks(2)
            .all(|pair| pair == [Ok(()), Err(BrokerError::Unroutable("gone".into()))])
    );
    assert_eq!(fetch(&sender, "results").await.data, b"done");
}

#[tokio::test]
async fn a_deleted_exchange_is_declared_again_and_events_reach_listeners() {
    let url = Rabbit::vhost().await;
    let broker = connect(&url).await;
    let listener = client(&url).await;
    listener
        .exchange_delete(EVENTS_EXCHANGE.into(), Default::default())
        .await
        .unwrap();
    broker
        .emit("run.queued", Message::json("unheard"))
        .await
        .unwrap();

    declare(&listener, "heard", "quorum").await;

    listener
        .queue_bind(
            "heard".into(),
            EVENTS_EXCHANGE.into(),
            "run.*".into(),
            Default::default(),
            Default::default(),
        )
        .await
        .unwrap();
    broker
        .emit("run.passed", Message::json("passed"))
        .await
        .unwrap();
    assert_eq!(fetch(&listener, "heard").await.data, b"passed");
}

#[tokio::test]
async fn a_deleted_queue_comes_back_under_its_consumer() {
    let url = Rabbit::vhost().await;
    let broker = connect(&url).await;
    let mut consumer = broker.consume(&steps());
    publish(&broker, &steps(), "before").await;
    assert_eq!(take(&mut consumer).await, "before");
    client(&url)
        .await
        .queue_delete(steps().to_string().into(), Default::default())
        .await
        .unwrap();
    publish(&broker, &steps(), "after").await;
    assert_eq!(take(&mut consumer).await, "after");
}

#[tokio::test]
async fn a_jobs_queue_of_the_wrong_kind_is_reported() {
    let url = Rabbit::vhost().await;
    declare(&client(&url).await, "triyoke.jobs", "classic").await;
    let error = Broker::amqp(&settings(&url)).await.unwrap_err().to_string();
    assert!(
        error.starts_with("triyoke.jobs exists with other arguments"),
        "{error}"
    );
}
