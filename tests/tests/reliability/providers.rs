//! Providers that limit, run dry or go down.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use triyoke_domain::{Job, Mode, PauseKind, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::eventually;
use triyoke_tests::{Setup, plain, roles};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn one_workers_rate_limit_holds_back_another_worker() {
    const REST: Duration = Duration::from_secs(8);
    let limited = AtomicBool::new(false);
    let script = move |request: &Request| match limited.swap(true, SeqCst) {
        false => Answer::rate_limited(REST),
        true => plain::team(request),
    };
    let mut fleet = planners(1, "worker.slots = 1").start(script).await;
    fleet.submit(planning("a")).await;
    eventually("the rest", async || {
        fleet.runs.resting_providers().await.unwrap().pop()
    })
    .await;
    // It starts with a step waiting, so it must know of the rest before it takes its first.
    let second = fleet.submit(planning("b")).await;
    fleet.add_worker(Role::Planner).await;
    assert_planned(&fleet, &second).await;
    let requests = fleet.model.requests();
    assert!(requests[1].arrived() - requests[0].arrived() >= REST);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_without_quota_pauses_frees_its_slot_and_wakes_by_itself() {
    sit_out(Answer::out_of_quota, "out of quota at anthropic/").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_in_a_long_outage_pauses_frees_its_slot_and_wakes_by_itself() {
    sit_out(Answer::overloaded, "Overloaded").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fallback_model_takes_over_and_the_first_is_not_asked_every_turn() {
    let script = |request: &Request| match (request.model(), request.turn()) {
        ("claude-opus-5-5", _) => Answer::out_of_quota(),
        (_, 0) => idle(),
        _ => plain::team(request),
    };
    let fleet = planners(1, "").start(script).await;
    let mut job = planning("a");
    job.planner.fallback_model = Some("anthropic/claude-sonnet-5-5".into());
    let id = fleet.submit(job).await;
    assert_planned(&fleet, &id).await;
    let asked: Vec<String> = fleet
        .model
        .requests()
        .iter()
        .map(|request| request.model().to_owned())
        .collect();
    assert_eq!(
        asked,
        ["claude-opus-5-5", "claude-sonnet-5-5", "claude-sonnet-5-5"]
    );
    assert!(fleet.notices(&id).await[0].ends_with("trying anthropic/claude-sonnet-5-5"));
}

async fn sit_out(refusal: fn() -> Answer, reason: &str) {
    let mended = Gate::default();
    let is_mended = mended.clone();
    let script =
        move |request: &Request| match (roles::requested(request)[0].as_str(), request.turn()) {
            ("a", 1) if !is_mended.is_open() => refusal(),
            _ => plain::team(request),
        };
    let settings = "worker.slots = 1\nagent = { retry_wait = '1ms', outage_pause = '5s' }";
    let fleet = Setup::generator(settings).start(script).await;
    let id = fleet.submit(solo()).await;
    let paused = until(&fleet, &id, |run| run.status == Status::Paused).await;
    assert!(
        paused.reason.as_ref().unwrap().contains(reason),
        "{paused:?}"
    );
    assert_eq!(
        (
            paused.paused_for,
            paused.wakes_at.is_some(),
            paused.unconfirmed_usd
        ),
        (Some(PauseKind::Outage), true, 0.0)
    );
    fleet.until_no_sandbox_is_left().await;
    let other: Job = plain::job(Mode::Solo, &["other"]);
    assert_eq!(fleet.run(other).await.run.status, Status::Unverified);

    mended.open();
    until(&fleet, &id, |run| run.status.is_final()).await;
    assert_built(&fleet, &id).await;
}
