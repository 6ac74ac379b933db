//! What it takes to pass.

use serde_json::json;
use triyoke_domain::{CheckStep, Job, Mode, RubricLine, Standing, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{eventually, git};
use triyoke_tests::{Fleet, roles};

use crate::step_names;

fn one_round(features: &[&str]) -> Job {
    Job {
        max_rounds: Some(1),
        ..roles::job(Mode::Continuous, features)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_needs_a_check_that_is_green_on_the_apps_page() {
    let blank = json!([{"browser": [
        {"do": "goto", "url": "about:blank"},
        {"do": "expect", "text": "Error", "absent": true},
    ]}]);
    let script = move |request: &Request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(request, &[("features/dead", "nothing")]),
        ("evaluate-1", 0) => Answer::calls([
            roles::check("C1", roles::feature_steps("dead")),
            roles::check("C2", json!([{"shell": "cat features/shell"}])),
            roles::check("C3", blank.clone()),
            roles::check("C4", roles::feature_steps("sound")),
        ]),
        ("evaluate-1" | "evaluate-1-again", _) => roles::submit(roles::report(9.0)),
        _ => roles::team(request),
    };
    let fleet = Fleet::start(script).await;
    let run = fleet
        .run(one_round(&["dead", "shell", "blank", "sound"]))
        .await;
    let standings: Vec<_> = run
        .artifacts
        .verdict()
        .unwrap()
        .results
        .iter()
        .map(|result| result.standing)
        .collect();
    assert_eq!(
        standings,
        [
            Standing::Missing,
            Standing::Missing,
            Standing::Missing,
            Standing::Passed
        ]
    );
    assert_eq!(run.run.status, Status::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluator_that_never_gives_a_readable_report_passes_nothing() {
    let fleet = Fleet::start(|request| match request.step().as_str() {
        "evaluate-1" | "evaluate-1-again" => {
            roles::submit(json!({"summary": request.turn(), "verdict": "PASS"}))
        }
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["alpha"])).await;
    assert_eq!(run.run.status, Status::Failed);
    assert_eq!(
        run.artifacts.verdict().unwrap().summary,
        "The evaluator did not finish: submit was refused 8 times."
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_jobs_stack_rubric_thresholds_models_and_prompts_are_used() {
    let fleet = Fleet::start(roles::team).await;
    let line = |name: &str| RubricLine {
        name: name.into(),
        asks: format!("Is there {name}?"),
        weight: 1.0,
        threshold: None,
    };
    let mut job = Job {
        stack: Some("Fortran".into()),
        rubric: Some(vec![line("craft"), line("originality")]),
        ..one_round(&["alpha"])
    };
    job.thresholds.insert("craft".into(), 9.0);
    job.evaluator.model = Some("anthropic/claude-sonnet-5-5".into());
    job.prompts.insert("planner".into(), "Plan tersely.".into());
    let run = fleet.run(job).await;

    assert_eq!(
        run.run.reason.as_deref(),
        Some("1 of 1 criterion passed; score 8.0; craft 8 is below 9")
    );
    let firsts = ["plan", "build-1", "evaluate-1"].map(|step| fleet.requests(step).remove(0));
    let asked = firsts
        .each_ref()
        .map(|request| (request.model(), request.effort().unwrap()));
    assert_eq!(
        asked,
        [
            ("claude-opus-5-5", "xhigh"),
            ("claude-opus-5-5", "high"),
            ("claude-sonnet-5-5", "xhigh")
        ]
    );
    assert_eq!(firsts[0].system(), "Plan tersely.");
    assert!(
        firsts[1].opening().contains("# Stack\n\nFortran")
            && firsts[1]
                .opening()
                .contains("craft (at least 9 of 10): Is there craft?")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_evaluator_gets_the_commit_and_not_the_generators_server_or_words() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => roles::build(request, &[(".gitignore", "features/\n")]),
        ("build-1", 1) => Answer::text("private-musing").and_call(
            "bash",
            json!({"command": "bash init.sh", "background": true}),
        ),
        ("build-1", 2) => Answer::calls([roles::try_feature("alpha")]),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["alpha"])).await;
    assert!(fleet.requests("build-1")[3].news().contains("alpha works"));
    assert_eq!(
        run.artifacts.verdict().unwrap().results[0].standing,
        Standing::Failed
    );
    assert!(
        !fleet.requests("evaluate-1")[0]
            .opening()
            .contains("private-musing")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_round_is_shared_out_and_the_generator_can_replay_its_checks() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(request, &[("features/a", "nothing")]),
        ("build-2", 0) => {
            Answer::calls([roles::write("features/b", "broken"), ("verify", json!({}))])
        }
        ("build-2", 1) => Answer::calls([
            roles::write("features/b", "b works"),
            roles::write("features/a", "a works"),
        ]),
        _ => roles::team(request),
    })
    .await;
    let run = fleet
        .run(roles::job(
            Mode::Continuous,
            &["a", "b", "c", "d", "e", "f", "g", "h", "i"],
        ))
        .await;

    assert_eq!(
        (run.run.status, run.artifacts.checks.len()),
        (Status::Passed, 9)
    );
    let mut steps = step_names(&run);
    steps[2..4].sort_unstable();
    assert_eq!(
        steps,
        [
            "plan",
            "build-1",
            "evaluate-1-p1",
            "evaluate-1-p2",
            "replay-1-new",
            "grade-1",
            "build-2",
            "replay-2",
            "evaluate-2"
        ]
    );
    assert_eq!(
        git(&fleet.delivered(&run).await, &["log", "--format=%s"]),
        "Build the features\nBuild the features"
    );
    let verified = fleet.requests("build-2")[1].news();
    assert!(
        ["7 of 9 stored checks are green", "C1 is red", "C2 is red"]
            .iter()
            .all(|it| verified.contains(it)),
        "{verified}"
    );
    assert!(
        verified
            .split_once("your first page:")
            .unwrap()
            .1
            .contains("button"),
        "{verified}"
    );
    let shared = ["evaluate-1-p1", "evaluate-1-p2", "grade-1"]
        .map(|step| fleet.requests(step)[0].body()["messages"][0]["content"][0].clone());
    assert!(shared[0] == shared[1] && shared[1] == shared[2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluator_cannot_mend_the_app_and_pass_the_result() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(request, &[("features/alpha", "nothing")]),
        ("evaluate-1", 0) => roles::bash("printf 'alpha works' | tee features/alpha"),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["alpha"])).await;
    assert!(
        fleet.requests("evaluate-1")[1]
            .news()
            .starts_with("alpha works")
    );
    assert_eq!(
        run.artifacts.verdict().unwrap().results[0].standing,
        Standing::Failed
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluators_lapse_costs_no_build() {
    let fleet = Fleet::start(|request| match request.step().as_str() {
        "evaluate-1" => Answer::text("It all looks fine to me."),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["alpha"])).await;
    assert_eq!(
        (run.run.status, step_names(&run)),
        (
            Status::Passed,
            vec![
                "plan",
                "build-1",
                "evaluate-1",
                "evaluate-1-again",
                "replay-1-again-new"
            ]
        )
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_registrys_error_is_told_to_the_generator_and_fails_no_round() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => roles::build(
            request,
            &[("setup.sh", "echo 'npm error code E503'; exit 1")],
        ),
        ("build-1", 1) => Answer::call("verify", json!({})),
        _ => roles::team(request),
    })
    .await;
    let id = fleet.submit(one_round(&["alpha"])).await;
    let tried_twice = async || (fleet.notices(&id).await.len() >= 2).then_some(());
    eventually("the evaluator's second try", tried_twice).await;
    assert!(
        fleet.requests("build-1")[2].last_results()[0].contains("A package registry is in trouble")
    );
    assert_eq!(fleet.runs.view(&id).await.unwrap().rounds, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_can_stop_the_server() {
    let is_down = "await fetch('/').then(() => false, () => true)";
    let steps = json!([
        {"browser": roles::feature_actions("offline")},
        "stop",
        {"browser": [{"do": "expect", "js": is_down}]},
    ]);
    let script = move |request: &Request| match (request.step().as_str(), request.turn()) {
        ("evaluate-1", 0) => Answer::calls([
            roles::check("C1", steps.clone()),
            roles::check("C2", roles::feature_steps("next")),
        ]),
        ("evaluate-1", _) => roles::submit(roles::report(9.0)),
        _ => roles::team(request),
    };
    let fleet = Fleet::start(script).await;
    let run = fleet.run(one_round(&["offline", "next"])).await;
    assert_eq!(
        (run.run.status, step_names(&run)),
        (
            Status::Passed,
            vec!["plan", "build-1", "evaluate-1", "replay-1-new"]
        )
    );
    assert_eq!(run.artifacts.checks[0].steps[1], CheckStep::Stop);
}
