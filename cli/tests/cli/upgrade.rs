//! Today's command on what the workers of format 1 left: paused runs, saved checks and a recording.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use triyoke_domain::{Check, Standing, Verdict};
use triyoke_store::{Store, Write};
use triyoke_tests::roles;

use crate::machine::{Machine, id_of};

const SPEC: [&str; 3] = ["sound", "patched", "idle"];

fn fixture(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/fixtures/v1-unfinished")
        .join(name)
}

fn read(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

async fn with_old_store() -> Machine {
    let mut machine = Machine::new(roles::team).await;
    let home = machine.path("state");
    machine.set("TRIYOKE_HOME", home.to_str().unwrap());
    machine.write("state/triyoke.db", fs::read(fixture("triyoke.db")).unwrap());
    // Each copy needs an id of its own, since they share an engine.
    let key = "installation".into();
    let store = Store::sqlite(home.join("triyoke.db")).await.unwrap();
    store
        .commit(&[], vec![Write::Delete { key }])
        .await
        .unwrap();
    machine
}

/// The id of the run with the label `paused=PLACE`.
async fn paused_in(machine: &Machine, place: &str) -> String {
    let label = format!("paused={place}");
    id_of(&machine.json(&["list", "--label", &label]).await[0]).to_owned()
}

/// Resumes a run, which must pass with a green replay of each of its `criteria`. Returns its steps.
async fn resume_to_a_pass(machine: &Machine, id: &str, criteria: usize) -> Vec<String> {
    let run = machine.json(&["resume", id]).await;
    let verdict = machine.json(&["show", id, "--verdict"]).await;
    let verdict: Verdict = serde_json::from_value(verdict).unwrap();
    assert_eq!(
        (&run["status"], verdict.results.len()),
        (&json!("passed"), criteria)
    );
    for result in &verdict.results {
        let [replay] = &result.replays[..] else {
            panic!("{result:#?}")
        };
        assert!(
            replay.is_green() && replay.commit == run["commit"],
            "{result:#?}"
        );
    }
    assert_eq!(machine.model.refusals(), [""; 0]);
    let shown = machine.json(&["show", id]).await;
    let name = |step: &Value| step["name"].as_str().unwrap().to_owned();
    shown["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}

/// The features that evaluators were asked to check.
fn asked_for(machine: &Machine) -> Vec<String> {
    let requests = machine.model.requests();
    let openings = requests.iter().filter(|request| request.turn() == 0);
    let assigned = openings.flat_map(|request| roles::assigned(request));
    assigned.map(|(_, feature)| feature).collect()
}

#[tokio::test]
async fn an_evaluation_that_had_recorded_its_passes_starts_again_with_todays_tools() {
    let machine = with_old_store().await;
    let id = paused_in(&machine, "round-1").await;
    let steps = resume_to_a_pass(&machine, &id, 2).await;

    assert_eq!(steps, ["plan", "build-1", "evaluate-1", "replay-1-new"]);
    assert_eq!(asked_for(&machine), ["alpha", "beta"]);
    let tools = machine.model.requests()[0].tool_names();
    let has = |name: &str| tools.iter().any(|tool| tool == name);
    assert!(has("check") && !has("record"), "{tools:?}");
}

#[tokio::test]
async fn a_run_in_its_second_round_goes_on_and_its_first_verdict_stays_as_it_was() {
    let machine = with_old_store().await;
    let id = paused_in(&machine, "round-2").await;
    let steps = resume_to_a_pass(&machine, &id, 2).await;

    assert_eq!(
        steps[3..],
        ["build-2", "replay-2", "evaluate-2", "replay-2-new"]
    );
    assert_eq!(asked_for(&machine), ["mended"]);
    assert_eq!(
        machine.json(&["show", &id, "--verdict", "1"]).await,
        read("round-1.json")
    );
}

#[tokio::test]
async fn a_shared_round_replays_the_checks_of_the_share_that_had_ended() {
    let machine = with_old_store().await;
    let id = paused_in(&machine, "shared-round").await;
    resume_to_a_pass(&machine, &id, 9).await;
    assert_eq!(asked_for(&machine), ["e", "f", "g", "h", "i"]);
}

#[tokio::test]
async fn an_idempotency_key_still_names_its_run() {
    let machine = with_old_store().await;
    let before = machine.json(&["list"]).await;
    let job = ["Features: keyed", "--label", "paused=no"];
    let key = ["--idempotency-key", "nightly-17"];
    let run = machine.json(&[&["submit"][..], &job, &key].concat()).await;
    assert_eq!(id_of(&run), paused_in(&machine, "no").await);
    assert_eq!(machine.json(&["list"]).await, before);
}

/// Judges an app against the old checks of `features`. Only its feature `sound` works.
async fn evaluate(features: &[&str], code: i32) -> (Machine, Verdict) {
    let machine = Machine::new(roles::team).await;
    machine.write("app/app.py", roles::APP);
    machine.write("app/init.sh", roles::INIT);
    for (name, says) in SPEC.into_iter().zip(["sound works", "nothing", "nothing"]) {
        machine.write(&format!("app/features/{name}"), says);
    }
    machine.git("app", &["init"]);
    machine.git("app", &["add", "."]);
    machine.git("app", &["commit", "-m", "Add the app"]);
    let item = |name| format!("- Clicking {name} shows that it works\n");
    machine.write("spec.md", features.iter().map(item).collect::<String>());
    let checks = fixture("checks.json");
    let command = [
        "evaluate", "--repo", "app", "--spec", "spec.md", "--json", "--checks",
    ];
    let arguments = [&command[..], &[checks.to_str().unwrap()]].concat();
    let run = machine.run(&arguments).await.exits(code).json();
    let verdict = machine.json(&["show", id_of(&run), "--verdict"]).await;
    (machine, serde_json::from_value(verdict).unwrap())
}

#[tokio::test]
async fn a_sound_old_check_replays_with_no_model() {
    let (machine, verdict) = evaluate(&SPEC[..1], 0).await;
    assert!(verdict.results[0].replays[0].is_green());
    assert_eq!(machine.model.request_count(), 0);
    let saved: Vec<Check> =
        serde_json::from_str(&machine.read("triyoke-report/checks.json")).unwrap();
    assert_eq!(json!(saved[0].steps), read("checks.json")[0]["steps"]);
    assert!(saved[0].is_tried());
}

#[tokio::test]
async fn old_checks_that_would_pass_a_broken_app_send_their_criteria_to_an_evaluator() {
    let (machine, verdict) = evaluate(&SPEC, 1).await;
    assert_eq!(asked_for(&machine), ["patched", "idle"]);
    let task = machine.model.requests()[0].opening();
    assert!(
        task.matches("The check is refused").count() == 2
            && task.contains("with its clicks and keys left out"),
        "{task}"
    );
    let standings: Vec<_> = verdict.results.iter().map(|it| it.standing).collect();
    assert_eq!(
        standings,
        [Standing::Passed, Standing::Failed, Standing::Failed]
    );
}

#[tokio::test]
async fn an_old_recording_of_an_evaluator_is_refused_before_a_run_begins() {
    let machine = Machine::new(roles::team).await;
    let recording = fixture("recording.json");
    machine
        .run(&[
            "run",
            "Features: mended sound",
            "--replay",
            recording.to_str().unwrap(),
        ])
        .await
        .exits(2)
        .says("from an earlier release")
        .says("record it again");
    assert_eq!(machine.json(&["list"]).await, json!([]));
}
