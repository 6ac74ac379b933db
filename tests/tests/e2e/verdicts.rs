//! What it takes to pass.

use serde_json::json;
use triyoke_domain::{CheckStep, Job, Mode, RubricLine, Standing, Status};
use triyoke_replay::Answer;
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
async fn a_pass_needs_a_browser_call_that_succeeded_on_the_app() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(request, &[("features/dead", "nothing")]),
        ("evaluate-1", 0) => Answer::calls([
            roles::try_feature("dead"),
            ("bash", json!({"command": "cat features/shell"})),
            ("browser", json!({"actions": [{"do": "goto", "url": "about:blank"}]})),
            roles::try_feature("sound"),
        ]),
        ("evaluate-1", _) => {
            let cited = request.last_results().iter().map(|result| roles::evidence(result)).collect::<Vec<_>>();
            let pass = |(index, id): (usize, &Option<String>)| json!({"criterion": format!("C{}", index + 1), "passed": true, "evidence": Vec::from_iter(id)});
            let results: Vec<_> = cited.iter().enumerate().filter(|_| request.turn() == 1).map(pass).collect();
            Answer::calls([("record", json!({ "results": results })), ("submit", roles::report(9.0))])
        }
        _ => roles::team(request),
    })
    .await;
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
            Standing::Unsupported,
            Standing::Unsupported,
            Standing::Unsupported,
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
        Some("1 of 1 criteria passed; score 8.0; craft 8 is below 9")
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
    steps[2..5].sort_unstable();
    assert_eq!(
        steps,
        [
            "plan",
            "build-1",
            "evaluate-1-p1",
            "evaluate-1-p2",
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
        verified.contains("7 of 8 stored checks are green") && verified.contains("C2 is red"),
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
        ("evaluate-1", 0) => roles::bash("printf 'alpha works' > features/alpha"),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["alpha"])).await;
    assert!(
        fleet.requests("evaluate-1")[1]
            .news()
            .contains("This changed features/alpha")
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
            vec!["plan", "build-1", "evaluate-1", "evaluate-1-again"]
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
async fn what_held_before_a_failure_can_be_cited_and_a_check_can_stop_the_server() {
    let browser = |actions: Vec<serde_json::Value>| ("browser", json!({ "actions": actions }));
    let flow = |name| {
        roles::try_feature(name).1["actions"]
            .as_array()
            .unwrap()
            .clone()
    };
    let fleet = Fleet::start(move |request| match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(request, &[("features/dead", "nothing")]),
        ("evaluate-1", 0) => Answer::calls([
            browser([flow("sound"), flow("dead")].concat()),
            browser(flow("dead")),
            browser(flow("offline")),
            ("app", json!({"do": "stop"})),
            browser(vec![json!({"do": "expect", "js": "await fetch('/').then(() => false, () => true)"})]),
        ]),
        ("evaluate-1", _) => {
            let pass = |id, cited: &[&str]| json!({"criterion": id, "passed": true, "evidence": cited, "check": true});
            let results =
                [pass("C1", &["ev1-held"]), pass("C2", &["ev1", "ev2-held"]), pass("C3", &["ev3", "ev4", "ev5"])];
            Answer::calls([("record", json!({ "results": results })), ("submit", roles::report(9.0))])
        }
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_round(&["sound", "dead", "offline"])).await;
    let results = &run.artifacts.verdict().unwrap().results;
    let standings: Vec<_> = results.iter().map(|result| result.standing).collect();
    assert_eq!(
        standings,
        [Standing::Passed, Standing::Unsupported, Standing::Passed]
    );
    let held = &results[0].evidence[0].action;
    assert!(
        held.contains("sound works") && !held.contains("dead"),
        "{held}"
    );
    let [check] = &run.artifacts.checks[..] else {
        panic!("{:#?}", run.artifacts.checks)
    };
    assert_eq!(
        (check.criterion.as_str(), &check.steps[1]),
        ("C3", &CheckStep::Stop)
    );
}
