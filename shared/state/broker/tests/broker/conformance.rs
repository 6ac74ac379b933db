//! What RabbitMQ and the in-process queues must do alike.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use triyoke_broker::*;

use crate::{next, publish, steps, take, until_waiting};

macro_rules! on_every_transport {
    ($($scenario:ident,)*) => {
        mod local {$(
            #[tokio::test]
            async fn $scenario() {
                super::$scenario(super::Broker::local()).await;
            }
        )*}

        mod amqp {$(
            #[tokio::test]
            async fn $scenario() {
                super::$scenario(crate::connect(&triyoke_testbed::Rabbit::vhost().await).await).await;
            }
        )*}
    };
}

on_every_transport! {
    a_message_arrives_whole_in_its_own_queue,
    an_unsettled_message_comes_again,
    giving_up_on_next_loses_nothing,
    a_paused_consumer_holds_nothing_back,
    no_number_of_pauses_drops_a_message,
    dead_letters_can_be_listed_often_and_requeued,
    a_reply_needs_a_queue_and_an_event_does_not,
}

fn full_message() -> Message {
    Message {
        message_id: Some("id".into()),
        correlation_id: Some("correlation".into()),
        reply_to: Some("results".into()),
        user_id: Some("shop".into()),
        headers: [("traceparent".into(), "00-é".into())].into(),
        ..Message::json(&b"\xff not JSON"[..])
    }
}

async fn a_message_arrives_whole_in_its_own_queue(broker: Broker) {
    publish(&broker, &Queue::steps("evaluator"), "other").await;
    broker.publish(&steps(), full_message()).await.unwrap();
    assert_eq!(
        next(&mut broker.consume(&steps())).await.message,
        full_message()
    );
    assert!(broker.is_ready().await);
}

async fn an_unsettled_message_comes_again(broker: Broker) {
    let mut consumer = broker.consume(&steps());
    publish(&broker, &steps(), "first").await;
    drop(next(&mut consumer).await);
    assert_eq!(take(&mut consumer).await, "first");
    publish(&broker, &steps(), "second").await;
    assert_eq!(take(&mut consumer).await, "second");
}

async fn giving_up_on_next_loses_nothing(broker: Broker) {
    let mut consumer = broker.consume(&steps());
    let queue = steps();
    let mut seen = BTreeSet::new();
    let impatient = async {
        while seen.len() < 300 {
            if let Ok(delivery) =
                tokio::time::timeout(Duration::from_millis(1), consumer.next()).await
            {
                assert!(seen.insert(delivery.message.body.clone()));
                delivery.ack().await.unwrap();
            }
        }
    };
    let publishing = join_all((0..300).map(|number| publish(&broker, &queue, number)));
    tokio::join!(
        triyoke_testbed::soon("every message", impatient),
        publishing
    );
}

async fn a_paused_consumer_holds_nothing_back(broker: Broker) {
    for number in 0..5 {
        publish(&broker, &steps(), number).await;
    }
    let mut full = broker.consume(&steps());
    let mut idle = broker.consume(&steps());
    let in_hand = next(&mut full).await;
    full.pause().await;
    let mut seen = BTreeSet::new();
    for _ in 0..4 {
        seen.insert(take(&mut idle).await);
    }
    assert_eq!(Vec::from_iter(seen), ["1", "2", "3", "4"]);
    in_hand.ack().await.unwrap();
    idle.pause().await;
    publish(&broker, &steps(), "resumed").await;
    assert_eq!(take(&mut full).await, "resumed");
}

/// RabbitMQ 4 would drop these messages on their 20th return.
async fn no_number_of_pauses_drops_a_message(broker: Broker) {
    for queue in [Queue::Jobs, steps()] {
        for _ in 0..3 {
            broker.publish(&queue, full_message()).await.unwrap();
        }
        let mut consumer = broker.consume(&queue);
        for _ in 0..30 {
            let delivery = next(&mut consumer).await;
            consumer.pause().await;
            assert_eq!(delivery.message, full_message());
        }
        until_waiting(&broker, &queue, 3).await;
    }
}

async fn dead_letters_can_be_listed_often_and_requeued(broker: Broker) {
    let mut expected = Vec::new();
    for (queue, reason) in [(Queue::Jobs, "not JSON"), (steps(), "unknown step")] {
        broker.publish(&queue, full_message()).await.unwrap();
        next(&mut broker.consume(&queue))
            .await
            .dead_letter(reason)
            .await
            .unwrap();
        expected.push(DeadLetter {
            queue: Some(queue),
            reason: reason.into(),
            message: full_message(),
        });
    }
    until_waiting(&broker, &Queue::Dead, 2).await;
    for _ in 0..25 {
        until_waiting(&broker, &Queue::Dead, 2).await;
        let listed = broker.dead_letters(10).await.unwrap();
        assert!(
            listed.len() == 2 && expected.iter().all(|letter| listed.contains(letter)),
            "{listed:?}"
        );
    }
    assert_eq!(
        broker
            .requeue_dead(|_, letter| letter.reason == "not JSON")
            .await,
        Ok(1)
    );
    assert_eq!(
        next(&mut broker.consume(&Queue::Jobs)).await.message,
        full_message()
    );
    until_waiting(&broker, &Queue::Dead, 1).await;
    assert_eq!(broker.dead_letters(10).await.unwrap(), expected[1..]);
}

async fn a_reply_needs_a_queue_and_an_event_does_not(broker: Broker) {
    assert_eq!(
        broker.reply("nowhere", Message::default()).await,
        Err(BrokerError::Unroutable("nowhere".into()))
    );
    assert!(matches!(
        broker.reply("triyoke.jobs", Message::default()).await,
        Err(BrokerError::Refused(_))
    ));
    assert_eq!(broker.emit("run.passed", Message::default()).await, Ok(()));
}

#[tokio::test]
async fn a_dead_letter_that_names_no_queue_keeps_its_number() {
    let broker = Broker::local();
    broker.publish(&Queue::Dead, full_message()).await.unwrap();
    broker.publish(&Queue::Jobs, full_message()).await.unwrap();
    let job = next(&mut broker.consume(&Queue::Jobs)).await;
    job.dead_letter("not JSON").await.unwrap();
    assert_eq!(broker.requeue_dead(|number, _| number == 1).await, Ok(0));
    assert_eq!(broker.requeue_dead(|number, _| number == 2).await, Ok(1));
}
