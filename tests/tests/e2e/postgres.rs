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
        _ => submit(),
    }
}

fn submit() -> Answer {
    roles::submit(json!({"summary": "Notes", "setup": format!("{THROUGH_PROXY} bash setup.sh")}))
}

/// The evaluator first saves a note by hand, which its check must not find.
fn evaluate(request: &Request) -> Answer {
    if request.turn() > 0 {
        return roles::submit(roles::report(8.0));
    }
    let steps = json!([
        add("stale"),
        "reset",
        add("milk"),
        "restart",
        visit(&[], "1 saved: milk")
    ]);
    Answer::calls([
        ("browser", json!({"actions": add("by hand")["browser"]})),
        roles::check("C1", steps),
    ])
}

fn add(note: &str) -> Value {
    let fill = json!({"do": "fill", "role": "textbox", "name": "Note", "value": note});
    let click = json!({"do": "click", "role": "button", "name": "Add"});
    visit(&[fill, click], &format!("1 saved: {note}"))
}

fn visit(actions: &[Value], expected: &str) -> Value {
    let open = json!({"do": "goto", "url": "/"});
    let expect = json!({"do": "expect", "text": expected});
    json!({"browser": ([&[open], actions, &[expect]].concat())})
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
    // This check is green only on a database that was reset.
    let [check] = &run.artifacts.checks[..] else {
        panic!("{:#?}", run.artifacts.checks)
    };
    assert!(check.steps.contains(&CheckStep::Restart), "{check:#?}");
    assert!(!fleet.delivered(&run).await.join("data").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reset_removes_a_row_from_a_database_whose_data_is_in_tmp() {
    let in_tmp = |script: &str| script.replace(" data", " /tmp/data");
    let script = move |request: &Request| match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => Answer::calls([
            roles::write("main.py", include_str!("fixtures/notes/main.py")),
            roles::write("setup.sh", &in_tmp(include_str!("fixtures/notes/setup.sh"))),
            roles::write("init.sh", &in_tmp(include_str!("fixtures/notes/init.sh"))),
        ]),
        ("build-1", _) => submit(),
        _ => script(request),
    };
    let (_index, settings) = fixtures::package_index().await;
    let setup = Setup {
        settings,
        ..Setup::default()
    };
    let fleet = setup.start(script).await;
    let job = Job {
        max_rounds: Some(1),
        ..roles::job(Mode::Continuous, &["Add"])
    };
    let run = fleet.run(job).await;
    let rounds = &run.artifacts.rounds;
    assert_eq!(run.run.status, Status::Passed, "{rounds:#?}");
}
