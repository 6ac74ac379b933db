//! `evaluate` with `--replay-only` and `--fail-on-defects`, on a page of a few words.

use serde_json::{Value, json};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{GitServer, Worktree};

use crate::{
    machine::{Machine, Ran, id_of},
    run_commands::serve,
};

const EVALUATE: [&str; 5] = ["evaluate", "--repo", "app", "--spec", "spec.md"];
const CHECKS: &str = "triyoke-report/checks.json";
const APP: [(&str, &str); 2] = [
    ("init.sh", "exec python3 -m http.server 8000\n"),
    ("index.html", "<p>alpha"),
];
const FINDING: &str = "The page is bare.";

fn expecting(text: &str) -> Value {
    json!([{"browser": [{"do": "goto", "url": "/"}, {"do": "expect", "text": text, "ms": 200}]}])
}

fn check_of(word: &str) -> Value {
    json!({"criterion": "C1", "proves": format!("It shows {word}"), "steps": expecting(word)})
}

/// Passes the one criterion, and reports a defect and a finding.
fn evaluator(request: &Request) -> Answer {
    if request.turn() > 0 {
        return Answer::call("submit", json!({"summary": "Seen.", "findings": [FINDING]}));
    }
    let title = "Saved \u{1b}[31mwords stay";
    let defect = json!({"title": title, "note": "They are lost.", "steps": expecting("omega")});
    Answer::calls([
        (
            "check",
            json!({"criterion": "C1", "steps": expecting("alpha")}),
        ),
        ("defect", defect),
    ])
}

async fn with_app(words: &[&str]) -> Machine {
    let machine = Machine::new(evaluator).await;
    let items: String = words
        .iter()
        .map(|it| format!("- It shows {it}\n"))
        .collect();
    machine.write("spec.md", format!("# Words\n\n{items}"));
    for (name, content) in APP {
        machine.write(&format!("app/{name}"), content);
    }
    machine.git("app", &["init", "--quiet"]);
    machine.git("app", &["add", "."]);
    machine.git("app", &["commit", "--quiet", "--message", "Start"]);
    machine
}

async fn with_no_key(words: &[&str]) -> Machine {
    let mut machine = with_app(words).await;
    machine.set("ANTHROPIC_API_KEY", "");
    machine
}

async fn evaluate(machine: &Machine, flags: &[&str]) -> Ran {
    machine.run(&[&EVALUATE, flags].concat()).await
}

#[tokio::test]
async fn a_replay_needs_no_key_and_leaves_its_pictures() {
    let machine = with_no_key(&["alpha"]).await;
    machine.write(CHECKS, json!([check_of("alpha")]).to_string());

    evaluate(&machine, &["--replay-only"])
        .await
        .exits(0)
        .says("calls no model")
        .says("Of 1 outcome, 1 was asserted");

    let verdict: Value =
        serde_json::from_str(&machine.read("triyoke-report/verdict.json")).unwrap();
    let picture = verdict["results"][0]["replays"][0]["steps"][1]["picture"].as_str();
    let file = format!("screenshots/{}.jpg", picture.unwrap());
    assert!(machine.path("triyoke-report").join(&file).is_file());
    assert!(machine.read("triyoke-report/verdict.md").contains(&file));

    machine.write("triyoke-report/screenshots/mine.jpg", "");
    machine.write(CHECKS, "[]");
    evaluate(&machine, &["--replay-only"])
        .await
        .exits(1)
        .says("holds no check");
    assert!(!machine.path("triyoke-report").join(&file).exists());
    assert!(machine.path("triyoke-report/screenshots/mine.jpg").exists());
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn a_replay_says_what_is_red_missing_or_not_judged_and_keeps_every_check() {
    let machine = with_no_key(&["beta", "gamma", "calm"]).await;
    let mut look = check_of("calm");
    look["steps"][0]["browser"][1] = json!({"do": "look", "for": "a calm page"});
    let saved = json!([check_of("beta"), look, check_of("delta")]);
    machine.write(CHECKS, saved.to_string());

    evaluate(&machine, &["--replay-only"])
        .await
        .exits(1)
        .says("Expected at step 2: to see the text \"beta\"")
        .says("It shows gamma\n    not judged: It has no check.")
        .says("It shows calm\n    not judged: No evaluator has judged the picture")
        .says("1 saved check did not run, and is kept")
        .says("C1: It shows delta");

    let kept: Value = serde_json::from_str(&machine.read(CHECKS)).unwrap();
    assert_eq!(kept, saved);
    let junit = machine.read("triyoke-report/junit.xml");
    assert_eq!(junit.matches("<failure").count(), 3);
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn a_replay_with_no_checks_or_bad_ones_says_so() {
    let machine = with_no_key(&["alpha"]).await;
    evaluate(&machine, &["--replay-only"])
        .await
        .exits(1)
        .says("There is no triyoke-report/checks.json");

    let bad = r#"[{"criterion": "C1", "proves": "It shows alpha", "step": []}]"#;
    machine.write(CHECKS, bad);
    evaluate(&machine, &["--replay-only"])
        .await
        .exits(2)
        .says("checks.json: [0].step: unknown key `step`; did you mean `steps`?");
    assert_eq!(machine.read(CHECKS), bad);

    let mut mixed = check_of("alpha");
    mixed["steps"][0]["shell"] = json!("true");
    machine.write(CHECKS, json!([mixed]).to_string());
    evaluate(&machine, &["--replay-only"])
        .await
        .exits(2)
        .says("[0].steps[0]: a step must be");
}

#[tokio::test]
async fn a_server_with_no_key_takes_a_job_file_that_only_replays() {
    let mut machine = with_no_key(&["alpha"]).await;
    let remote = GitServer::start().await;
    let app = Worktree::init();
    app.commit(&APP);
    machine.set("TRIYOKE_EGRESS__ALLOW_HOSTS", &remote.http.host);
    let job = json!({
        "mode": "evaluate",
        "repo": remote.host("app.git", &app),
        "spec": "- It shows alpha",
        "checks": [check_of("alpha")],
        "replay_only": true,
        "fail_on_defects": true,
    });
    machine.write("job.json", job.to_string());
    let _server = serve(&mut machine).await;

    let run = machine.json(&["submit", "-f", "job.json"]).await;
    let run = machine.json(&["watch", id_of(&run)]).await;

    assert_eq!([&run["status"], &run["model"]], ["passed", "none"]);
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn a_defect_is_shown_with_a_pass_and_fails_the_run_only_with_the_flag() {
    let machine = with_app(&["alpha"]).await;
    evaluate(&machine, &[])
        .await
        .exits(0)
        .says("open: They are lost.")
        .says(FINDING)
        .says("With --fail-on-defects");
    let junit = machine.read("triyoke-report/junit.xml");
    assert!(junit.contains("<skipped") && !junit.contains("<failure"));

    let strict = ["--replay-only", "--fail-on-defects"];
    evaluate(&machine, &strict)
        .await
        .exits(1)
        .says("1 open defect");
    assert!(
        machine
            .read("triyoke-report/junit.xml")
            .contains("<failure")
    );
}
