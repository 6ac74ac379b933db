use std::time::Duration;

use triyoke_broker::*;
use triyoke_testbed::{Certificates, FaultProxy, Rabbit, RabbitServer, eventually, free_port};

use crate::{connect, next, publish, settings, steps, take, until_waiting};

#[tokio::test]
async fn messages_and_consumers_outlive_a_crash_of_the_server() {
    let mut server = RabbitServer::start().await;
    let broker = connect(&server.url()).await;
    let mut consumer = broker.consume(&steps());
    publish(&broker, &steps(), "first").await;
    let in_hand = next(&mut consumer).await;
    // RabbitMQ 3 writes a new queue's definition to disk a moment after it confirms it, and gives
    // no sign of when.
    tokio::time::sleep(Duration::from_secs(5)).await;

    server.kill().await;
    assert!(!broker.is_ready().await);
    tokio::join!(publish(&broker, &Queue::Jobs, "second"), server.restart());
    assert!(in_hand.ack().await.is_err());
    assert_eq!(take(&mut consumer).await, "first");
    assert_eq!(take(&mut broker.consume(&Queue::Jobs)).await, "second");
}

#[tokio::test]
async fn an_idle_consumer_notices_a_silent_link_and_subscribes_again() {
    let url = Rabbit::vhost().await;
    let proxy = FaultProxy::start(&url).await;
    let direct = connect(&url).await;
    let heartbeat = Duration::from_secs(2);
    let timeout = Duration::from_secs(5);
    let broker = Broker::amqp(&BrokerSettings {
        heartbeat,
        timeout,
        ..settings(&proxy.url())
    })
    .await
    .unwrap();
    let mut consumer = broker.consume(&steps());
    publish(&direct, &steps(), "before").await;
    let _unsettled = next(&mut consumer).await;

    proxy.drop_silently();
    assert!(!broker.is_ready().await);
    until_waiting(&direct, &steps(), 1).await;
    proxy.heal();
    assert_eq!(take(&mut consumer).await, "before");
    publish(&broker, &steps(), "after").await;
    assert_eq!(take(&mut consumer).await, "after");
    eventually("readiness", async || broker.is_ready().await.then_some(())).await;
}

#[tokio::test]
async fn publishing_gives_up_in_a_lasting_outage_and_pausing_does_not_wait_for_its_end() {
    let proxy = FaultProxy::start(&Rabbit::vhost().await).await;
    let brief = BrokerSettings {
        retry_for: Duration::from_millis(200),
        ..settings(&proxy.url())
    };
    let broker = Broker::amqp(&brief).await.unwrap();
    proxy.cut();
    assert!(
        broker
            .publish(&steps(), Message::default())
            .await
            .is_err_and(|error| error.is_transient())
    );
    let mut consumer = broker.consume(&steps());
    assert!(
        tokio::time::timeout(Duration::from_millis(200), consumer.next())
            .await
            .is_err()
    );
    triyoke_testbed::soon("the pause", consumer.pause()).await;
}

#[tokio::test]
async fn tls_passwords_and_sizes_are_checked_and_no_error_shows_the_password() {
    let tls = Certificates::generate();
    let other = Certificates::generate();
    let port = free_port();
    let server = RabbitServer::start_with(&format!(
        "listeners.ssl.default = 127.0.0.1:{port}\nssl_options.cacertfile = {}\nssl_options.certfile = {}\n\
         ssl_options.keyfile = {}\nssl_options.verify = verify_none\nmax_message_size = 1000",
        tls.ca.display(),
        tls.certificate.display(),
        tls.key.display()
    ))
    .await;
    let account = url::Url::parse(&server.vhost().await).unwrap();
    let user = account.username();
    let password = account.password().unwrap();
    let with = |suffix: &str, vhost: &str, trusted: &Certificates| BrokerSettings {
        ca_file: Some(trusted.ca.clone()),
        ..settings(&format!(
            "amqps://{user}:{password}{suffix}@127.0.0.1:{port}/{vhost}"
        ))
    };
    let broker = Broker::amqp(&with("", user, &tls)).await.unwrap();
    let outcome = broker
        .publish(&Queue::Jobs, Message::json(vec![0; 2000]))
        .await;
    assert!(
        matches!(outcome, Err(BrokerError::Refused(_))),
        "{outcome:?}"
    );
    publish(&broker, &Queue::Jobs, "private").await;
    assert_eq!(take(&mut broker.consume(&Queue::Jobs)).await, "private");

    for (wrong, remedy) in [
        (with("wrong", user, &tls), "password"),
        (with("", "missing", &tls), "virtual host"),
        (with("/x", user, &tls), "percent-encoded"),
        (with("", user, &other), "broker.ca_file"),
    ] {
        let error = Broker::amqp(&wrong).await.unwrap_err();
        assert!(
            !error.is_transient() && error.to_string().contains(remedy),
            "{error}"
        );
        assert!(!format!("{error} {wrong:?}").contains(password), "{error}");
    }
}
