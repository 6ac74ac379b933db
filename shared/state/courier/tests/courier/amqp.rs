use std::{collections::HashSet, time::Duration};

use serde_json::json;
use triyoke_broker::{Broker, BrokerSettings, Message, Queue};
use triyoke_domain::{
    RunId,
    job::{Attachment, MAX_ATTACHED_BYTES},
};
use triyoke_runs::{Channel, ReplyAddress, Runs};
use triyoke_testbed::{FaultProxy, Rabbit, eventually};

use crate::{
    formats::assert_like_fixture,
    rig::{Example, Rig, broker, name_of, run_of},
};

const SOLO: &str = r#"{"prompt": "A timer", "mode": "solo"}"#;
const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

async fn publish(rig: &Rig, message: Message) {
    rig.runs
        .broker()
        .publish(&Queue::Jobs, message)
        .await
        .unwrap();
}

async fn only_run(rig: &Rig) -> RunId {
    let ids = eventually("a run", async || {
        Some(rig.ids().await).filter(|ids| !ids.is_empty())
    })
    .await;
    assert_eq!(ids.len(), 1);
    ids[0].clone()
}

async fn dead_reasons(rig: &Rig, count: usize) -> Vec<String> {
    let listed = async || {
        Some(rig.runs.broker().dead_letters(100).await.unwrap()).filter(|all| all.len() >= count)
    };
    eventually("dead letters", listed)
        .await
        .into_iter()
        .map(|letter| letter.reason)
        .collect()
}

#[tokio::test]
async fn the_documented_example_gets_its_run_and_its_result_through_a_change_of_courier() {
    let rig = Rig::on_services().await;
    let first = rig.serve();
    let mut sender = rig.enqueue("order-1", SOLO);

    let accepted = sender.event().await;
    let id = run_of(&accepted);
    rig.until_all_is_sent(&id).await;
    drop(first);
    rig.finish(&id).await;
    let _second = rig.serve();

    let ended = sender.event().await;
    assert_eq!(
        [name_of(&accepted), name_of(&ended)],
        ["run.accepted", "run.ended"]
    );
    assert_eq!(
        ended["data"]["run"],
        json!(rig.runs.view(&id).await.unwrap())
    );
    assert_eq!(
        ended["data"]["run"]["tenant"],
        url::Url::parse(&rig.amqp_url).unwrap().username()
    );
    assert_eq!(sender.exit_code().await, 0);
}

#[tokio::test]
async fn a_result_waits_out_an_outage_of_rabbitmq() {
    let mut rig = Rig::on_services().await;
    let link = FaultProxy::start(&rig.amqp_url).await;
    let hasty = BrokerSettings {
        amqp_url: Some(link.url().into()),
        retry_for: Duration::ZERO,
        ..Default::default()
    };
    let store = rig.runs.store().clone();
    let broker = Broker::amqp(&hasty).await.unwrap();
    rig.runs = Runs::new(
        store,
        broker,
        Default::default(),
        rig.runs.timing(),
        Default::default(),
    );
    let _courier = rig.serve();
    let mut sender = rig.enqueue("order-1", SOLO);
    let id = run_of(&sender.event().await);
    rig.until_all_is_sent(&id).await;

    link.cut();
    rig.runs.cancel(&id).await.unwrap();
    rig.courier().flush(&id).await.unwrap();
    assert_eq!(
        rig.runs.unsent_channels(&id).await.unwrap(),
        [Channel::Events, Channel::Replies]
    );
    link.heal();

    assert_eq!(sender.exit_code().await, 1);
    rig.until_all_is_sent(&id).await;
}

