use nix::sys::signal::Signal;
use serde_json::{Value, json};
use triyoke_replay::{Answer, Request, Usage};

use crate::machine::{Machine, SOLO, id_of, two_files, until_no_sandbox};

const UNPRICED: &str = "anthropic/unheard-of";
const PRICE_SETTING: &str = "models.overrides.\"anthropic/unheard-of\".price";

fn solo<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["run"], &SOLO[..], more].concat()
}

async fn only_run(machine: &Machine) -> Value {
    machine.json(&["list"]).await[0].clone()
}

fn first_turns(machine: &Machine) -> usize {
    machine
        .model
        .requests()
        .iter()
        .filter(|request| request.turn() == 0)
        .count()
}

#[tokio::test]
async fn ctrl_c_pauses_a_run_and_resume_delivers_it_into_the_same_folder() {
    let (machine, gate) = Machine::gated().await;
    let running = machine.start(&solo(&["--out", "my app"]));
    machine.until_asked(2).await;
    running.signal(Signal::SIGINT);
    let ran = running
        .end()
        .await
        .exits(1)
        .says("model anthropic/claude-opus-5-5, cap $50.00");
    let run = only_run(&machine).await;
    ran.says(&format!("triyoke resume {}", id_of(&run)));
    assert_eq!(run["status"], "paused");
    until_no_sandbox(id_of(&run)).await;

    gate.open();
    assert_eq!(
        machine.json(&["resume", id_of(&run)]).await["status"],
        "unverified"
    );
    assert_eq!(
        (
            machine.read("my app/second.txt").as_str(),
            first_turns(&machine)
        ),
        ("kept\n", 1)
    );
    assert_eq!(machine.git("my app", &["status", "--porcelain"]), "");
}

#[tokio::test]
async fn a_killed_run_is_resumed_with_the_same_files_and_an_ended_one_needs_no_model() {
    let (mut machine, gate) = Machine::gated().await;
    machine.set("TRIYOKE_LEASE__TTL", "6s");
    let running = machine.start(&solo(&[]));
    machine.until_asked(2).await;
    let run = only_run(&machine).await;
    let has_checkpoint = async || {
        let entries = machine
            .json(&["show", id_of(&run), "--step", "build-1"])
            .await;
        entries
            .as_array()?
            .iter()
            .find(|entry| entry["answered"]["results"].is_array())
            .map(drop)
    };
    triyoke_testbed::eventually("the checkpoint", has_checkpoint).await;
    running.signal(Signal::SIGKILL);
    assert_eq!(running.end().await.code, None);

    gate.open();
    assert_eq!(
        machine.json(&["resume", id_of(&run)]).await["status"],
        "unverified"
    );
    assert_eq!(
        (
            machine.read("two-files/second.txt").as_str(),
            first_turns(&machine)
        ),
        ("kept\n", 1)
    );
    until_no_sandbox(id_of(&run)).await;

    machine.set("ANTHROPIC_API_KEY", "");
    machine.write("two-files/second.txt", "mine");
    assert_eq!(
        machine.json(&["resume", id_of(&run)]).await["out"],
        json!(machine.path("two-files"))
    );
    assert_eq!(machine.read("two-files/second.txt"), "mine");
}

#[tokio::test]
async fn a_run_that_is_cancelled_in_its_first_build_delivers_its_files_as_unfinished() {
    let (machine, _gate) = Machine::gated().await;
    let running = machine.start(&solo(&["--out", "app"]));
    machine.until_asked(2).await;
    let run = only_run(&machine).await;
    machine.json(&["cancel", id_of(&run)]).await;
    running
        .end()
        .await
        .exits(1)
        .says("app/.triyoke/unfinished/build-1 (never submitted or judged)");
    machine
        .json(&["fetch", id_of(&run), "--out", "again"])
        .await;
    let file = |out| format!("{out}/.triyoke/unfinished/build-1/first.txt");
    assert_eq!(
        [machine.read(&file("app")), machine.read(&file("again"))],
        ["kept\n"; 2]
    );

    machine.write(&file("app"), "mine");
    machine
        .run(&["resume", id_of(&run)])
        .await
        .exits(1)
        .says("never submitted or judged");
    assert_eq!(machine.read(&file("app")), "mine");
}

