//! A check's commands may use the app, but not mend it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use triyoke_domain::{Job, Mode, Standing};
use triyoke_replay::{Answer, Request};
use triyoke_tests::{Fleet, roles};

/// A criterion's name, its check, and the words that refuse it. A sound check has none.
type Case = (&'static str, Value, Option<&'static str>);

fn shell(command: &str) -> Value {
    json!({"shell": command})
}

fn clicking_after(command: &str, feature: &str) -> Value {
    json!([shell(command), {"browser": roles::feature_actions(feature)}])
}

/// Builds an app of `files`, and sees that just the sound cases pass.
async fn judge(files: &'static [(&str, &str)], has_interface: bool, cases: Vec<Case>) {
    let names: Vec<&str> = cases.iter().map(|case| case.0).collect();
    let mut criteria = roles::criteria(&names);
    for criterion in &mut criteria {
        criterion["interface"] = has_interface.into();
    }
    let steps: HashMap<&str, Value> = cases.iter().map(|it| (it.0, it.1.clone())).collect();
    let answers = Arc::new(Mutex::new(HashMap::new()));
    let heard = answers.clone();
    let script = move |request: &Request| match (request.step().as_str(), request.turn()) {
        ("plan", _) => {
            roles::submit(json!({"title": "App", "spec": "# App", "criteria": criteria}))
        }
        ("build-1", 0) => Answer::calls(files.iter().map(|(path, text)| roles::write(path, text))),
        ("build-1", _) => roles::submit(json!({"summary": "Build the app"})),
        (_, turn) => {
            if turn == 1 {
                let names = roles::assigned(request).into_iter().map(|(_, name)| name);
                heard
                    .lock()
                    .unwrap()
                    .extend(names.zip(request.last_results()));
            }
            let look = ("bash", json!({"command": "ls"}));
            roles::judge(request, 8.0, |name| steps[name].clone(), look)
        }
    };
    let fleet = Fleet::start(script).await;
    let job = Job {
        max_rounds: Some(1),
        ..roles::job(Mode::Continuous, &names)
    };
    let run = fleet.run(job).await;

    let answers = answers.lock().unwrap();
    let results = &run.artifacts.verdict().expect("a verdict").results;
    assert_eq!(results.len(), cases.len(), "{run:#?}");
    for ((name, _, refusal), result) in cases.iter().zip(results) {
        let answer = answers.get(*name).unwrap_or_else(|| panic!("{run:#?}"));
        if let Some(words) = refusal {
            assert!(
                answer.contains("is refused") && answer.contains(words),
                "{name}: {answer}"
            );
        }
        let has_passed = result.standing == Standing::Passed;
        assert_eq!(
            has_passed,
            refusal.is_none(),
            "{name}: {answer}\n{result:#?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn beside_a_browser_a_check_cannot_mend_feed_or_replace_the_app() {
    const FILES: &[(&str, &str)] = &[
        ("app.py", roles::APP),
        ("init.sh", roles::INIT),
        ("features/dead", "nothing"),
        ("features/sound", "sound works"),
    ];
    let patched_copy = "cp -r . /tmp/copy; cd /tmp/copy; printf 'copied works' > features/copied
        PORT=8001 python3 app.py & until curl -s localhost:8001; do sleep 0.1; done";
    let on_the_copy = json!([
        {"do": "goto", "url": "http://localhost:8001/"},
        {"do": "click", "role": "button", "name": "copied"},
        {"do": "expect", "text": "copied works", "ms": 500},
    ]);
    let cases = vec![
        (
            "dead",
            clicking_after("printf 'dead works' > features/dead || true", "dead"),
            Some("it writes to features/dead, which is one of the commit's files"),
        ),
        (
            "planted",
            clicking_after("printf 'planted works' > features/planted", "planted"),
            Some("it creates features/planted"),
        ),
        (
            "copied",
            json!([shell(patched_copy), {"browser": on_the_copy}]),
            Some("it listens on a port"),
        ),
        (
            "sound",
            clicking_after("git status; curl -s localhost:$PORT > /tmp/page", "sound"),
            None,
        ),
    ];
    judge(FILES, true, cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_may_write_files_and_data_but_is_neither_mended_nor_installed() {
    const FILES: &[(&str, &str)] = &[
        (
            "todo.sh",
            "#!/bin/sh\necho \"$1\" >> ~/.todo\ncp ~/.todo out/list.txt\n",
        ),
        ("out/README", "The list is written here.\n"),
        ("setup.sh", "install -D todo.sh ~/.local/bin/todo\n"),
    ];
    let check = |command| json!([shell(command)]);
    let cases = vec![
        (
            "writes",
            json!([
                shell("sh todo.sh milk"),
                shell("sh todo.sh tea; [ \"$(xargs < out/list.txt)\" = 'milk tea' ]")
            ]),
            None,
        ),
        (
            "installed",
            check("~/.local/bin/todo milk && grep milk ~/.todo"),
            None,
        ),
        (
            "mended",
            check("echo 'echo Saved' >> todo.sh; sh todo.sh milk | grep Saved"),
            Some("it writes to todo.sh, which is one of the commit's files"),
        ),
        (
            "install",
            check("bash setup.sh && ~/.local/bin/todo milk"),
            Some("installs nothing"),
        ),
        (
            "venv",
            check("python3 -m venv .venv && sh todo.sh milk"),
            Some("installs nothing"),
        ),
        (
            "idle",
            check("echo milk > out/a; grep milk out/a"),
            Some("stays green"),
        ),
    ];
    judge(FILES, false, cases).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_api_is_checked_by_curl_while_its_server_writes_a_committed_file() {
    const FILES: &[(&str, &str)] = &[
        ("app.py", include_str!("fixtures/notes_api.py")),
        ("init.sh", roles::INIT),
        ("notes.json", "[]"),
        ("public/README", "Files to serve.\n"),
    ];
    let list = shell("curl -s localhost:$PORT | grep -x '\\[\"milk\"]'");
    let cases = vec![
        (
            "saves",
            json!([shell("curl -sd milk localhost:$PORT"), "restart", list]),
            None,
        ),
        (
            "seeded",
            json!([shell("echo '[\"milk\"]' > notes.json"), list]),
            Some("it writes to notes.json"),
        ),
        (
            "planted",
            json!([shell("echo milk > public/a; curl -sf localhost:$PORT/a")]),
            Some("it creates public/a"),
        ),
        (
            "killed",
            json!([shell("pkill -f app.py; true")]),
            Some("did not start"),
        ),
    ];
    judge(FILES, false, cases).await;
}
