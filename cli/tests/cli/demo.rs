use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::machine::{Machine, id_of, two_files, until_no_sandbox};

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/job.yaml");

#[tokio::test]
async fn with_no_key_the_demo_fails_a_round_then_passes_and_can_be_previewed() {
    let mut machine = Machine::new(two_files).await;
    machine.set("ANTHROPIC_API_KEY", "");
    let run = machine
        .run(&["demo", "--json"])
        .await
        .exits(0)
        .says("replies are replayed")
        .json();
    let id = id_of(&run);
    assert_eq!(
        json!([run["status"], run["rounds"], run["cost_usd"]]),
        json!(["passed", 2, 0.0])
    );
    assert_eq!(
        run["out"],
        json!(machine.path("habit-tracker-streaks-weekly"))
    );
    assert_eq!(
        run["commit"],
        machine.git("habit-tracker-streaks-weekly", &["rev-parse", "HEAD"])
    );
    assert_eq!(
        machine.git("habit-tracker-streaks-weekly", &["status", "--porcelain"]),
        ""
    );
    assert!(
        machine
            .read("habit-tracker-streaks-weekly/.triyoke/verdict.md")
            .contains("screenshots/")
    );
    assert_eq!(machine.model.request_count(), 0);

    let first = machine.json(&["show", id, "--verdict", "1"]).await;
    assert_eq!(first["results"][3]["standing"], "failed");
    let red = &first["results"][3]["replays"][0]["steps"][7];
    assert!(
        red["found"].as_str().unwrap().contains("3-day streak"),
        "{first}"
    );
    assert_eq!(first["defects"][0]["standing"], "failed");
    let last = machine.json(&["show", id, "--verdict", "2"]).await;
    assert_eq!(last["defects"][0]["standing"], "passed");
    machine
        .json(&["fetch", id, "--round", "1", "--out", "first"])
        .await;
    assert_eq!(
        first["commit"],
        machine.git("first", &["rev-parse", "HEAD"])
    );

    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let preview = machine.start(&["preview", id, "--json"]);
        let url = preview.first_value().await["url"]
            .as_str()
            .unwrap()
            .to_owned();
        let page = reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .get(url)
            .send()
            .await
            .unwrap();
        assert!(page.text().await.unwrap().contains("<h1>Furrow</h1>"));
        preview.signal(signal);
        assert_eq!(
            preview.end().await.code,
            (signal == Signal::SIGINT).then_some(0)
        );
        until_no_sandbox(id).await;
    }
    is_previewed_by_a_server_with_no_settings(&machine, id).await;
}

async fn is_previewed_by_a_server_with_no_settings(machine: &Machine, id: &str) {
    let server = machine.start(&["serve", "--listen", "127.0.0.1:0", "--json"]);
    let greeting = server.first_value().await;
    let (url, token) = greeting["login_link"]
        .as_str()
        .unwrap()
        .split_once("/login?token=")
        .unwrap();
    let http = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .resolve(
            &format!("preview-{id}.localhost"),
            ([127, 0, 0, 1], 0).into(),
        )
        .build()
        .unwrap();
    let opening = http
        .post(format!("{url}/v1/runs/{id}/preview"))
        .bearer_auth(token);
    let link: Value = opening.send().await.unwrap().json().await.unwrap();
    let entered = http
        .get(link["url"].as_str().unwrap())
        .send()
        .await
        .unwrap();
    let header = |name: &str| entered.headers()[name].to_str().unwrap();
    let cookie = header("set-cookie").split_once(';').unwrap().0;
    let page = http.get(header("location")).header("cookie", cookie).send();
    let page = page.await.unwrap().text().await.unwrap();
    assert!(page.contains("<h1>Furrow</h1>"), "{page}");
    server.signal(Signal::SIGINT);
    server.end().await.exits(0);
    until_no_sandbox(id).await;
}

#[tokio::test]
async fn without_its_fixes_the_demo_does_not_pass_though_the_evaluator_says_so() {
    let machine = Machine::new(two_files).await;
    let mut recording = triyoke::demo::recording();
    let replies = recording
        .conversations
        .iter_mut()
        .flat_map(|conversation| &mut conversation.replies);
    replies.for_each(|reply| reply.calls.retain(|call| call.name != "edit_file"));
    machine.write("unfixed.json", recording.to_json());

    let run = machine
        .run(&["run", "-f", JOB, "--replay", "unfixed.json", "--json"])
        .await
        .exits(1)
        .json();
    assert_ne!(run["status"], "passed");
    machine
        .run(&["show", id_of(&run), "--step", "evaluate-2"])
        .await
        .exits(0)
        .says("C4 has neither a green `check` nor a `fail`");
}