#[tokio::test]
async fn the_cap_pauses_a_run_until_it_is_raised() {
    let costly = |request: &Request| match request.turn() {
        0 => two_files(request).usage(Usage {
            input: request.prompt_tokens(),
            output: request.max_tokens(),
            ..Usage::default()
        }),
        _ => two_files(request),
    };
    let machine = Machine::new(costly).await;
    let run = machine
        .run(&solo(&["--max-usd", "0.5", "--json"]))
        .await
        .exits(1)
        .json();
    assert_eq!(
        json!([run["status"], run["paused_for"]]),
        json!(["paused", "cap"])
    );
    assert!(
        (0.25..=0.5).contains(&run["cost_usd"].as_f64().unwrap()),
        "{run}"
    );

    machine
        .run(&["resume", id_of(&run)])
        .await
        .exits(1)
        .says("--max-usd N");
    let run = machine
        .json(&["resume", id_of(&run), "--max-usd", "5"])
        .await;
    assert_eq!(
        json!([run["status"], run["max_usd"]]),
        json!(["unverified", 5.0])
    );
    assert_eq!(machine.read("two-files/second.txt"), "kept\n");
}

#[tokio::test]
async fn a_pause_that_ends_by_itself_is_waited_out() {
    let first = std::sync::atomic::AtomicBool::new(true);
    let script = move |request: &Request| {
        if first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            Answer::out_of_quota()
        } else {
            two_files(request)
        }
    };
    let mut machine = Machine::new(script).await;
    machine.set("TRIYOKE_AGENT__OUTAGE_PAUSE", "3s");
    machine
        .run(&solo(&[]))
        .await
        .exits(0)
        .says("out of quota")
        .says("is unverified");
}

#[tokio::test]
async fn work_on_a_repository_is_a_branch_elsewhere_and_leaves_the_users_tree_alone() {
    let machine = Machine::new(two_files).await;
    machine.write("jobs/mine/notes.txt", "committed");
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "Start"],
    ] {
        machine.git("jobs/mine", arguments);
    }
    machine.write("jobs/mine/notes.txt", "uncommitted");
    machine.write(
        "jobs/job.toml",
        "\u{feff}prompt = 'Overruled'\r\nrepo = 'mine'\r\n",
    );
    let state = || {
        [&["status", "--porcelain"][..], &["for-each-ref"]].map(|it| machine.git("jobs/mine", it))
    };
    let before = state();
    let base = machine.git("jobs/mine", &["rev-parse", "HEAD"]);

    let ran = machine
        .run(&solo(&["-f", "jobs/job.toml", "--out", "out", "--json"]))
        .await;
    let run = ran
        .exits(0)
        .says("has uncommitted changes")
        .says("only hosts named with --allow-host")
        .json();
    assert_eq!(
        (state(), machine.read("jobs/mine/notes.txt")),
        (before, "uncommitted".to_owned())
    );
    assert_eq!(
        machine.git("out", &["diff", "--name-only", &base]),
        "first.txt\nsecond.txt"
    );
    assert_eq!(
        machine.git("out", &["branch", "--show-current"]),
        format!("triyoke/{}", id_of(&run))
    );
    assert_eq!(run["title"], "Two files");
}

#[tokio::test]
async fn a_later_commit_goes_beside_a_folder_that_the_user_has_changed() {
    let machine = Machine::new(two_files).await;
    machine.write("mine/notes.txt", "committed");
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "Start"],
    ] {
        machine.git("mine", arguments);
    }
    let run = machine
        .run(&solo(&["--repo", "mine", "--max-usd", "0.0001", "--json"]))
        .await
        .exits(1)
        .json();
    machine.write("two-files/notes.txt", "edited");

    let run = machine
        .json(&["resume", id_of(&run), "--max-usd", "5"])
        .await;
    assert_eq!(run["out"], json!(machine.path("two-files-2")));
    assert_eq!(
        [
            machine.read("two-files/notes.txt"),
            machine.read("two-files-2/second.txt")
        ],
        ["edited", "kept\n"]
    );
}

#[tokio::test]
async fn a_recording_replays_to_the_same_tree_with_no_model_and_the_run_can_be_continued() {
    let machine = Machine::new(two_files).await;
    let run = machine.json(&solo(&["--out", "live"])).await;
    machine
        .json(&["record", id_of(&run), "--out", "replies.json"])
        .await;
    machine
        .run(&["record", id_of(&run), "--out", "replies.json"])
        .await
        .exits(2)
        .says("name a new file");
    let asked = machine.model.request_count();

    let replayed = machine
        .json(&solo(&["--replay", "replies.json", "--out", "replayed"]))
        .await;
    let tree = |folder| machine.git(folder, &["rev-parse", "HEAD^{tree}"]);
    assert_eq!(
        (tree("replayed"), machine.model.request_count()),
        (tree("live"), asked)
    );
    assert_eq!(replayed["cost_usd"], 0.0);

    machine
        .json(&[
            "continue",
            id_of(&replayed),
            "Once more",
            "--mode",
            "solo",
            "--out",
            "next",
        ])
        .await;
    machine.git(
        "next",
        &[
            "merge-base",
            "--is-ancestor",
            replayed["commit"].as_str().unwrap(),
            "HEAD",
        ],
    );
    assert!(machine.model.request_count() > asked);
}