#[tokio::test]
async fn a_repeated_submission_makes_no_second_run_and_gets_the_same_replies() {
    let rig = Rig::on_services().await;
    let _couriers = [rig.serve(), rig.serve()];
    let accepted = rig.enqueue("order-1", SOLO).event().await;
    let id = run_of(&accepted);
    // The first sender is gone, and another asks from a queue of its own while the run is live.
    let mut other = rig.listen("nothing").await;
    let user_id = Some(
        url::Url::parse(&rig.amqp_url)
            .unwrap()
            .username()
            .to_owned(),
    );
    let message_id = Some("order-1".into());
    let reply_to = Some("watcher".into());
    publish(
        &rig,
        Message {
            message_id,
            reply_to,
            user_id,
            ..Message::json(SOLO)
        },
    )
    .await;
    assert_eq!(other.event().await["id"], accepted["id"]);

    rig.finish(&id).await;

    let ended = other.event().await;
    assert_eq!((name_of(&ended), run_of(&ended)), ("run.ended", id.clone()));
    assert_eq!(rig.enqueue("order-1", SOLO).exit_code().await, 0);
    rig.runs
        .reply_again(
            &id,
            &ReplyAddress {
                reply_to: "watcher".into(),
                correlation_id: None,
            },
        )
        .await
        .unwrap();
    assert_eq!(
        [&other.event().await["id"], &other.event().await["id"]],
        [&accepted["id"], &ended["id"]]
    );
    assert_eq!(rig.ids().await, [id]);
}

#[tokio::test]
async fn fifty_copies_of_a_job_make_one_run_and_another_account_gets_its_own() {
    let rig = Rig::on_services().await;
    let _couriers = [rig.serve(), rig.serve(), rig.serve()];
    let headers = [("traceparent".to_owned(), TRACE.to_owned())].into();
    let message = Message {
        message_id: Some("order-1".into()),
        headers,
        ..Message::json(SOLO)
    };
    futures::future::join_all((0..50).map(|_| publish(&rig, message.clone()))).await;
    let origin = rig.runs.run(&only_run(&rig).await).await.unwrap().origin;
    assert_eq!(
        (&*origin.tenant, origin.traceparent.as_deref()),
        ("default", Some(TRACE))
    );

    let url = Rabbit::another_user(&rig.amqp_url).await;
    let accepted = Example::start("enqueue.py", &["order-1", SOLO], ("TRIYOKE_AMQP_URL", &url))
        .event()
        .await;

    assert_eq!(
        accepted["data"]["run"]["tenant"],
        url::Url::parse(&url).unwrap().username()
    );
    assert_eq!(rig.ids().await.len(), 2);
}

