//! A provider that objects to a history.

use std::{fs, time::Duration};

use serde_json::json;
use triyoke_domain::{Job, PauseKind, RunId, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::NewCaps;
use triyoke_tests::{Fleet, Setup, plain, roles};

use crate::support::*;

const OBJECTIONABLE: &str = "words-that-the-filter-dislikes";

fn holds_the_words(request: &Request) -> bool {
    request.body().to_string().contains(OBJECTIONABLE)
}

/// The first turn brings the words into the history, and the default model then gives `refusal`.
async fn refused_run(refusal: fn() -> Answer) -> (Fleet, RunId) {
    let script = move |request: &Request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => roles::bash(&format!("echo kept > first.txt; echo {OBJECTIONABLE}")),
        _ if holds_the_words(request) && request.model() == "claude-opus-5-5" => refusal(),
        _ => roles::submit(json!({"summary": "Done"})),
    };
    let fleet = Setup::generator("").start(script).await;
    let run = fleet.run(solo()).await.run;
    assert_eq!(
        (run.paused_for, fleet.model.request_count()),
        (Some(PauseKind::Blocked), 2),
        "{run:?}"
    );
    (fleet, run.id)
}

async fn assert_goes_on_with_its_files(fleet: &Fleet, id: &RunId, new: NewCaps) {
    fleet.runs.resume(id, new).await.unwrap();
    let run = fleet.settled(id).await;
    assert_eq!(
        (run.run.status, fleet.model.request_count()),
        (Status::Unverified, 3),
        "{:?}",
        run.run
    );
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("first.txt")).unwrap(),
        "kept\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_history_is_not_sent_to_the_same_model_again() {
    let (fleet, id) = refused_run(|| Answer::empty().stop_reason("refusal")).await;
    let reason = fleet.runs.view(&id).await.unwrap().reason.unwrap();
    assert!(
        reason.contains("fresh conversation") && reason.contains("--model"),
        "{reason}"
    );
    assert_goes_on_with_its_files(&fleet, &id, NewCaps::default()).await;
    assert!(!holds_the_words(&fleet.model.requests()[2]));
}

#[tokio::test(flavor = "multi_thread")]
async fn another_model_gets_the_refused_history_as_it_was() {
    let (fleet, id) = refused_run(|| Answer::empty().stop_reason("refusal")).await;
    let new = NewCaps {
        model: Some("anthropic/claude-sonnet-5-5".into()),
        ..NewCaps::default()
    };
    assert_goes_on_with_its_files(&fleet, &id, new).await;
    let requests = fleet.model.requests();
    assert_eq!(requests[2].model(), "claude-sonnet-5-5");
    assert!(holds_the_words(&requests[2]) && requests[2].extends(&requests[1]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_can_drop_a_history_that_fails_for_an_unknown_cause() {
    let (fleet, id) =
        refused_run(|| Answer::error(400, "invalid_request_error", "messages.2: unreadable")).await;
    assert_goes_on_with_its_files(
        &fleet,
        &id,
        NewCaps {
            fresh: true,
            ..NewCaps::default()
        },
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_is_at_work_moves_to_the_new_model_too() {
    let script = |request: &Request| match request.model() {
        "claude-opus-5-5" => idle().delay(Duration::from_millis(200)),
        _ => plain::team(request),
    };
    let fleet = planners(1, "").start(script).await;
    let id = fleet
        .submit(Job {
            max_usd: Some(1.0),
            ..planning("a")
        })
        .await;
    until_asked(&fleet, 1).await;
    let new = NewCaps {
        model: Some("anthropic/claude-sonnet-5-5".into()),
        ..NewCaps::default()
    };
    fleet.runs.resume(&id, new).await.unwrap();
    assert_planned(&fleet, &id).await;
}