#[tokio::test]
async fn an_unknown_price_is_shown_as_unknown_and_a_run_stays_here_though_a_server_is_set() {
    let mut machine = Machine::new(two_files).await;
    let url = machine.model.url().to_owned();
    machine.set("TRIYOKE_URL", &url);
    let ran = machine
        .run(&solo(&[
            "--model",
            "anthropic/unheard-of",
            "--max-tokens",
            "900000",
            "--json",
        ]))
        .await;
    let run = ran
        .exits(0)
        .says("only the cap on tokens")
        .says("stays on this machine")
        .json();
    assert_eq!(run["cost_usd"], Value::Null);
    machine
        .run(&["show", id_of(&run)])
        .await
        .exits(0)
        .says("cost unknown");
}

#[tokio::test]
async fn a_hosted_model_with_no_price_is_refused_wherever_a_job_can_call_it() {
    let mut machine = Machine::new(two_files).await;
    machine.write(
        "job.json",
        json!({"generator": {"fallback_model": UNPRICED}}).to_string(),
    );
    machine.set("TRIYOKE_AGENT__APP_MODEL", UNPRICED);
    for more in [
        &["--model", UNPRICED, "--max-usd", "0.5"][..],
        &["--file", "job.json"],
        &["--ai-features"],
    ] {
        machine
            .run(&solo(more))
            .await
            .exits(2)
            .says(PRICE_SETTING)
            .says("max_tokens");
    }
    machine.set("TRIYOKE_POLICY__DAILY_USD", "1");
    let with_tokens = solo(&["--model", UNPRICED, "--max-tokens", "500000"]);
    machine
        .run(&with_tokens)
        .await
        .exits(2)
        .says(PRICE_SETTING)
        .says("policy.daily_usd");
    assert_eq!(
        (machine.json(&["list"]).await, machine.model.request_count()),
        (json!([]), 0)
    );
}

#[tokio::test]
async fn a_refused_run_goes_on_with_another_model_if_that_has_a_price() {
    let script = |request: &Request| match (request.model(), request.turn()) {
        ("claude-opus-5-5", 1) => Answer::empty().stop_reason("refusal"),
        _ => two_files(request),
    };
    let machine = Machine::new(script).await;
    let run = machine
        .run(&solo(&["--json"]))
        .await
        .exits(1)
        .says("--model")
        .json();
    machine
        .run(&["resume", id_of(&run), "--model", UNPRICED])
        .await
        .exits(2)
        .says(PRICE_SETTING);
    let run = machine
        .json(&[
            "resume",
            id_of(&run),
            "--model",
            "anthropic/claude-sonnet-5-5",
        ])
        .await;
    assert_eq!(
        json!([run["status"], run["model"]]),
        json!(["unverified", "anthropic/claude-sonnet-5-5"])
    );
    assert_eq!(machine.read("two-files/second.txt"), "kept\n");
}

#[tokio::test]
async fn a_killed_runs_reservation_does_not_hold_up_the_next_under_a_daily_cap() {
    let (mut machine, gate) = Machine::gated().await;
    machine.set("TRIYOKE_POLICY__DAILY_USD", "2");
    let running = machine.start(&solo(&[]));
    machine.until_asked(2).await;
    let killed = only_run(&machine).await;
    running.signal(Signal::SIGKILL);
    running.end().await;

    gate.open();
    let ran = machine.run(&solo(&["--out", "next"])).await;
    ran.exits(0)
        .says("have reserved what is left of the installation's daily cap of $2.00");
    assert_eq!(machine.read("next/second.txt"), "kept\n");
    let left = machine.json(&["show", id_of(&killed)]).await;
    assert!(
        left["unconfirmed_usd"].as_f64().unwrap() > 1.0 && left["turns"] == 1,
        "{left}"
    );
    until_no_sandbox(id_of(&killed)).await;
}
