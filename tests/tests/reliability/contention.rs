//! Work that competes for slots, or for room in the store.

use triyoke_domain::{Origin, PauseKind, Release, Role, RunId, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::Submission;
use triyoke_testbed::eventually;
use triyoke_tests::{Fleet, Setup, plain, roles};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn tenants_take_turns_however_many_jobs_one_of_them_sent_first() {
    let mut fleet = no_workers("worker.slots = 1").start(plain::team).await;
    for _ in 0..200 {
        fleet.submit(planning("many")).await;
    }
    for tenant in ["acme", "acme", "acme", "birch"] {
        fleet
            .submit(Submission {
                origin: Origin::of_tenant(tenant),
                ..planning(tenant).into()
            })
            .await;
    }
    fleet.add_worker(Role::Planner).await;
    until_asked(&fleet, 9).await;
    let served: Vec<String> = fleet.model.requests()[..9]
        .iter()
        .flat_map(|it| roles::requested(it))
        .collect();
    assert_eq!(
        served,
        [
            "many", "acme", "birch", "many", "acme", "many", "acme", "many", "many"
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_suspect_that_waits_for_the_quarantine_holds_no_slot_however_often_it_is_sent() {
    let gate = Gate::default();
    let held = gate.clone();
    let script = move |request: &Request| match roles::requested(request) == ["first"] {
        true => held.hold(plain::team(request)),
        false => plain::team(request),
    };
    let mut fleet = no_workers("worker.slots = 2").start(script).await;
    let first = suspect(&fleet, "first").await;
    let second = suspect(&fleet, "second").await;
    fleet.add_worker(Role::Planner).await;
    until_asked(&fleet, 1).await;
    for _ in 0..5 {
        fleet.runs.republish(&second).await.unwrap();
    }

    assert_planned(&fleet, &fleet.submit(planning("sound")).await).await;
    assert_eq!(
        fleet.model.request_count(),
        2,
        "only one suspect is held at a time"
    );
    gate.open();
    assert_planned(&fleet, &first).await;
    assert_planned(&fleet, &second).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_whose_files_do_not_fit_pauses_the_run_and_costs_no_further_call_until_there_is_room()
 {
    let script = |request: &Request| -> Answer {
        match plain::completed_turns(request) {
            0 => roles::bash("head -c 12M /dev/urandom >noise"),
            _ => roles::submit(serde_json::json!({"summary": "Write the noise"})),
        }
    };
    let fleet = Setup::generator("lease = { ttl = '8s', renew_every = '1s' }")
        .start(script)
        .await;
    fleet
        .redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", "10mb"])
        .await;
    let id = fleet.submit(solo()).await;
    let paused = until(&fleet, &id, |run| run.status == Status::Paused).await;
    assert_eq!(paused.paused_for, Some(PauseKind::Outage));
    assert!(paused.reason.unwrap().contains("the store is full"));
    let later = until(&fleet, &id, |run| run.wakes_at != paused.wakes_at).await;
    assert_eq!(
        (later.status, fleet.model.request_count()),
        (Status::Paused, 1)
    );

    fleet
        .redis
        .command::<()>(&["CONFIG", "SET", "maxmemory", "0"])
        .await;
    assert_eq!(
        until(&fleet, &id, |run| run.status.is_final()).await.status,
        Status::Unverified
    );
    let delivered = fleet.delivered(&fleet.settled(&id).await).await;
    assert_eq!(delivered.join("noise").metadata().unwrap().len(), 12 << 20);
}

/// A run whose step has failed twice in a row.
async fn suspect(fleet: &Fleet, name: &str) -> RunId {
    let id = fleet.submit(planning(name)).await;
    for _ in 0..2 {
        let lease = eventually("the step", async || {
            fleet.runs.claim(&id.step("plan"), "gone").await.unwrap()
        })
        .await;
        lease
            .release(Release::Failure("its worker died".to_owned()))
            .await
            .unwrap();
    }
    id
}
