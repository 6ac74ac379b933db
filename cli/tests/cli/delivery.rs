//! How the command shows a push, and how it exits after one.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use triyoke_testbed::{GitServer, Worktree, eventually, git};

use crate::machine::{Machine, id_of, two_files};

const REPOSITORY: &str = "private/app.git";

/// A machine with a job that is delivered to a remote which needs a token.
async fn delivering(token: &str) -> (Machine, GitServer) {
    let (machine, server) = tokio::join!(Machine::new(two_files), GitServer::start());
    let remote = server.host(REPOSITORY, &Worktree::init());
    machine.write(
        "job.json",
        json!({"prompt": "Two files", "mode": "solo", "deliver": {"remote": remote}}).to_string(),
    );
    set_token(&machine, &server, token);
    (machine, server)
}

fn set_token(machine: &Machine, server: &GitServer, token: &str) {
    let settings = json!({
        "egress": {"allow_hosts": [server.http.host]},
        "courier": {
            "retry_after": "50ms",
            "tenants": {"default": {"remotes": [server.http.url("/private/*")]}},
        },
        "git": {"credentials": {"forge": {"host": server.http.url(""), "token": token}}},
    });
    machine.write("settings.json", settings.to_string());
}

#[tokio::test]
async fn a_rejected_push_is_shown_with_its_reason_and_no_waiting_command_exits_0() {
    let (mut machine, server) = delivering(GitServer::TOKEN).await;
    machine.set("TRIYOKE_CONFIG", "settings.json");
    let hook = server.path(REPOSITORY).join("hooks/pre-receive");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    fs::write(&hook, "#!/bin/sh\necho the branch is protected\nexit 1\n").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();

    machine
        .run(&["run", "-f", "job.json"])
        .await
        .exits(1)
        .says("Not delivered: ");
    let _server = machine.start(&["serve", "--listen", "127.0.0.1:0"]);
    let run = machine
        .run(&["submit", "-f", "job.json", "--wait", "--json"])
        .await
        .exits(1)
        .json();

    assert_eq!(
        [&run["status"], &run["delivery"]["state"]],
        ["unverified", "failed"]
    );
    machine
        .run(&["show", id_of(&run)])
        .await
        .exits(0)
        .says("Not delivered: ")
        .says("the branch is protected");
    machine
        .run(&["list"])
        .await
        .says("unverified, not delivered");

    fs::remove_file(hook).unwrap();
    let again = machine.run(&["deliver", id_of(&run)]).await;
    again.exits(0).says("Delivered to ");
}

#[tokio::test]
async fn an_expired_token_that_is_replaced_in_the_settings_delivers_with_no_restart() {
    let (mut machine, server) = delivering("a-token-that-expired").await;
    machine.set("TRIYOKE_CONFIG", "settings.json");
    let _server = machine.start(&["serve", "--listen", "127.0.0.1:0"]);
    let run = machine.json(&["submit", "-f", "job.json"]).await;
    let id = id_of(&run);
    let until = async |state: &str| {
        let is_there = async || {
            Some(machine.json(&["show", id]).await).filter(|run| run["delivery"]["state"] == state)
        };
        eventually("the delivery to move on", is_there).await
    };
    assert!(
        until("retrying").await["delivery"]["reason"]
            .as_str()
            .unwrap()
            .contains("refused access")
    );

    set_token(&machine, &server, GitServer::TOKEN);

    let delivered = until("delivered").await;
    assert_eq!(
        delivered["commit"],
        git(
            &server.path(REPOSITORY),
            &["rev-parse", &format!("triyoke/{id}")]
        )
    );
    machine
        .run(&["watch", id])
        .await
        .exits(0)
        .says("Delivered to ");
}