#[tokio::test]
async fn poison_goes_to_the_dead_letters_and_the_good_job_behind_it_runs() {
    let rig = Rig::on_services().await;
    let huge = format!(r#"{{"prompt": "{}"}}"#, "x".repeat(3 << 20));
    let bad: [(&[u8], &str); 6] = [
        (b"\xff\xfe", "UTF-8"),
        (b"{not json", "key must be a string"),
        (huge.as_bytes(), "larger than 2 MiB"),
        (
            br#"{"prompt": "x", "model": "keyless/model"}"#,
            "keyless has no key",
        ),
        (br#"{"prompt": "x", "repo": "/some/folder"}"#, "http(s) URL"),
        (
            br#"{"prompt": "x", "deliver": {"remote": "https://git.test/a/b"}}"#,
            "is not allowed",
        ),
    ];
    for (body, _) in bad {
        publish(
            &rig,
            Message {
                reply_to: Some("no-such-queue".into()),
                ..Message::json(body.to_vec())
            },
        )
        .await;
    }
    publish(&rig, Message::json(format!("\u{feff}{SOLO}\r\n"))).await;

    let _courier = rig.serve();

    let reasons = dead_reasons(&rig, bad.len()).await;
    assert!(
        bad.iter()
            .all(|(_, words)| reasons.iter().any(|reason| reason.contains(words))),
        "{reasons:#?}"
    );
    only_run(&rig).await;
}

#[tokio::test]
async fn a_queued_job_brings_the_largest_attachment_and_its_variables() {
    let rig = Rig::on_services().await;
    let content = vec![7; MAX_ATTACHED_BYTES];
    let job = json!({
        "prompt": "A timer",
        "attachments": [Attachment::new("data.bin", &content)],
        "env": {"PASSWORD": "marker"},
    });
    publish(&rig, Message::json(job.to_string())).await;
    let _courier = rig.serve();

    let id = only_run(&rig).await;
    let record = rig.runs.job_record(&id).await.unwrap();
    let stored = rig.runs.blob(&id, &record.attachments[0].blob).await;
    assert!(stored.unwrap() == content);
    assert_eq!(record.job.env["PASSWORD"], "marker");
    let shown = json!(rig.runs.detail(&id).await.unwrap()).to_string();
    assert!(shown.len() < 5000 && !shown.contains("marker"), "{shown}");
}

#[tokio::test]
async fn a_refused_sender_is_told_why() {
    let mut rig = Rig::on_services().await;
    rig.settings.require_user_id = true;
    let _courier = rig.serve();

    let mut sender = rig.enqueue("typo", r#"{"promt": "A timer"}"#);
    let refusal = sender.event().await;
    assert_like_fixture(&refusal);
    assert!(
        refusal["data"]["reason"]
            .as_str()
            .unwrap()
            .contains("did you mean `prompt`")
    );
    assert_eq!(sender.exit_code().await, 2);

    let mut first = rig.enqueue("order-1", SOLO);
    first.event().await;
    let _reuser = rig.enqueue("order-1", r#"{"prompt": "Something else"}"#);
    assert!(dead_reasons(&rig, 2).await[1].contains("with a different job"));
    publish(&rig, Message::json(SOLO)).await;
    assert!(dead_reasons(&rig, 3).await[2].contains("no user_id"));
    only_run(&rig).await;
}

#[tokio::test]
async fn a_sender_with_no_name_is_refused_once_the_settings_name_a_tenant() {
    let mut rig = Rig::on_services().await;
    rig.settings
        .tenants
        .insert("shop".into(), Default::default());
    publish(&rig, Message::json(SOLO)).await;

    let _courier = rig.serve();

    assert!(dead_reasons(&rig, 1).await[0].contains("no user_id"));
    assert_eq!(rig.ids().await, []);
}

#[tokio::test]
async fn no_job_is_lost_while_the_store_is_nearly_full_or_down() {
    let mut rig = Rig::on_services().await;
    let mut redis = rig.redis.take().unwrap();
    redis
        .command::<()>(&["SETRANGE", "ballast", "30000000", "x"])
        .await;
    let used = rig.runs.store().health().await.memory_used.unwrap();
    redis
        .command::<()>(&[
            "CONFIG",
            "SET",
            "maxmemory",
            &(used + used / 20).to_string(),
        ])
        .await;
    let first = rig.serve();
    publish(
        &rig,
        Message {
            message_id: Some("while-full".into()),
            ..Message::json(SOLO)
        },
    )
    .await;
    let is_in_hand =
        async || (rig.runs.broker().waiting(&Queue::Jobs).await.unwrap() == 0).then_some(());
    eventually("the job to be taken", is_in_hand).await;
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert_eq!(rig.ids().await, []);

    redis.kill().await;
    drop(first);
    let _second = rig.serve();
    publish(
        &rig,
        Message {
            message_id: Some("while-down".into()),
            ..Message::json(SOLO)
        },
    )
    .await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    redis.restart().await;
    redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", "0"])
        .await;

    eventually("both runs", async || {
        (rig.ids().await.len() == 2).then_some(())
    })
    .await;
    assert_eq!(
        broker(&rig.amqp_url).await.dead_letters(10).await.unwrap(),
        []
    );
}

#[tokio::test]
async fn three_couriers_send_each_event_of_a_life_once_and_in_order() {
    let rig = Rig::on_services().await;
    let mut listener = rig.listen("*.*.default").await;
    let _couriers = [rig.serve(), rig.serve(), rig.serve()];
    let id = rig.submit(json!({})).await;
    let lease = rig
        .runs
        .claim(
            &id.step(&rig.runs.run(&id).await.unwrap().live_steps[0]),
            "test",
        )
        .await
        .unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    rig.runs.pause(&id, "lunch").await.unwrap();
    lease
        .unwrap()
        .release(triyoke_domain::Release::Handover)
        .await
        .unwrap();
    rig.runs.resume(&id, Default::default()).await.unwrap();
    rig.finish(&id).await;
    rig.until_all_is_sent(&id).await;
    let marker = rig.submit(json!({})).await;

    let mut ids = HashSet::new();
    for name in [
        "run.accepted",
        "run.started",
        "run.paused",
        "run.resumed",
        "round.judged",
        "run.ended",
    ] {
        let event = listener.event().await;
        assert_eq!((name_of(&event), run_of(&event)), (name, id.clone()));
        assert_like_fixture(&event);
        assert!(ids.insert(event["id"].clone()));
    }
    assert_eq!(run_of(&listener.event().await), marker);
}
