use serde_json::{Value, json};
use triyoke_broker::Broker;
use triyoke_domain::{Job, Mode, Origin, Policy};
use triyoke_replay::{Answer, Request};
use triyoke_runs::{Runs, Submission};
use triyoke_store::Store;

use crate::machine::{KEY, Machine, SOLO, id_of, two_files};

/// The generator repeats a failing command until it is stopped. Each analyst makes mistakes before
/// it gets things right.
fn stuck_and_studied(request: &Request) -> Answer {
    let opening = request.opening();
    let run = opening
        .split_once(": mode solo")
        .and_then(|(before, _)| before.split_whitespace().last());
    let cite = |turn: usize| json!([{"run": run, "step": "build-1", "turn": turn}]);
    let finding = |turn| {
        json!({
            "findings": [{"problem": "It loops.", "turns": cite(turn), "remedy": "Look first."}],
        })
    };
    let cause = |variant: Value| {
        let advice = json!({"generator": "List a folder before you read from it."});
        json!({"causes": [{
            "title": "Blind retries",
            "explanation": "It never looked.",
            "turns": cite(2),
            "change": "Have it look.",
            "variant": variant,
            "add_to_prompts": advice,
        }]})
    };
    match (request.step().as_str(), request.turn()) {
        ("build-1", _) => Answer::call("bash", json!({"command": "cat missing.txt"})),
        ("read-1", 0) => Answer::calls([
            (
                "transcript",
                json!({"run": run, "step": "build-1", "from": 2, "to": 2}),
            ),
            ("transcript", json!({"run": "another", "step": "build-1"})),
            ("submit", finding(99)),
        ]),
        ("read-1", _) => Answer::call("submit", finding(2)),
        (_, 0) => Answer::call("submit", cause(json!({"middleware": {"magic": true}}))),
        _ => Answer::call("submit", cause(json!({"max_rounds": 8}))),
    }
}

#[tokio::test]
async fn a_failed_run_is_counted_and_read_and_only_real_turns_and_valid_variants_come_out() {
    let mut machine = Machine::new(stuck_and_studied).await;
    let run = machine
        .run(&[&["run", "--json"], &SOLO[..]].concat())
        .await
        .exits(1)
        .json();
    let id = id_of(&run);
    let turns = machine.model.request_count();
    machine.set(
        "DOCKER_HOST",
        &format!("unix://{}", machine.path("no-engine.sock").display()),
    );

    let counts = &machine.json(&["analyze", id, "--no-model"]).await["counts"][0];
    assert_eq!(
        (
            &counts["tools"]["bash"]["errors"],
            &counts["roles"]["generator"]["turns"]
        ),
        (&json!(turns), &json!(turns))
    );
    assert_eq!(
        (
            counts["loops"].as_array().unwrap().len(),
            machine.model.request_count()
        ),
        (2, turns)
    );

    let paused = machine
        .run(&["analyze", id, "--max-usd", "0.001", "--json"])
        .await
        .exits(1)
        .json();
    let analysis = id_of(&paused["analysis"]);
    let ran = machine
        .run(&["analyze", analysis, "--max-usd", "20", "--out", "found"])
        .await
        .exits(0);
    ran.says("1. Blind retries")
        .says(&format!("{id}/build-1 turn 2"));
    let told: String = machine.model.requests()[turns..]
        .iter()
        .flat_map(|request| request.last_results())
        .collect();
    for lesson in [
        "## Turn 2",
        "No such file",
        "not among those",
        "there is no",
        "unknown key `magic`",
    ] {
        assert!(told.contains(lesson), "no {lesson:?} in {told}");
    }
    let variant: Value = serde_yaml_ng::from_str(&machine.read("found/variant-1.yaml")).unwrap();
    let prompt = format!(
        "{}\n\nList a folder before you read from it.\n",
        machine.model.requests()[0].system()
    );
    assert_eq!(
        variant,
        json!({"max_rounds": 8, "prompts": {"generator": prompt}})
    );
}

#[tokio::test]
async fn a_run_that_did_not_fail_is_not_read_and_its_export_holds_every_turn_and_no_key() {
    let machine = Machine::new(two_files).await;
    let run = machine
        .json(&["run", &format!("Two files, and {KEY}"), "--mode", "solo"])
        .await;
    let id = id_of(&run);
    let turns = machine.model.request_count();
    machine
        .run(&["analyze", id])
        .await
        .exits(0)
        .says("None of these runs failed")
        .says("write_file");
    assert_eq!(machine.model.request_count(), turns);

    machine
        .json(&["export", id, "--format", "atif", "--out", "atif"])
        .await;
    let text = machine.read("atif/trajectory.json");
    let trajectory: Value = serde_json::from_str(&text).unwrap();
    let replies: Vec<_> = trajectory["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["source"] == "agent")
        .collect();
    assert_eq!(
        (
            replies.len(),
            &trajectory["final_metrics"]["total_cost_usd"]
        ),
        (turns, &run["cost_usd"])
    );
    assert_eq!(
        replies[1]["tool_calls"][0]["tool_call_id"],
        replies[1]["observation"]["results"][0]["source_call_id"]
    );
    assert!(text.contains("[masked]") && !text.contains(KEY));
    machine
        .run(&["export", id, "--out", "atif"])
        .await
        .exits(2)
        .says("not empty");
}

#[tokio::test]
async fn a_tenant_cannot_have_another_tenants_run_read() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::sqlite(folder.path().join("store.db")).await.unwrap();
    let runs = Runs::new(
        store,
        Broker::local(),
        Policy::default(),
        Default::default(),
        Default::default(),
    );
    let submit = |tenant, job| {
        runs.submit(Submission {
            job,
            origin: Origin::of_tenant(tenant),
            local_repo: None,
        })
    };
    let id = submit("red", Job::new("A timer")).await.unwrap().id;
    let analysis = Job {
        mode: Mode::Analyze,
        analyzes: vec![id.clone()],
        ..Job::new("Why?")
    };
    let refusal = submit("blue", analysis.clone()).await.unwrap_err();
    assert_eq!(
        refusal.to_string(),
        format!("analyzes: run {id} does not exist")
    );
    assert!(submit("red", analysis).await.unwrap().created);
}
