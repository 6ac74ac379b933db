use std::time::Duration;

use serde_json::json;
use triyoke_runs::{Channel, LeaseSettings, ReplyAddress, Runs, RunsError, Submission};
use triyoke_testbed::eventually;

use crate::rig::{Rig, job, name_of};

#[tokio::test]
async fn with_nobody_to_tell_nothing_is_written() {
    let rig = Rig::on_one_machine().await;
    let id = rig.submit(json!({})).await;
    rig.finish(&id).await;
    assert_eq!(rig.runs.unsent_channels(&id).await.unwrap(), []);
}

#[tokio::test]
async fn the_letters_of_a_courier_that_died_are_sent_by_another() {
    let rig = Rig::on_services().await;
    let mut listener = rig.listen("#").await;
    let id = rig.submit(json!({})).await;
    let timing = LeaseSettings {
        ttl: Duration::from_secs(1),
        ..LeaseSettings::default()
    };
    let store = rig.runs.store().clone();
    let broker = rig.runs.broker().clone();
    let dying = Runs::new(
        store,
        broker,
        Default::default(),
        timing,
        Default::default(),
    );
    let mut held = dying
        .claim_outbox(Channel::Events, &id, false)
        .await
        .unwrap()
        .unwrap();
    let announcement = held.unsent().await.unwrap().remove(0);

    let _courier = rig.serve();

    let event = listener.event().await;
    assert_eq!(
        (name_of(&event), event["id"].as_str()),
        ("run.accepted", Some(&*announcement.id))
    );
    assert_eq!(held.save(None).await, Err(RunsError::Fenced));
}

#[tokio::test]
async fn a_new_letter_ends_neither_a_claim_nor_a_wait() {
    let rig = Rig::on_one_machine().await;
    let id = rig
        .submit(json!({ "webhook": "https://receiver.test" }))
        .await;
    let claim = async |hurry| {
        rig.runs
            .claim_outbox(Channel::Webhook, &id, hurry)
            .await
            .unwrap()
    };
    let mut held = claim(false).await.unwrap();
    held.pass();

    rig.runs.pause(&id, "lunch").await.unwrap();
    assert!(claim(true).await.is_none() && !held.close().await.unwrap());
    held.postpone(Duration::from_secs(600), None).await.unwrap();
    rig.runs.cancel(&id).await.unwrap();

    assert!(claim(false).await.is_none());
    assert_eq!(
        rig.runs.due_outboxes(Channel::Webhook, 10).await.unwrap(),
        []
    );
    assert_eq!(claim(true).await.unwrap().unsent().await.unwrap().len(), 2);
}

#[tokio::test]
async fn retention_waits_for_unsent_letters_and_delete_frees_them() {
    let rig = Rig::on_services().await;
    let job = job(json!({
        "webhook": "https://receiver.test",
        "deliver": { "remote": "https://git.test/a/b" },
    }));
    let mut submission = Submission::from(job);
    submission.origin.idempotency_key = Some("key".into());
    submission.origin.reply_to = Some("first".into());
    let id = rig.runs.submit(submission).await.unwrap().id;
    rig.runs
        .reply_again(
            &id,
            &ReplyAddress {
                reply_to: "second".into(),
                correlation_id: None,
            },
        )
        .await
        .unwrap();
    rig.finish(&id).await;
    rig.runs
        .claim_outbox(Channel::Events, &id, false)
        .await
        .unwrap()
        .unwrap();
    let policy = triyoke_domain::Policy {
        retention: Some(Duration::ZERO),
        ..Default::default()
    };
    let store = rig.runs.store().clone();
    let broker = rig.runs.broker().clone();
    Runs::new(
        store,
        broker,
        policy,
        Default::default(),
        Default::default(),
    )
    .sweep()
    .await
    .unwrap();
    assert_eq!(rig.runs.unsent_channels(&id).await.unwrap(), Channel::ALL);

    rig.runs.delete(&id).await.unwrap();

    let left = async || {
        let keys: Vec<String> = rig.redis.as_ref().unwrap().command(&["KEYS", "*"]).await;
        keys.iter()
            .all(|key| !key.contains(id.as_str()) && !key.contains("unsent"))
            .then_some(())
    };
    eventually("the run's keys to go", left).await;
}
