//! Caps, against a model that uses all that each call allows. What it bills is counted from its own
//! record.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use futures::future::join_all;
use triyoke_domain::{Job, Mode, Origin, PauseKind, Role, Status, UNPRICED_TOKEN_CAP};
use triyoke_replay::{Answer, Ending, Request, Usage};
use triyoke_runs::{NewCaps, RunView, Submission};
use triyoke_tests::{Fleet, Setup, chaos::dollars, plain};

use crate::support::*;

const SMALL_CALLS: &str = "agent = { max_reply_tokens = 2000, retry_wait = '1ms' }";

fn greedy(request: &Request) -> Answer {
    idle().usage(Usage {
        input: request.prompt_tokens(),
        output: request.max_tokens(),
        ..Usage::default()
    })
}

fn billed_tokens(fleet: &Fleet) -> u64 {
    let usage = fleet.model.usage();
    usage.input + usage.output
}

#[track_caller]
fn assert_capped(run: &RunView, cause: &str) {
    assert_eq!(run.paused_for, Some(PauseKind::Cap), "{run:?}");
    assert!(run.reason.as_ref().unwrap().contains(cause), "{run:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dollar_cap_holds_through_broken_replies_and_crashes() {
    let calls = AtomicUsize::new(0);
    let script = move |request: &Request| match calls.fetch_add(1, SeqCst) {
        2 | 5 => greedy(request).interrupted(3, Ending::Stall),
        call if call % 3 == 0 => greedy(request).interrupted(3, Ending::Reset),
        _ => greedy(request),
    };
    let mut fleet = planners(1, SMALL_CALLS).start(script).await;
    let id = fleet
        .submit(Job {
            max_usd: Some(0.8),
            ..planning("a")
        })
        .await;
    for stalled in [3, 6] {
        until_asked(&fleet, stalled).await;
        fleet.kill_worker(0).await;
        fleet.lapse_leases(Role::Planner).await;
        fleet.add_worker(Role::Planner).await;
    }
    assert_capped(&fleet.settled(&id).await.run, "its cap of $0.80");
    assert!(
        (0.5..=0.8).contains(&dollars(fleet.model.usage())),
        "{:?}",
        fleet.model.usage()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dollar_cap_holds_across_parallel_steps() {
    let gate = Gate::default();
    let held = gate.clone();
    let script = move |request: &Request| match request.step().as_str() {
        "plan" | "build-1" => plain::team(request),
        _ => held.hold(greedy(request)),
    };
    let fleet = Setup {
        settings: SMALL_CALLS.into(),
        ..Setup::default()
    }
    .start(script)
    .await;
    let mut job = plain::job(
        Mode::Continuous,
        &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"],
    );
    job.max_usd = Some(1.0);
    job.middleware.loop_detection = false;
    let id = fleet.submit(job).await;
    join_all(["evaluate-1-p1", "evaluate-1-p2", "evaluate-1-p3"].map(|step| fleet.asked(step, 0)))
        .await;
    gate.open();
    assert_capped(&fleet.settled(&id).await.run, "its cap of $1.00");
    fleet.until_no_sandbox_is_left().await;
    assert!(
        (0.7..=1.0).contains(&dollars(fleet.model.usage())),
        "{:?}",
        fleet.model.usage()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_cap_holds_and_can_be_raised() {
    let fleet = planners(1, SMALL_CALLS).start(greedy).await;
    let run = fleet
        .run(Job {
            max_tokens: Some(40_000),
            ..planning("a")
        })
        .await
        .run;
    assert_capped(&run, "--max-tokens");
    assert!(
        (20_000..=40_000).contains(&billed_tokens(&fleet)),
        "{}",
        billed_tokens(&fleet)
    );
    fleet
        .runs
        .resume(
            &run.id,
            NewCaps {
                max_tokens: Some(80_000),
                ..NewCaps::default()
            },
        )
        .await
        .unwrap();
    assert_capped(&fleet.settled(&run.id).await.run, "--max-tokens");
    assert!(
        (60_000..=80_000).contains(&billed_tokens(&fleet)),
        "{}",
        billed_tokens(&fleet)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_self_hosted_model_with_no_price_is_capped_by_tokens() {
    let settings = "agent = { max_reply_tokens = 20_000_000, compact_at_tokens = 1_000_000_000 }
        policy.daily_usd = 1
        models.providers.anthropic.self_hosted = true
        models.overrides.'anthropic/claude-unlisted' = { window = 1_000_000_000, max_output = 20_000_000 }";
    let fleet = planners(1, settings).start(greedy).await;
    let run = fleet
        .run(Job {
            model: Some("anthropic/claude-unlisted".into()),
            ..planning("a")
        })
        .await
        .run;
    assert_capped(&run, "--max-tokens");
    assert_eq!(run.cost_usd, None);
    assert!(
        (UNPRICED_TOKEN_CAP / 3..=UNPRICED_TOKEN_CAP).contains(&billed_tokens(&fleet)),
        "{}",
        billed_tokens(&fleet)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_never_calls_a_hosted_model_that_the_caps_cannot_hold() {
    let fleet = planners(1, "policy.daily_usd = 1").start(greedy).await;
    let job = Job {
        model: Some("anthropic/claude-unlisted".into()),
        max_usd: Some(0.5),
        ..planning("a")
    };
    let run = fleet.run(job).await.run;
    assert_eq!(
        (run.paused_for, fleet.model.request_count()),
        (Some(PauseKind::Blocked), 0)
    );
    assert!(
        run.reason
            .unwrap()
            .contains("models.overrides.\"anthropic/claude-unlisted\".price")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_time_cap_stops_a_call_that_never_ends_and_can_be_raised() {
    let gate = Gate::default();
    let held = gate.clone();
    let fleet = planners(1, "")
        .start(move |request| held.hold(plain::team(request)))
        .await;
    let run = fleet
        .run(Job {
            max_time: Some(Duration::from_secs(2)),
            ..planning("a")
        })
        .await
        .run;
    assert_capped(&run, "--max-time");
    assert!(run.running_seconds >= 2.0);
    gate.open();
    fleet
        .runs
        .resume(
            &run.id,
            NewCaps {
                max_time: Some(Duration::from_hours(1)),
                ..NewCaps::default()
            },
        )
        .await
        .unwrap();
    assert_planned(&fleet, &run.id).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn daily_caps_hold_across_runs_and_workers_and_wake_at_midnight() {
    let settings =
        format!("{SMALL_CALLS}\npolicy = {{ daily_usd = 1.5, tenants.small.daily_usd = 0.4 }}");
    let fleet = planners(2, &settings).start(greedy).await;
    for (tenant, cause, cap) in [
        ("small", "the tenant's daily cap", 0.4),
        ("large", "the installation's daily cap", 1.5),
    ] {
        let job = || Submission {
            origin: Origin::of_tenant(tenant),
            ..planning("a").into()
        };
        for run in join_all([job(), job(), job()].map(|job| fleet.run(job))).await {
            assert_capped(&run.run, cause);
            let wakes_at = run.run.wakes_at.unwrap();
            assert!(
                run.run.status == Status::Paused && wakes_at.contains("T00:0"),
                "{wakes_at}"
            );
        }
        assert!(
            (cap - 0.2..=cap).contains(&dollars(fleet.model.usage())),
            "{:?}",
            fleet.model.usage()
        );
    }
}
