//! The commands on runs give the same answers on the store and through a server.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::machine::{Machine, Running, SOLO, id_of, two_files};

const SPEC: &str = "# Notes\n\n- A note can be added.\n- A note can be removed.\n";

/// Starts `serve`, and points the machine at it with a new token.
pub async fn serve(machine: &mut Machine) -> Running {
    let server = machine.start(&["serve", "--listen", "127.0.0.1:0", "--json"]);
    let greeting = server.first_value().await;
    assert!(
        greeting["login_link"].as_str().unwrap().contains("tyk_"),
        "{greeting}"
    );
    let token = machine.json(&["token", "create", "tests"]).await;
    machine.set("TRIYOKE_URL", greeting["url"].as_str().unwrap());
    machine.set("TRIYOKE_TOKEN", token["token"].as_str().unwrap());
    server
}

/// No step is worked on: the run waits for approval, and is then paused at once by its cap.
async fn drive_a_run(machine: &Machine) {
    machine.write("spec.md", SPEC);
    let submit = [
        "submit",
        "--spec",
        "spec.md",
        "--approve-spec",
        "--max-usd",
        "0.0001",
        "--idempotency-key",
        "k",
    ];
    let run = machine
        .json(&[&submit[..], &["--label", "team=a"]].concat())
        .await;
    let id = id_of(&run);
    assert_eq!(
        machine
            .run(&[&submit[..], &["--label", "team=a"]].concat())
            .await
            .exits(0)
            .stdout
            .trim(),
        id
    );
    machine.run(&submit).await.exits(2).says("use a new key");
    machine
        .run(&["watch", id])
        .await
        .exits(1)
        .says(&format!("triyoke approve {id}"));

    let spec = machine.run(&["show", id, "--spec"]).await.exits(0).stdout;
    machine.write(
        "edited.md",
        spec.replace("C1: A note can be added.", "Notes have tags.")
            .replace("removed", "archived"),
    );
    machine.json(&["approve", id, "--spec", "edited.md"]).await;
    let criteria = machine.json(&["show", id, "--spec"]).await["criteria"].clone();
    let words: Vec<Value> = criteria
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["text"]]))
        .collect();
    assert_eq!(
        words,
        [
            json!(["C3", "Notes have tags."]),
            json!(["C2", "A note can be archived."])
        ]
    );

    assert_eq!(machine.json(&["pause", id]).await["status"], "paused");
    machine.json(&["steer", id, "Use green"]).await;
    assert_eq!(
        machine
            .json(&["list", "--status", "paused", "--label", "team=a"])
            .await[0]["id"],
        id
    );
    assert_eq!(
        machine.json(&["list", "--label", "team=b"]).await,
        json!([])
    );
    machine
        .run(&["delete", id])
        .await
        .exits(2)
        .says("cancel it before");
    assert_eq!(machine.json(&["cancel", id]).await["status"], "cancelled");
    machine
        .run(&["watch", id])
        .await
        .exits(1)
        .says("Use green")
        .says("was cancelled");
    machine.json(&["delete", id]).await;
    machine
        .run(&["show", id])
        .await
        .exits(2)
        .says("there is no run");
}

#[tokio::test]
async fn on_the_store_they_need_no_engine_and_no_key() {
    let mut machine = Machine::new(two_files).await;
    machine.set("ANTHROPIC_API_KEY", "");
    machine.set(
        "DOCKER_HOST",
        &format!("unix://{}", machine.path("no.sock").display()),
    );
    drive_a_run(&machine).await;
}

#[tokio::test]
async fn through_a_server_a_job_is_carried_out_and_fetched() {
    let mut machine = Machine::new(two_files).await;
    let server = serve(&mut machine).await;
    drive_a_run(&machine).await;

    let paused = machine
        .run(
            &[
                &["submit", "--wait", "--max-usd", "0.0001", "--json"],
                &SOLO[..],
            ]
            .concat(),
        )
        .await;
    let run = paused.exits(1).json();
    machine
        .run(&["resume", id_of(&run), "--out", "here"])
        .await
        .exits(2)
        .says("use `triyoke fetch`");
    machine
        .json(&["resume", id_of(&run), "--max-usd", "5"])
        .await;
    assert_eq!(
        machine.json(&["watch", id_of(&run)]).await["status"],
        "unverified"
    );
    machine.json(&["fetch", id_of(&run), "--out", "app"]).await;
    assert_eq!(machine.read("app/second.txt"), "kept\n");
    let next = machine
        .json(&[
            "continue",
            id_of(&run),
            "Once more",
            "--mode",
            "solo",
            "--wait",
        ])
        .await;
    assert_eq!(
        machine.json(&["show", id_of(&next)]).await["job"]["continues"],
        run["id"]
    );

    let tokens = machine.json(&["token", "list"]).await;
    machine.json(&["token", "revoke", id_of(&tokens[1])]).await;
    machine.run(&["list"]).await.exits(2);
    server.signal(Signal::SIGTERM);
    assert!(!server.end().await.exits(0).stderr.contains("tyk_"));
}

#[tokio::test]
async fn a_batch_is_submitted_once_and_listed_in_pages() {
    let machine = Machine::new(two_files).await;
    machine.write(
        "jobs.txt",
        "\u{feff}{\"prompt\": \"One\"}\r\n\r\n{\"prompt\": \"Zwei ✂\"}\r\n{\"prompt\": \"Three\"}",
    );
    let submit = [
        "submit",
        "--batch",
        "jobs.txt",
        "--idempotency-key",
        "k",
        "--mode",
        "solo",
    ];
    let runs = machine.json(&submit).await;
    assert_eq!(
        json!([runs[1]["title"], runs[1]["mode"]]),
        json!(["Zwei ✂", "solo"])
    );
    assert_eq!(machine.json(&submit).await, runs);

    let first = machine
        .run(&["list", "--limit", "2", "--json"])
        .await
        .exits(0);
    let rest = machine
        .json(&[
            "list",
            "--cursor",
            first.stderr.split_whitespace().last().unwrap(),
        ])
        .await;
    let all = machine.json(&["list", "--all"]).await;
    assert_eq!(
        (first.json(), rest),
        (json!([all[0], all[1]]), json!([all[2]]))
    );
}
