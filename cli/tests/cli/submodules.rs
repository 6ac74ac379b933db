//! Repositories with submodules and Git LFS files.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{GitServer, Worktree};

use crate::machine::{Machine, SOLO, id_of};

/// Works only in a whole checkout that git finds clean.
const GREET: &str = "set -e; test -z \"$(git status --porcelain)\"; echo $(cat lib/core/word.txt lib/name.bin mark.bin)";

/// An app with a large file, and a submodule that has a large file and a submodule of its own.
fn nested_app(server: &GitServer) -> Worktree {
    let [core, lib, app] = [(); 3].map(|()| Worktree::init());
    core.commit(&[("word.txt", "hello\n")]);
    server.host("core.git", &core);
    lib.commit_large_file("name.bin", "world\n");
    lib.commit(&[
        (".gitignore", "*.log\n"),
        ("tracked.log", "kept"),
        ("node_modules/tracked.js", ""),
    ]);
    lib.commit_submodule("core", &core, "../core.git");
    server.host("lib.git", &lib);
    app.commit_large_file("mark.bin", "!\n");
    app.commit(&[
        ("greet.sh", GREET),
        (
            "setup.sh",
            "set -e; git submodule update --init --recursive; git lfs pull",
        ),
    ]);
    app.commit_submodule("lib", &lib, "../lib.git");
    app
}

fn bash(command: &str) -> Answer {
    Answer::call("bash", json!({ "command": command }))
}

fn evaluator(request: &Request) -> Answer {
    if request.turn() > 0 {
        return Answer::call("submit", json!({"summary": "Judged"}));
    }
    let steps = json!([{"shell": "bash greet.sh | grep -x 'hello world !'"}]);
    Answer::call("check", json!({"criterion": "C1", "steps": steps}))
}

#[tokio::test]
async fn a_repository_with_submodules_and_large_files_is_evaluated_from_a_folder_and_from_a_url() {
    let (machine, server) = tokio::join!(Machine::new(evaluator), GitServer::start());
    let app = nested_app(&server);
    machine.write("spec.md", "- It greets the world");
    let url = server.host("app.git", &app);
    for (repo, out) in [
        (app.path().to_str().unwrap(), "of-folder"),
        (&url, "of-url"),
    ] {
        let command = [
            "evaluate",
            "--repo",
            repo,
            "--spec",
            "spec.md",
            "--out",
            out,
            "--allow-host",
            &server.http.host,
        ];
        let run = machine
            .json(&[&command[..], &["--test", "bash greet.sh"]].concat())
            .await;
        assert_eq!(run["status"], "passed");
        assert!(
            machine
                .read(&format!("{out}/verdict.json"))
                .contains("hello world !")
        );
    }
}

#[tokio::test]
async fn a_submodule_that_cannot_be_brought_stops_the_run_before_any_spending() {
    let (machine, server) = tokio::join!(Machine::new(evaluator), GitServer::start());
    let app = nested_app(&server);
    let url = server.host("app.git", &app);
    std::fs::remove_dir_all(server.path("core.git")).unwrap();
    let bare_checkout = app.shallow_clone(1);
    bare_checkout.write(&[("mark.bin", "!\n")]);

    let of_folder = [
        &["run", "--repo", bare_checkout.path().to_str().unwrap()],
        &SOLO[..],
    ]
    .concat();
    machine
        .run(&of_folder)
        .await
        .exits(2)
        .says("git submodule update --init --recursive");
    let of_url = [
        &["run", "--repo", &url, "--allow-host", &server.http.host],
        &SOLO[..],
    ]
    .concat();
    machine
        .run(&of_url)
        .await
        .exits(1)
        .says("cannot bring the submodule `lib/core`");
    assert_eq!(machine.model.request_count(), 0);
}

#[tokio::test]
async fn work_beside_them_leaves_submodules_and_pointers_as_they_were_also_over_a_pause() {
    let has_paused = AtomicBool::new(false);
    let script = move |request: &Request| match request.turn() {
        0 => bash(
            "touch mark.bin lib/name.bin; mkdir lib/__pycache__; touch lib/__pycache__/a; echo new > new.bin",
        ),
        _ if !has_paused.swap(true, Ordering::SeqCst) => {
            Answer::error(401, "authentication_error", "No")
        }
        _ => Answer::call("submit", json!({"summary": "Add a file"})),
    };
    let (machine, server) = tokio::join!(Machine::new(script), GitServer::start());
    let app = nested_app(&server);
    let command = [
        &[
            "run",
            "--json",
            "--repo",
            app.path().to_str().unwrap(),
            "--out",
            "app",
        ],
        &SOLO[..],
    ]
    .concat();
    let paused = machine.run(&command).await.exits(1).json();
    machine.json(&["resume", id_of(&paused)]).await;

    assert_eq!(
        machine.git("app", &["diff", "--name-only", "HEAD^", "HEAD"]),
        "new.bin"
    );
    assert_eq!(machine.git("app", &["show", "HEAD:new.bin"]), "new");
    let delivered = ["lib/core/word.txt", "lib/name.bin", "mark.bin"]
        .map(|name| machine.read(&format!("app/{name}")));
    assert_eq!(delivered.concat(), "hello\nworld\n!\n");
}

#[tokio::test]
async fn what_an_agent_writes_in_a_submodule_is_delivered_whether_it_asks_for_that_or_stalls() {
    for asks in [true, false] {
        let script = move |request: &Request| match request.turn() {
            0 => bash("echo mine > lib/core/added.txt"),
            3 if asks => bash("git config --add triyoke.absorb lib"),
            _ => Answer::call("submit", json!({"summary": "Change the library"})),
        };
        let (machine, server) = tokio::join!(Machine::new(script), GitServer::start());
        let app = nested_app(&server);
        let command = [
            &[
                "run",
                "--repo",
                app.path().to_str().unwrap(),
                "--out",
                "app",
            ],
            &SOLO[..],
        ]
        .concat();
        machine
            .run(&command)
            .await
            .says("The submodule `lib` was changed, so it is now ordinary files");

        assert_eq!(machine.model.request_count() == 5, asks);
        let told = machine.model.requests()[3].last_results().concat();
        assert!(
            told.contains("these submodules have changes:\nlib"),
            "{told}"
        );
        let names = ["core/added.txt", "core/word.txt", "name.bin", "tracked.log"];
        let committed =
            names.map(|name| machine.git("app", &["show", &format!("HEAD:lib/{name}")]));
        assert_eq!(committed, ["mine", "hello", "world", "kept"]);
    }
}
