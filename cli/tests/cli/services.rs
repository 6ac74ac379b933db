use serde_json::json;
use triyoke_broker::{Broker, BrokerSettings, Message, Queue};
use triyoke_testbed::{Rabbit, RedisServer, eventually};

use crate::machine::{Machine, id_of, two_files};

#[tokio::test]
async fn with_a_broker_serve_takes_jobs_in_and_dead_letters_can_be_requeued() {
    let (mut machine, redis, amqp_url) = tokio::join!(
        Machine::new(two_files),
        RedisServer::start(),
        Rabbit::vhost()
    );
    machine.set("TRIYOKE_REDIS_URL", &redis.url());
    machine.set("TRIYOKE_AMQP_URL", &amqp_url);
    let settings = BrokerSettings {
        amqp_url: Some(amqp_url.into()),
        ..BrokerSettings::default()
    };
    let broker = Broker::amqp(&settings).await.unwrap();
    for body in ["not a job", r#"{"prompt": "An app"}"#] {
        broker
            .publish(&Queue::Jobs, Message::json(body))
            .await
            .unwrap();
    }
    let server = machine.start(&["serve", "--listen", "127.0.0.1:0"]);
    let run = eventually("the run", async || {
        machine.json(&["list"]).await.get(0).cloned()
    })
    .await;
    let letter = eventually("the letter", async || {
        machine.json(&["dead", "list"]).await.get(0).cloned()
    })
    .await;
    assert_eq!(
        json!([letter["queue"], letter["body"]]),
        json!(["triyoke.jobs", "not a job"])
    );
    server.signal(nix::sys::signal::Signal::SIGTERM);
    server.end().await.exits(0);
    assert_eq!(
        machine.json(&["dead", "requeue", "1"]).await,
        json!({"requeued": 1})
    );
    assert_eq!(machine.json(&["dead", "list"]).await, json!([]));

    machine.json(&["pause", id_of(&run)]).await;
    assert_eq!(
        machine.json(&["resume", id_of(&run)]).await["status"],
        "queued"
    );
    assert_eq!(machine.model.request_count(), 0);

    let no_broker = machine.model.url().replace("http", "amqp");
    machine.set("TRIYOKE_AMQP_URL", &no_broker);
    assert_eq!(
        machine.json(&["show", id_of(&run)]).await["title"],
        "An app"
    );
    machine.run(&["doctor"]).await.exits(2).says("✗ broker");
}
