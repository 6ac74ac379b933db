//! Runs on a Redis that is short of memory.

use std::time::Duration;

use triyoke_broker::Broker;
use triyoke_domain::{Charge, PauseKind, Policy, Release, RunId, Status};
use triyoke_runs::{LeaseSettings, Reserved, Runs, RunsError, format};
use triyoke_store::{Score, Write};
use triyoke_testbed::{PATIENCE, RedisServer};

use crate::{batch, claim, noise, reserve, solo, start, submit};

const MIB: usize = 1 << 20;

#[tokio::test]
async fn downloaded_packages_of_paused_runs_make_way_for_a_new_job_and_those_in_use_stay() {
    let (redis, runs) = start(Policy::default()).await;
    let mut paused = Vec::new();
    for _ in 0..5 {
        let id = with_downloads(&runs).await;
        runs.pause(&id, "lunch").await.unwrap();
        paused.push(id);
    }
    let at_work = with_downloads(&runs).await;
    leave_free(&redis, &runs, MIB).await;

    runs.submit(solo().into()).await.unwrap();
    assert_eq!(runs.downloads(&at_work).await.unwrap().len(), 1);
    for id in paused {
        assert_eq!(runs.run(&id).await.unwrap().status, Status::Paused);
    }
}

#[tokio::test]
async fn downloaded_packages_make_way_for_a_turn() {
    let (redis, runs) = start(Policy::default()).await;
    let patient = LeaseSettings {
        ttl: PATIENCE,
        ..LeaseSettings::default()
    };
    let runs = Runs::new(
        runs.store().clone(),
        Broker::local(),
        Policy::default(),
        patient,
        Default::default(),
    );
    with_downloads(&runs).await;
    let lease = claim(&runs, &submit(&runs).await).await;
    leave_free(&redis, &runs, MIB).await;
    assert_eq!(lease.store(batch(4 * MIB)).await, Ok(()));
}

#[tokio::test]
async fn a_full_store_keeps_a_lease_and_a_reply_that_is_paid_for_and_allows_no_further_call() {
    let (redis, runs) = start(Policy::default()).await;
    let lease = claim(&runs, &submit(&runs).await).await;
    let Ok(Reserved::Granted(ticket, ())) = reserve(&lease, 1.0).await else {
        panic!("nothing was reserved")
    };
    limit(&redis, 1).await;
    assert_eq!(lease.renew().await, Ok(()));
    assert_eq!(
        lease.settle(ticket, Charge::Nothing, batch(10)).await,
        Ok(())
    );
    assert!(matches!(
        reserve(&lease, 1.0).await,
        Err(RunsError::NoRoom { .. })
    ));
    assert_eq!(lease.release(Release::Handover).await, Ok(()));
}

#[tokio::test]
async fn a_run_whose_turn_does_not_fit_sleeps_until_it_would() {
    let (redis, runs) = start(Policy::default()).await;
    let id = paused_for_room(&redis, &runs).await;
    for (free, status) in [(8 * MIB, Status::Paused), (64 * MIB, Status::Queued)] {
        leave_free(&redis, &runs, free).await;
        look_for_room(&runs, &id).await;
        assert_eq!(runs.run(&id).await.unwrap().status, status);
    }
    assert_eq!(claim(&runs, &id).await.step.attempts, 1);
}

#[tokio::test]
async fn a_run_that_finds_no_room_for_long_waits_for_a_person() {
    let (redis, runs) = start(Policy::default()).await;
    let id = paused_for_room(&redis, &runs).await;
    let mut run = runs.run(&id).await.unwrap();
    run.pause
        .as_mut()
        .unwrap()
        .room_wanted
        .as_mut()
        .unwrap()
        .until = 0;
    let aged = Write::Put {
        key: format!("run/{id}"),
        version: triyoke_store::Version::new(),
        value: format::encode(&run),
    };
    runs.store().commit(&[], vec![aged]).await.unwrap();

    look_for_room(&runs, &id).await;
    let run = runs.view(&id).await.unwrap();
    assert_eq!(
        (run.paused_for, run.wakes_at),
        (Some(PauseKind::Blocked), None)
    );
    assert!(run.reason.unwrap().contains("Then resume the run"));
}

async fn with_downloads(runs: &Runs) -> RunId {
    let id = submit(runs).await;
    claim(runs, &id)
        .await
        .keep_downloads("digest", noise(0, 8 * MIB).into(), u64::MAX)
        .await
        .unwrap();
    assert_eq!(runs.downloads(&id).await.unwrap().len(), 1);
    id
}

async fn paused_for_room(redis: &RedisServer, runs: &Runs) -> RunId {
    let id = submit(runs).await;
    let lease = claim(runs, &id).await;
    leave_free(redis, runs, 8 * MIB).await;
    let Err(RunsError::NoRoom { bytes }) = lease.store(batch(16 * MIB)).await else {
        panic!("the turn fitted")
    };
    lease.pause_for_room(bytes).await.unwrap();
    let reason = runs.run(&id).await.unwrap().reason.unwrap();
    assert!(
        reason.contains("the store is full") && reason.contains("16.0 MiB"),
        "{reason}"
    );
    id
}

/// Makes the run's next look due now, and sweeps.
async fn look_for_room(runs: &Runs, id: &RunId) {
    let due = Write::Index {
        index: "sleeping".into(),
        member: id.to_string(),
        score: Score::After(Duration::ZERO),
    };
    runs.store().commit(&[], vec![due]).await.unwrap();
    runs.sweep().await.unwrap();
}

async fn leave_free(redis: &RedisServer, runs: &Runs, bytes: usize) {
    limit(
        redis,
        runs.store().health().await.memory_used.unwrap() + bytes as u64,
    )
    .await;
}

async fn limit(redis: &RedisServer, bytes: u64) {
    redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", &bytes.to_string()])
        .await;
}
