use std::{fs, process::Stdio};

use serde_json::json;

use crate::machine::{Machine, two_files};

async fn refuses(machine: &Machine, arguments: &[&str], remedy: &str) {
    let before = fs::read_dir(machine.path("")).unwrap().count();
    let ran = machine.run(arguments).await.exits(2).says(remedy);
    assert_eq!(
        (
            ran.stdout.as_str(),
            ran.stderr
                .lines()
                .filter(|line| line.starts_with("error: "))
                .count()
        ),
        ("", 1),
        "{ran:?}"
    );
    assert_eq!(
        fs::read_dir(machine.path("")).unwrap().count(),
        before,
        "{arguments:?} left a folder"
    );
    assert_eq!(machine.model.request_count(), 0);
    assert_eq!(machine.json(&["list"]).await, json!([]));
}

#[tokio::test]
async fn a_bad_job_gets_one_message_and_costs_nothing() {
    let machine = Machine::new(two_files).await;
    machine.write("typo.yaml", "prompt: An app\nmax_usdd: 3\n");
    machine.write("typo.toml", "prompt = 'An app'\nmode = 'solo '\n");
    machine.write(
        "huge.json",
        json!({"prompt": "x".repeat(70_000)}).to_string(),
    );
    machine.write("vast.json", vec![b' '; 3 << 20]);
    machine.write("used/mine.txt", "mine");
    let cases: [(&[&str], &str); 15] = [
        (&[], "prompt is empty"),
        (&[" "], "prompt is empty"),
        (&["-f", "huge.json"], "the limit is 64 KiB"),
        (&["-f", "vast.json"], "larger than 2 MiB"),
        (
            &["An app", "--attach", "absent.png"],
            "absent.png: cannot read it",
        ),
        (&["-f", "typo.yaml"], "did you mean `max_usd`?"),
        (
            &["-f", "typo.toml"],
            "mode: line 2: unknown value `solo `; did you mean `solo`?",
        ),
        (&["-f", "absent.toml"], "absent.toml: cannot read it"),
        (&["An app", "--mode", "sprint"], "did you mean `sprints`?"),
        (&["An app", "--model", "nobody/x"], "unknown provider"),
        (&["An app", "--max-usd", "-1"], "max_usd must be above 0"),
        (&["An app", "--out", "used"], "name a new or empty folder"),
        (&["An app", "--repo", "absent"], "neither a folder nor"),
        (&["An app", "--repo", "used"], "as a git repository"),
        (&["An app", "--replay", "typo.yaml"], "not a recording"),
    ];
    for (arguments, remedy) in cases {
        refuses(&machine, &[&["run"], arguments].concat(), remedy).await;
    }
    assert_eq!(machine.read("used/mine.txt"), "mine");
}

#[tokio::test]
async fn a_missing_engine_or_key_is_named_by_run_and_by_doctor() {
    let mut machine = Machine::new(two_files).await;
    machine.set(
        "DOCKER_HOST",
        &format!("unix://{}", machine.path("no.sock").display()),
    );
    refuses(&machine, &["run", "An app"], "Install or start Docker").await;
    machine.set("ANTHROPIC_API_KEY", "sk-wrong-0123456789");
    refuses(&machine, &["run", "An app"], "check ANTHROPIC_API_KEY").await;
    machine.set("ANTHROPIC_API_KEY", "");
    refuses(&machine, &["run", "An app"], "set ANTHROPIC_API_KEY").await;

    let findings = machine
        .run(&["doctor", "--json"])
        .await
        .exits(2)
        .says("set ANTHROPIC_API_KEY")
        .json();
    let standings: Vec<_> = findings
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["status"].as_str().unwrap())
        .collect();
    assert_eq!(
        standings,
        [
            "failed", "skipped", "failed", "ok", "ok", "skipped", "skipped"
        ]
    );
}

#[tokio::test]
async fn a_batch_with_one_bad_line_submits_nothing() {
    let machine = Machine::new(two_files).await;
    machine.write(
        "jobs.jsonl",
        "{\"prompt\": \"One\"}\n\n{\"prompt\": \"Two\", \"model\": \"nobody/x\"}\n",
    );
    refuses(
        &machine,
        &["submit", "-f", "jobs.jsonl"],
        "jobs.jsonl line 3",
    )
    .await;
}

#[tokio::test]
async fn an_error_is_one_json_value_too() {
    let machine = Machine::new(two_files).await;
    let ran = machine.run(&["show", "absent", "--json"]).await.exits(2);
    assert_eq!(
        ran.json(),
        json!({"error": "there is no run absent; `triyoke list` shows the runs"})
    );
}

#[tokio::test]
async fn a_reader_that_has_gone_is_no_fault() {
    let machine = Machine::new(two_files).await;
    for arguments in [&["schema"][..], &["completions", "bash"], &["list"]] {
        let (_, closed) = std::io::pipe().unwrap();
        let command = machine
            .command(arguments)
            .stdout(closed)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let output = command.wait_with_output().await.unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}
