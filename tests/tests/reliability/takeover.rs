//! Workers and sandboxes that stop, freeze or die.

use std::time::Duration;

use nix::sys::signal::Signal;
use triyoke_domain::{MAX_ATTEMPTS, Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{docker, eventually};
use triyoke_tests::{Setup, plain, roles};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_worker_finishes_its_turn_and_hands_over_its_files() {
    let gate = Gate::default();
    let mut fleet = Setup::generator("worker.grace = '3m'")
        .start(gate.team_held_at("build-1", 1))
        .await;
    let id = fleet.submit(solo()).await;
    fleet.asked("build-1", 1).await;
    fleet.workers[0].signal(Signal::SIGTERM);
    until_logged(&fleet.workers[0], "handing over").await;
    gate.open();
    assert!(fleet.workers[0].exited().await.success());
    assert_eq!(
        (fleet.sandboxes().len(), fleet.model.request_count()),
        (0, 2)
    );

    fleet.add_worker(Role::Generator).await;
    assert_built(&fleet, &id).await;
    assert_eq!(
        (
            fleet.model.request_count(),
            fleet.runs.view(&id).await.unwrap().unconfirmed_usd
        ),
        (4, 0.0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_five_handovers_without_a_single_reply_use_no_attempt() {
    let gate = Gate::default();
    let held = gate.clone();
    let mut fleet = planners(1, "worker.grace = '0s'")
        .start(move |request| held.hold(plain::team(request)))
        .await;
    let id = fleet.submit(planning("a")).await;
    for handover in 1..=25 {
        until_asked(&fleet, handover).await;
        let mut worker = fleet.workers.remove(0);
        worker.signal(Signal::SIGTERM);
        assert!(worker.exited().await.success());
        assert!(worker.log().contains(r#""attempt":1"#), "{}", worker.log());
        fleet.add_worker(Role::Planner).await;
    }
    gate.open();
    assert_planned(&fleet, &id).await;
    assert_eq!(holders(&fleet, &id, "plan").await.len(), 26);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_worker_that_wakes_writes_nothing_and_spares_its_successors_sandbox() {
    let gates = [Gate::default(), Gate::default()];
    let held = gates.clone();
    let arrivals = std::sync::atomic::AtomicUsize::new(0);
    let script = move |request: &Request| match request.turn() {
        1 => held[arrivals.fetch_add(1, std::sync::atomic::Ordering::SeqCst)]
            .hold(plain::team(request)),
        _ => plain::team(request),
    };
    // With renewals this rare, it is the reply's write that finds the lease gone.
    let settings = "worker.collect_every = '1s'\nlease = { ttl = '10m', renew_every = '5m', republish_after = '1s' }";
    let mut fleet = Setup::generator(settings).start(script).await;
    let id = fleet.submit(solo()).await;
    until_asked(&fleet, 2).await;
    let frozen = fleet.sandboxes();
    fleet.workers[0].signal(Signal::SIGSTOP);
    gates[0].open();
    fleet.add_worker(Role::Generator).await;
    fleet.lapse_leases(Role::Generator).await;
    until_asked(&fleet, 3).await;
    let orphan_is_gone = async || Some(fleet.sandboxes()).filter(|now| !now.contains(&frozen[0]));
    let successors = eventually("the frozen worker's sandbox to go", orphan_is_gone).await;
    let stored = async |fleet: &triyoke_tests::Fleet| {
        (
            fleet.events(&id).await,
            fleet.transcript(&id, "build-1").await,
            fleet.runs.budget(&id).await.unwrap(),
        )
    };
    let before = stored(&fleet).await;

    fleet.workers[0].signal(Signal::SIGCONT);
    until_logged(&fleet.workers[0], "no longer this worker's").await;
    // A worker looks for orphans once more as it stops.
    fleet.workers[0].signal(Signal::SIGTERM);
    fleet.workers[0].exited().await;
    assert_eq!((stored(&fleet).await, fleet.sandboxes().len()), (before, 1));
    assert_eq!(fleet.sandboxes(), successors);
    gates[1].open();
    assert_built(&fleet, &id).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_goes_on_in_a_new_sandbox_when_its_own_is_killed() {
    let gate = Gate::default();
    let fleet = Setup::generator("")
        .start(gate.team_held_at("build-1", 2))
        .await;
    let id = fleet.submit(solo()).await;
    fleet.asked("build-1", 2).await;
    docker(&["kill", &fleet.sandboxes()[0]]);
    gate.open();
    assert_built(&fleet, &id).await;
    assert!(fleet.notices(&id).await[0].contains("the sandbox is gone"));
    assert!(roles::was_rolled_back(&fleet.requests("build-1")[3]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_evaluator_shard_keeps_its_checks() {
    const SHARD: &str = "evaluate-1-p2";
    let mut fleet = Setup::default()
        .start(Gate::default().team_held_at(SHARD, 1))
        .await;
    let id = fleet
        .submit(plain::job(
            Mode::Continuous,
            &["a", "b", "c", "d", "e", "f", "g", "h", "i"],
        ))
        .await;
    fleet.asked(SHARD, 1).await;
    until(&fleet, &id, |run| run.live_steps == [SHARD]).await;
    fleet.kill_worker(2).await;
    fleet.lapse_leases(Role::Evaluator).await;
    fleet.add_worker(Role::Evaluator).await;

    let run = fleet.settled(&id).await;
    let results = &run.artifacts.rounds[0].verdict.results;
    assert_eq!(
        (run.run.status, run.run.rounds, results.len()),
        (Status::Passed, 1, 9)
    );
    let turns = |step| {
        fleet
            .requests(step)
            .iter()
            .map(|request| request.turn())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (turns(SHARD), turns("evaluate-1-p1")),
        (vec![0, 1, 1], vec![0, 1])
    );
    assert!(
        fleet.requests(SHARD)[2]
            .news()
            .contains("Your checks, failures and defects still hold")
    );
    assert!(fleet.requests("evaluate-1-again").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_keeps_killing_its_worker_ends_as_an_error_and_its_neighbours_live() {
    let is_poison = |request: &Request| roles::requested(request) == ["poison"];
    let script = move |request: &Request| match is_poison(request) {
        true => Answer::later(std::future::pending()),
        false => plain::team(request).delay(Duration::from_secs(3)),
    };
    let mut fleet = planners(1, "lease.republish_after = '1s'")
        .start(script)
        .await;
    let mut ids = Vec::new();
    for name in ["poison", "a", "b"] {
        ids.push(fleet.submit(planning(name)).await);
    }
    for attempt in 1..=MAX_ATTEMPTS as usize {
        let asked = async || {
            fleet
                .model
                .requests()
                .iter()
                .filter(|it| is_poison(it))
                .nth(attempt - 1)
                .map(drop)
        };
        eventually("the poison to be taken", asked).await;
        // Long enough for the others to be claimed beside it, and too short for them to be
        // answered.
        tokio::time::sleep(Duration::from_secs(1)).await;
        fleet.kill_worker(0).await;
        fleet.lapse_leases(Role::Planner).await;
        fleet.add_worker(Role::Planner).await;
    }
    let poisoned = fleet.settled(&ids[0]).await.run;
    let cause = "step plan: gave up after 5 attempts: worker planner-5 stopped answering while it held the step";
    assert_eq!(
        (poisoned.status, poisoned.reason.as_deref()),
        (Status::Error, Some(cause))
    );
    assert_planned(&fleet, &ids[1]).await;
    assert_planned(&fleet, &ids[2]).await;
}
