use std::time::Duration;

use triyoke_domain::{Job, Origin, Policy, RunId};
use triyoke_runs::{ReplyAddress, Runs, RunsError, Submission};
use triyoke_testbed::RedisServer;

use crate::{batch, claim, reserve, solo, start, submit};

#[tokio::test]
async fn deleting_a_run_leaves_only_the_days_totals() {
    let (redis, runs) = start(Policy::default()).await;
    let origin = Origin {
        reply_to: Some("replies".into()),
        ..Origin::of_tenant("team")
    };
    let labels = [("a".to_owned(), "b".to_owned())].into();
    let job = Job {
        labels,
        webhook: Some("http://127.0.0.1:9/never-called".into()),
        ..solo()
    };
    let id = runs
        .submit(Submission {
            origin,
            ..job.into()
        })
        .await
        .unwrap()
        .id;
    runs.reply_again(
        &id,
        &ReplyAddress {
            reply_to: "others".into(),
            correlation_id: None,
        },
    )
    .await
    .unwrap();
    assert!(matches!(runs.delete(&id).await, Err(RunsError::Illegal(_))));
    work_and_cancel(&runs, &id).await;
    runs.delete(&id).await.unwrap();
    assert_eq!(keys_besides_totals(&redis).await, [""; 0]);
}

#[tokio::test]
async fn retention_frees_ended_runs_even_when_the_store_is_full_and_spares_the_rest() {
    let (redis, runs) = start(Policy {
        retention: Some(Duration::ZERO),
        ..Policy::default()
    })
    .await;
    let ended = submit(&runs).await;
    let live = submit(&runs).await;
    work_and_cancel(&runs, &ended).await;
    claim(&runs, &live).await;
    redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", "1"])
        .await;
    runs.sweep().await.unwrap();
    assert_eq!(
        (runs.run(&ended).await, runs.run(&live).await.is_ok()),
        (Err(RunsError::NotFound(ended)), true)
    );

    redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", "0"])
        .await;
    runs.cancel(&live).await.unwrap();
    runs.sweep().await.unwrap();
    assert_eq!(keys_besides_totals(&redis).await, [""; 0]);
}

#[tokio::test]
async fn with_no_retention_time_an_ended_run_stays() {
    let (_redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    runs.cancel(&id).await.unwrap();
    runs.sweep().await.unwrap();
    assert!(runs.run(&id).await.is_ok());
}

#[tokio::test]
async fn a_nearly_full_store_refuses_new_jobs_and_lets_running_ones_go_on() {
    let (redis, runs) = start(Policy::default()).await;
    let id = submit(&runs).await;
    let lease = claim(&runs, &id).await;
    lease.store(batch(40 << 20)).await.unwrap();
    let used = runs.store().health().await.memory_used.unwrap();
    redis
        .command::<()>(&[
            "CONFIG",
            "SET",
            "maxmemory",
            &(used / 100 * 104).to_string(),
        ])
        .await;
    assert_eq!(runs.submit(solo().into()).await, Err(RunsError::NearlyFull));
    assert_eq!(lease.store(batch(10)).await, Ok(()));

    runs.cancel(&id).await.unwrap();
    runs.delete(&id).await.unwrap();
    triyoke_testbed::eventually("room for a job", async || {
        runs.submit(solo().into()).await.ok()
    })
    .await;
}

async fn work_and_cancel(runs: &Runs, id: &RunId) {
    let lease = claim(runs, id).await;
    lease.store(batch(2 << 20)).await.unwrap();
    reserve(&lease, 1.0).await.unwrap();
    runs.steer(id, "Make it blue").await.unwrap();
    runs.cancel(id).await.unwrap();
}

/// Counters and turns belong to a day or a tenant, and the markers of commits expire by themselves.
pub async fn keys_besides_totals(redis: &RedisServer) -> Vec<String> {
    let kept = [
        "counter:held/day/",
        "counter:spent/day/",
        "counter:seats/",
        "index:turns/",
        "commit:",
    ];
    let keys: Vec<String> = redis.command(&["KEYS", "*"]).await;
    keys.into_iter()
        .filter(|key| {
            !kept
                .iter()
                .any(|start| key.starts_with(&format!("triyoke:{start}")))
        })
        .collect()
}
