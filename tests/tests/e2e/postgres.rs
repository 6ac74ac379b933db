use nix::sys::signal::Signal;
use serde_json::{Value, json};
use triyoke_domain::{CheckStep, Job, Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_tests::{Setup, roles};

use crate::fixtures::{self, THROUGH_PROXY};

const START: &str = "(bash init.sh >/tmp/log 2>&1 &); curl -s --retry 60 --retry-all-errors --retry-delay 1 localhost:$PORT";

fn script(request: &Request) -> Answer {
    match request.step().as_str() {
        "plan" => roles::plan(request),
        "build-1" => build(request),
        _ => evaluate(request),
    }
}

/// Saves a note, and after its worker has been replaced looks for it again.
fn build(request: &Request) -> Answer {
    let bash = |then: &str| {
        (
            "bash",
            json!({"command": format!("{THROUGH_PROXY} bash setup.sh && {START}{then}")}),
        )
    };
    match request.turn() {
        0 => Answer::calls([
            roles::write("main.py", include_str!("fixtures/notes/main.py")),
            roles::write("setup.sh", include_str!("fixtures/notes/setup.sh")),
            roles::write("init.sh", include_str!("fixtures/notes/init.sh")),
            roles::write(".gitignore", ".venv\ndata\n__pycache__\n"),
            bash("/add?text=early"),
        ]),
        1 if request.news().contains("interrupted") => Answer::calls([bash("; cat /tmp/log")]),
        1 => Answer::later(std::future::pending()),
        _ => roles::submit(
            json!({"summary": "Notes", "setup": format!("{THROUGH_PROXY} bash setup.sh")}),
        ),
    }
}

/// Records what really happened to a note over a reset and a restart.
fn evaluate(request: &Request) -> Answer {
    if request.turn() == 0 {
        let app = |action: &str| ("app", json!({ "do": action }));
        return Answer::calls([
            add("stale"),
            app("reset"),
            add("milk"),
            app("restart"),
            visit(&[], "1 saved: milk"),
        ]);
    }
    let passed = request
        .new_blocks()
        .iter()
        .all(|block| block["is_error"] != true);
    let evidence: Vec<String> = request.last_results()[2..]
        .iter()
        .filter_map(|result| roles::evidence(result))
        .collect();
    let result = json!({"criterion": "C1", "passed": passed, "note": request.news(), "evidence": evidence, "check": true});
    Answer::calls([
        ("record", json!({ "results": [result] })),
        ("submit", roles::report(8.0)),
    ])
}

fn add(note: &str) -> (&'static str, Value) {
    let fill = json!({"do": "fill", "role": "textbox", "name": "Note", "value": note});
    visit(
        &[
            fill,
            json!({"do": "click", "role": "button", "name": "Add"}),
        ],
        &format!("1 saved: {note}"),
    )
}

fn visit(actions: &[Value], expected: &str) -> (&'static str, Value) {
    let open = json!({"do": "goto", "url": "/"});
    let expect = json!({"do": "expect", "text": expected, "ms": 20_000});
    (
        "browser",
        json!({"actions": ([&[open], actions, &[expect]].concat())}),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_on_fastapi_and_postgresql_survives_a_takeover_a_reset_a_restart_and_a_replay() {
    let (_index, settings) = fixtures::package_index().await;
    let mut fleet = Setup {
        settings: settings + "worker.grace = '0s'",
        ..Setup::default()
    }
    .start(script)
    .await;
    let id = fleet
        .submit(Job {
            max_rounds: Some(1),
            ..roles::job(Mode::Continuous, &["Add"])
        })
        .await;
    fleet.asked("build-1", 1).await;
    fleet.workers[1].signal(Signal::SIGTERM);
    fleet.add_worker(Role::Generator).await;
    let run = fleet.settled(&id).await;

    let restored = fleet.asked("build-1", 2).await.news();
    assert!(restored.contains("1 saved: early"), "{restored}");
    assert_eq!(
        run.run.status,
        Status::Passed,
        "{:#?}",
        run.artifacts.rounds
    );
    // A check is kept only if it replays green, which this one does only on a database that was
    // reset.
    let [check] = &run.artifacts.checks[..] else {
        panic!("{:#?}", run.artifacts.checks)
    };
    assert!(check.steps.contains(&CheckStep::Restart), "{check:#?}");
    assert!(!fleet.delivered(&run).await.join("data").exists());
}
