//! Conversations that outgrow their model's window.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use nix::sys::signal::Signal;
use serde_json::json;
use triyoke_domain::{ContextStrategy, Job, Role, Status};
use triyoke_replay::{Answer, Request, ServerOptions};
use triyoke_testbed::eventually;
use triyoke_tests::{Fleet, Setup, roles};

use crate::solo;

const TASK: &str = "Count, and keep these exact words.";

async fn in_window(
    told: u64,
    real: u64,
    keep_requests: bool,
    script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> Fleet {
    let settings = format!("[models.overrides.'anthropic/claude-opus-5-5']\nwindow = {told}");
    Setup {
        model: ServerOptions {
            window: real,
            keep_requests,
            ..ServerOptions::default()
        },
        ..Setup::generator(&settings)
    }
    .start(script)
    .await
}

fn is_asked_to_summarise(request: &Request) -> bool {
    request.news().contains("nearly full")
}

async fn two_thousand_turns(strategy: ContextStrategy, introduction: &'static str) {
    let turns = Arc::new(AtomicUsize::new(0));
    let counted = turns.clone();
    let fleet = in_window(32_000, 32_000, false, move |request| {
        let opening = request.opening();
        let done = counted.load(SeqCst);
        let carried = opening.contains(introduction) && opening.contains("Counted to");
        if !opening.contains(TASK) || request.step() != "build-1" && !carried {
            return Answer::error(400, "invalid_request_error", "something was lost");
        }
        match (is_asked_to_summarise(request), done) {
            (true, _) => Answer::text(format!("Counted to {done}.")),
            (false, 2000) => roles::submit(json!({"summary": "Counted"})),
            _ => Answer::calls([roles::write(
                &format!("{}.txt", counted.fetch_add(1, SeqCst) % 50),
                &format!("{done:0>400}"),
            )]),
        }
    })
    .await;
    let mut job = Job {
        prompt: TASK.into(),
        ..solo()
    };
    job.generator.context = strategy;
    let run = fleet.run(job).await.run;
    assert_eq!(
        (run.status, run.reason, turns.load(SeqCst)),
        (Status::Unverified, None, 2000)
    );
    assert!(
        run.turns > 2010 && fleet.model.refusals().is_empty(),
        "{} turns, {:?}",
        run.turns,
        fleet.model.refusals()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn two_thousand_turns_fit_a_small_window_by_compaction() {
    two_thousand_turns(ContextStrategy::Compact, "your own summary").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_thousand_turns_fit_a_small_window_by_handoffs() {
    two_thousand_turns(ContextStrategy::Reset, "left you this handoff").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_and_results_stay_paired_wherever_an_overflow_falls() {
    let turns = AtomicUsize::new(0);
    let fleet = in_window(1_000_000, 1_000_000, true, move |request| {
        let conversation: usize = request
            .step()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap_or(1);
        let echo = |_| {
            (
                "bash",
                json!({"command": format!("echo {}", turns.fetch_add(1, SeqCst))}),
            )
        };
        match conversation {
            6 => roles::submit(json!({"summary": "Done"})),
            _ if request.turn() == conversation => Answer::too_long(),
            _ => Answer::calls((0..3).map(echo)),
        }
    })
    .await;
    let run = fleet
        .run(Job {
            prompt: TASK.into(),
            ..solo()
        })
        .await;
    assert_eq!(
        (run.run.status, fleet.model.refusals()),
        (Status::Unverified, vec![])
    );
    let last = fleet.model.requests().pop().unwrap().opening();
    assert!(
        last.contains(TASK) && last.contains("- bash echo 44"),
        "{last}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_request_for_a_summary_leads_to_a_fresh_conversation() {
    let fleet = in_window(16_000, 16_000, true, |request| {
        match request.step().as_str() {
            "build-1" if is_asked_to_summarise(request) => Answer::too_long(),
            "build-1" => roles::bash(&format!("seq {} 500", request.turn())),
            _ => roles::submit(json!({"summary": "Done"})),
        }
    })
    .await;
    assert_eq!(fleet.run(solo()).await.run.status, Status::Unverified);
    assert!(
        fleet.requests("build-1, conversation 2")[0]
            .opening()
            .contains("history had to be dropped")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_works_on_is_asked_for_its_summary_again_and_hears_of_a_takeover_afterwards()
{
    let crashed = AtomicUsize::new(0);
    let mut fleet = in_window(32_000, 64_000, true, move |request| {
        match request.step().as_str() {
            "build-1" if !request.news().contains("the whole summary") => {
                roles::bash(&format!("seq {} 900", request.turn()))
            }
            "build-1" if crashed.fetch_add(1, SeqCst) == 0 => Answer::later(std::future::pending()),
            "build-1" => Answer::text("Counted far."),
            _ => roles::submit(json!({"summary": "Done"})),
        }
    })
    .await;
    let id = fleet.submit(solo()).await;
    let asked_again = async || {
        fleet
            .requests("build-1")
            .pop()
            .filter(|it| it.news().contains("the whole summary"))
    };
    assert!(
        eventually("the second request", asked_again)
            .await
            .last_results()[0]
            .contains("Not run")
    );
    fleet.workers[0].signal(Signal::SIGKILL);
    fleet.add_worker(Role::Generator).await;
    assert_eq!(fleet.settled(&id).await.run.status, Status::Unverified);
    let fresh = fleet.requests("build-1, conversation 2")[0].body()["messages"].to_string();
    assert!(
        fresh.contains("Counted far.") && fresh.contains("This step was interrupted"),
        "{fresh}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_off_summary_is_better_than_none() {
    let fleet = in_window(32_000, 64_000, true, |request| {
        match request.step().as_str() {
            "build-1" if request.news().contains("the whole summary") => Answer::too_long(),
            "build-1" if is_asked_to_summarise(request) => {
                Answer::text("Counted to").stop_reason("max_tokens")
            }
            "build-1" => roles::bash(&format!("seq {} 900", request.turn())),
            _ => roles::submit(json!({"summary": "Done"})),
        }
    })
    .await;
    assert_eq!(fleet.run(solo()).await.run.status, Status::Unverified);
    assert!(
        fleet.requests("build-1, conversation 2")[0]
            .opening()
            .contains("Counted to")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_that_refuses_every_second_turn_pauses_the_run() {
    let fleet = in_window(1_000_000, 1_000_000, true, |request| match request.turn() {
        0 => roles::bash(&format!("echo {}", request.step())),
        _ => Answer::error(
            400,
            "invalid_request_error",
            "A call is missing its thought_signature",
        ),
    })
    .await;
    let run = fleet.run(solo()).await.run;
    assert_eq!(
        (run.status, fleet.model.request_count()),
        (Status::Paused, 8)
    );
    assert!(run.reason.unwrap().contains("thought_signature"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_is_larger_than_the_window_ends_with_that_cause() {
    let fleet = in_window(16_000, 16_000, true, roles::team).await;
    let run = fleet
        .run(Job {
            spec: Some("- A long wish. ".repeat(6000)),
            ..solo()
        })
        .await
        .run;
    assert_eq!(
        (run.status, fleet.model.refusals().len()),
        (Status::Error, 3)
    );
    assert!(
        run.reason
            .unwrap()
            .contains("does not fit the model's context window")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn screenshots_only_ever_extend_the_history_until_a_compaction_drops_them() {
    let fleet = in_window(1_000_000, 1_000_000, true, |request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) if is_asked_to_summarise(request) => Answer::text("Looked a lot."),
        ("build-1", turn) => {
            let actions = json!([{"do": "viewport", "width": 320 + turn, "height": 240}, {"do": "screenshot"}, {"do": "screenshot"}]);
            Answer::call("browser", json!({ "actions": actions }))
        }
        _ => roles::submit(json!({"summary": "Done"})),
    })
    .await;
    let run = fleet.run(solo()).await.run;
    let requests = fleet.requests("build-1");
    assert_eq!(
        (run.status, requests.len(), fleet.model.refusals()),
        (Status::Unverified, 42, vec![])
    );
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert!(run.tokens.cache_share > 0.9, "{:?}", run.tokens);
}
