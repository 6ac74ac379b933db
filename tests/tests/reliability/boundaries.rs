//! A worker dies just before, and just after, each kind of commit.

use triyoke_domain::{Job, Mode, Role, RunId};
use triyoke_tests::{Fleet, plain};

use crate::{
    relays::{Lost, Tripwire},
    support::*,
};

/// A word that each commit is the first to hold, and the calls that are repeated if the commit is
/// lost.
const BOUNDARIES: [(&str, &str, usize); 5] = [
    ("claim", "step_started", 0),
    ("reservation", r#"{"opened""#, 0),
    ("reply", r#"{"replied""#, 1),
    ("checkpoint", r#"{"answered""#, 0),
    ("result", "step_finished", 0),
];

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_before_any_commit_repeats_at_most_the_call_in_flight() {
    crash_at_each_boundary(Lost::Request).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_after_any_commit_repeats_no_call() {
    crash_at_each_boundary(Lost::Answer).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_a_crash_left_unpublished_is_sent_by_the_sweep() {
    let mut fleet = no_workers("lease.republish_after = '1s'")
        .start(plain::team)
        .await;
    let id = crash(
        &mut fleet,
        Role::Planner,
        plain::job(Mode::Continuous, &["a"]),
        "step_finished",
        Lost::Answer,
    )
    .await;
    assert_eq!(fleet.runs.view(&id).await.unwrap().live_steps, ["build-1"]);
    assert_eq!(
        fleet
            .runs
            .broker()
            .waiting(&triyoke_broker::Queue::steps(Role::Generator))
            .await,
        Ok(0)
    );
    fleet.add_worker(Role::Generator).await;
    until(&fleet, &id, |run| run.commit.is_some()).await;
    assert_eq!(
        (
            fleet.requests("plan").len(),
            holders(&fleet, &id, "build-1").await.len()
        ),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_whose_answer_never_comes_is_not_stored_twice() {
    let mut fleet = no_workers("store = { timeout = '3s', retry_for = '0s' }")
        .start(plain::team)
        .await;
    let wire = Tripwire::start(fleet.redis.port(), r#"{"answered""#, Lost::Answer).await;
    fleet
        .add_worker_with(Role::Generator, &[("TRIYOKE_REDIS_URL", &wire.url)])
        .await;
    let id = fleet.submit(solo()).await;
    wire.tripped().await;
    assert_built(&fleet, &id).await;
}

async fn crash_at_each_boundary(lost: Lost) {
    let mut fleet = no_workers("").start(plain::team).await;
    for (boundary, word, repeated) in BOUNDARIES {
        let before = fleet.model.request_count();
        let id = crash(&mut fleet, Role::Generator, solo(), word, lost).await;
        fleet.lapse_leases(Role::Generator).await;
        fleet.add_worker(Role::Generator).await;
        assert_built(&fleet, &id).await;
        let mut turns: Vec<usize> = fleet.model.requests()[before..]
            .iter()
            .map(|request| request.turn())
            .collect();
        let asked = turns.len();
        turns.dedup();
        assert_eq!(
            asked - turns.len(),
            if lost == Lost::Request { repeated } else { 0 },
            "at the {boundary}"
        );
        assert_eq!(
            fleet.runs.results(&id).await.unwrap().len(),
            1,
            "at the {boundary}"
        );
        fleet.kill_worker(0).await;
    }
}

async fn crash(fleet: &mut Fleet, role: Role, job: Job, word: &'static str, lost: Lost) -> RunId {
    let wire = Tripwire::start(fleet.redis.port(), word, lost).await;
    let variables = [
        ("TRIYOKE_REDIS_URL", wire.url.as_str()),
        ("TRIYOKE_STORE__TIMEOUT", "1h"),
    ];
    fleet.add_worker_with(role, &variables).await;
    let id = fleet.submit(job).await;
    wire.tripped().await;
    fleet.kill_worker(0).await;
    id
}
