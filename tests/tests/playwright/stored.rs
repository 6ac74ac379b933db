//! Runs that an earlier release stored, exported from the store and through a server.

use std::{fs, process::Stdio};

use serde_json::Value;
use tokio::io::AsyncReadExt;
use triyoke_domain::Launch;
use triyoke_tests::{
    fixtures,
    playwright::{Ending, Project},
};

/// Runs of format 1: a tool, a page, and one with no check.
const TOOL: &str = "f73ea7c28b9c";
const PAGE: &str = "6cb06651270a";
const UNCHECKED: &str = "e56b429aa835";

async fn with_format_1() -> Project {
    let project = Project::new([("README.md", "")], Launch::default()).await;
    let store = fs::read(fixtures::folder(1).join("triyoke.db")).unwrap();
    project.write("state/triyoke.db", store);
    project
}

#[tokio::test]
async fn a_fetched_run_of_format_1_has_tests_that_pass() {
    let project = with_format_1().await;
    let mut fetch = project.triyoke();
    let fetched = fetch.args(["fetch", TOOL, "--out", "tool"]).output().await;
    assert!(fetched.as_ref().unwrap().status.success(), "{fetched:?}");
    let tested = project.playwright("tool/.triyoke", &[]).await;
    assert_eq!(
        Vec::from_iter(tested.all()),
        [&Ending::Green],
        "{tested:#?}"
    );
}

#[tokio::test]
async fn a_server_exports_the_same_files_as_the_store() {
    let project = with_format_1().await;
    let mut server = project.triyoke();
    server.args(["serve", "--listen", "127.0.0.1:0", "--json"]);
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = Vec::new();
    let greeting: Value = loop {
        let stdout = server.stdout.as_mut().unwrap();
        assert!(stdout.read_buf(&mut printed).await.unwrap() > 0);
        if let Ok(greeting) = serde_json::from_slice(&printed) {
            break greeting;
        }
    };
    let mut create = project.triyoke();
    let created = create.args(["token", "create", "tests", "--json"]).output();
    let token: Value = serde_json::from_slice(&created.await.unwrap().stdout).unwrap();
    let through_server = [
        ("TRIYOKE_URL", greeting["url"].as_str().unwrap()),
        ("TRIYOKE_TOKEN", token["token"].as_str().unwrap()),
    ];
    let export = async |run: &str, out: &str, variables: &[(&str, &str)]| {
        let mut command = project.triyoke();
        command.args(["export", run, "--format", "playwright", "--out", out]);
        let command = command.arg("--json").envs(variables.iter().copied());
        command.output().await.unwrap()
    };

    let direct: Value = serde_json::from_slice(&export(PAGE, "direct", &[]).await.stdout).unwrap();
    assert!(
        export(PAGE, "served", &through_server)
            .await
            .status
            .success()
    );
    for file in direct["files"].as_array().unwrap() {
        let read = |folder| project.read(&format!("{folder}/{}", file.as_str().unwrap()));
        assert_eq!(read("direct"), read("served"), "{file}");
    }
    let click = r#"await user.getByRole("button", { name: "browser" }).click();"#;
    assert!(project.read("served/criteria.spec.ts").contains(click));
    assert!(
        project
            .read("served/triyoke/app-files.json")
            .contains("init.sh")
    );

    let refused = export(UNCHECKED, "none", &through_server).await;
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("has no checks to export"));
    assert!(!project.path("none").exists());
}
