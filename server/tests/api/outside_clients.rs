//! The API as programs that we did not write see it.

use std::fs;

use tokio::io::{AsyncBufReadExt, BufReader};
use triyoke_domain::{Event, Status, Task};
use triyoke_runs::Filter;
use triyoke_samples::{SCREENSHOT, VERSIONS, claim, play, play_step};
use triyoke_store::Blob;
use triyoke_testbed::{RedisServer, eventually, soon};

use crate::site::{OPERATOR, Site, in_repository, routes};

#[tokio::test]
async fn curl_resumes_a_stream_on_another_replica_with_no_gap_and_no_repeat() {
    let redis = RedisServer::start().await;
    let first = Site::on(&redis).await;
    let second = Site::on(&redis).await;
    let id = first.queued_run("acme").await;
    let url = |site: &Site| format!("{}/v1/runs/{id}/events", site.url);
    let mut curl = first
        .command("curl")
        .args(["-fsN", "--oauth2-bearer", OPERATOR, &url(&first)])
        .spawn()
        .unwrap();
    play_step(&claim(&first.runs, &id).await.unwrap()).await;
    let mut output = BufReader::new(curl.stdout.take().unwrap());
    let mut text = String::new();
    while !(text.contains("id: 2\n") && text.ends_with("\n\n")) {
        assert_ne!(
            soon("an event", output.read_line(&mut text)).await.unwrap(),
            0
        );
    }
    curl.kill().await.unwrap();

    let arguments = [
        "-fsN",
        "--oauth2-bearer",
        OPERATOR,
        "-H",
        "Last-Event-ID: 2",
        &url(&second),
    ];
    text += &tokio::join!(second.run("curl", &arguments), play(&first.runs, &id)).0;
    let fields = |name: &'static str| text.lines().filter_map(move |line| line.strip_prefix(name));
    let stored = first.runs.events(&id, 0, 1000).await.unwrap();
    assert!(
        fields("id: ")
            .map(|id| id.parse::<usize>().unwrap())
            .eq(0..stored.len()),
        "{text}"
    );
    assert_eq!(
        fields("data: ")
            .map(|data| serde_json::from_str(data).unwrap())
            .collect::<Vec<Event>>(),
        stored
    );
}

#[tokio::test]
async fn the_examples_in_the_docs_work_as_written() {
    let site = Site::start().await;
    let page = fs::read_to_string(in_repository("docs/reference/api.md")).unwrap();
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0);
    let script: String = blocks.collect();
    let arguments = ["-euo", "pipefail", "-c", &script];
    // The build waits for the example's message, so that the run is still live for the examples
    // before it.
    let workers = async {
        let first = async || {
            site.runs
                .list(&Filter::default(), None, 1)
                .await
                .unwrap()
                .runs
                .pop()
        };
        let id = eventually("the submission", first).await.id;
        let plan = claim(&site.runs, &id).await.unwrap();
        assert!(matches!(plan.task(), Task::Plan { .. }));
        play_step(&plan).await;
        eventually("the message", async || {
            site.runs.steering(&id, 0).await.unwrap().pop()
        })
        .await;
        play(&site.runs, &id).await;
        id
    };
    let (printed, id) = tokio::join!(site.run("bash", &arguments), workers);
    let detail = site.runs.detail(&id).await.unwrap();
    assert_eq!(
        (
            detail.run.status,
            detail.run.max_usd,
            site.stored_runs().await
        ),
        (Status::Passed, 40.0, 1)
    );
    assert_eq!(
        detail.artifacts.spec.unwrap().criteria.last().unwrap().text,
        "Notes survive a reload"
    );
    assert_eq!(
        fs::read_to_string(site.folder.path().join("notes/index.html")).unwrap(),
        VERSIONS[1]
    );
    assert_eq!(
        fs::read(site.folder.path().join("screenshot.jpg")).unwrap(),
        SCREENSHOT
    );
    assert!(
        printed.contains(r#""status":"passed""#) && printed.contains("triyoke_steps_demand"),
        "{printed}"
    );
    for (method, path) in routes() {
        assert!(
            page.contains(&format!("`{method} {path}`")),
            "docs/reference/api.md lacks {method} {path}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn schemathesis_finds_no_failure_in_any_route() {
    let site = Site::start().await;
    let ended = site.passed_run("default").await;
    let live = site.queued_run("default").await;
    let spare = site.passed_run("default").await;
    let screenshot = Blob::new(SCREENSHOT);
    // Real runs take the routes beyond their 404. The stream of an ended run ends too.
    let pins = format!(
        r#"
        [[operations]]
        include-operation-id-regex = "^(show_run|show_detail|follow_events|fetch_|continue_run)"
        parameters = {{ "path.id" = "{ended}", "path.step" = "build-1", "path.hash" = "{hash}" }}
        [[operations]]
        include-operation-id-regex = "^(pause_run|resume_run|steer_run|approve_spec)"
        parameters = {{ "path.id" = "{live}" }}
        [[operations]]
        include-operation-id-regex = "^(cancel_run|delete_run)"
        parameters = {{ "path.id" = "{spare}" }}
        "#,
        hash = screenshot.hash()
    );
    let report = schemathesis(&site, &pins, &["--phases", "examples,coverage,fuzzing"]).await;
    assert!(
        report.contains(&format!("Tested: {}", routes().len() - 1)),
        "all but the document itself: {report}"
    );
}

/// No worker ends these runs, so their streams would never end.
#[tokio::test(flavor = "multi_thread")]
async fn schemathesis_finds_no_failure_in_sequences_of_calls() {
    let site = Site::start().await;
    site.queued_run("default").await;
    let report = schemathesis(
        &site,
        "",
        &[
            "--phases",
            "stateful",
            "--exclude-operation-id",
            "follow_events",
        ],
    )
    .await;
    assert!(
        report.contains("API Links:") && !report.contains(" 0 covered"),
        "{report}"
    );
}

async fn schemathesis(site: &Site, more_config: &str, arguments: &[&str]) -> String {
    let config = include_str!("schemathesis.toml").to_owned() + more_config;
    fs::write(site.folder.path().join("schemathesis.toml"), config).unwrap();
    let document = format!("{}/openapi.json", site.url);
    site.run(
        "schemathesis",
        &[&["--no-color", "run", &document], arguments].concat(),
    )
    .await
}
