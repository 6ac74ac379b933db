//! Commands on made-up runs, which need no model and no sandbox.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};
use triyoke_broker::Broker;
use triyoke_domain::Job;
use triyoke_runs::{Batch, Runs};
use triyoke_samples::{claim, fill, play_step, talk};
use triyoke_store::Store;

use crate::{
    machine::{Machine, two_files},
    run_commands::serve,
};

/// Three pages of a transcript, the last of one entry.
const TURNS: usize = 500;

async fn with_store() -> (Machine, Runs) {
    let mut machine = Machine::new(two_files).await;
    let home = machine.path("state");
    machine.set("TRIYOKE_HOME", home.to_str().unwrap());
    machine.set(
        "DOCKER_HOST",
        &format!("unix://{}", machine.path("no.sock").display()),
    );
    let store = Store::sqlite(home.join("triyoke.db")).await.unwrap();
    (
        machine,
        Runs::new(
            store,
            Broker::local(),
            Default::default(),
            Default::default(),
            Default::default(),
        ),
    )
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().file_name())
        .collect();
    names.sort();
    names
        .into_iter()
        .map(|name| name.into_string().unwrap())
        .collect()
}

#[tokio::test]
async fn a_long_run_is_given_whole_and_in_order_from_the_store_and_through_a_server() {
    let (mut machine, runs) = with_store().await;
    let id = fill(&runs, 0, TURNS).await;
    gives_every_turn(&machine, id.as_str(), "direct").await;
    let _server = serve(&mut machine).await;
    gives_every_turn(&machine, id.as_str(), "served").await;
}

async fn gives_every_turn(machine: &Machine, id: &str, out: &str) {
    let commands: Vec<String> = (0..TURNS)
        .map(|number| format!("pytest -k case_{number}"))
        .collect();
    let result = "\n    test_notes.py PASSED".repeat(100);
    let turn = |command: &String| {
        format!(
            "\n\ncall bash:\n    {}\n\nresult:{result}",
            json!({ "command": command })
        )
    };
    let shown = machine
        .run(&["show", id, "--step", "build-1"])
        .await
        .exits(0)
        .stdout;
    let (task, turns) = shown.split_once("Build the app.").unwrap();
    assert!(task.starts_with("task of build-1:\n    # Notes"), "{task}");
    assert!(turns == commands.iter().map(turn).collect::<String>() + "\n");
    assert_eq!(
        machine
            .json(&["show", id, "--step", "build-1"])
            .await
            .as_array()
            .unwrap()
            .len(),
        1 + 2 * TURNS
    );
    machine
        .run(&["show", id, "--step", "build-9"])
        .await
        .exits(2)
        .says("has no step `build-9`");

    let watched = machine.run(&["watch", id]).await.exits(0).stderr;
    assert_eq!(
        watched
            .lines()
            .filter_map(|line| Some(line.split_once(": bash ")?.1))
            .collect::<Vec<_>>(),
        commands
    );

    let at = |list: &Value, pointer| -> Value {
        list.as_array()
            .unwrap()
            .iter()
            .filter_map(|item| item.pointer(pointer))
            .cloned()
            .collect()
    };
    let recording = machine.json(&["record", id]).await;
    assert_eq!(
        at(
            &recording["conversations"][0]["replies"],
            "/calls/0/input/command"
        ),
        json!(commands)
    );

    machine.json(&["export", id, "--out", out]).await;
    let trajectory: Value =
        serde_json::from_str(&machine.read(&format!("{out}/trajectory.json"))).unwrap();
    assert_eq!(
        at(&trajectory["steps"], "/tool_calls/0/arguments/command"),
        json!(commands)
    );
    assert_eq!(
        at(&trajectory["steps"], "/step_id"),
        json!((1..=TURNS + 2).collect::<Vec<_>>())
    );
}

#[tokio::test]
async fn a_build_that_ended_in_error_is_fetched_from_its_last_checkpoint_without_its_git_folder() {
    let (machine, runs) = with_store().await;
    let id = runs.submit(Job::new("Notes").into()).await.unwrap().id;
    play_step(&claim(&runs, &id).await.unwrap()).await;
    let build = claim(&runs, &id).await.unwrap();
    let mut batch = Batch::default();
    talk(&build, 1).await;
    let one = batch.blob("one ");
    let two = batch.blob("two");
    let folder = json!({"dir": {"mode": 0o755}});
    let file = |mode: u32| json!({"file": {"mode": mode, "chunks": [one, two]}});
    let first =
        json!({".git": folder, ".git/config": file(0o644), "draft": file(0o644), "src": folder});
    let second =
        json!({"src/100%25.sh": file(0o4755), "start": {"link": {"target": "src/100%25.sh"}}});
    batch.entry(&json!({"answered": {"files": {"changed": first}}}));
    batch.entry(&json!({"answered": {"files": {"removed": ["draft"], "changed": second}}}));
    batch.entry(&json!({
        "answered": {"files": {"changed": {"../beside": file(0o644), ".GIT": file(0o644)}}},
    }));
    build.store(batch).await.unwrap();
    build.abandon("the engine is gone").await.unwrap();

    machine
        .run(&["show", id.as_str()])
        .await
        .exits(0)
        .says(&format!("unfinished work: triyoke fetch {id}"));
    let fetched = machine.json(&["fetch", id.as_str(), "--out", "app"]).await;
    let folder = machine.path("app/.triyoke/unfinished/build-1");
    assert_eq!(
        json!([fetched["status"], fetched["commit"], fetched["unfinished"]]),
        json!(["error", null, [folder]])
    );
    assert_eq!(
        [names(folder.parent().unwrap()), names(&folder)],
        [&["build-1"][..], &["src", "start"]]
    );
    assert_eq!(fs::read_to_string(folder.join("start")).unwrap(), "one two");
    assert_eq!(
        fs::metadata(folder.join("src/100%.sh"))
            .unwrap()
            .permissions()
            .mode()
            & 0o4100,
        0o100
    );
}

#[tokio::test]
async fn an_earlier_round_is_fetched_with_its_own_verdict() {
    let (machine, runs) = with_store().await;
    let id = fill(&runs, 0, 1).await;
    let fetched = machine
        .run(&["fetch", id.as_str(), "--round", "1", "--out", "first"])
        .await
        .exits(0);
    fetched.says(&format!("triyoke preview {id} --round 1"));
    let verdict: Value =
        serde_json::from_str(&machine.read("first/.triyoke/verdict.json")).unwrap();
    let commit = machine.git("first", &["rev-parse", "HEAD"]);
    assert_eq!(
        json!([verdict["passed"], verdict["commit"]]),
        json!([false, commit])
    );
}
