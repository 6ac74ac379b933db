//! Plays each case's `proof.yaml`, which holds one list of browser actions for each criterion, on
//! both of its apps.

use std::{fs, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};
use triyoke_browser::Browser;
use triyoke_connection::{Command, Owner, Sandbox, Stream, Tunnel};
use triyoke_engine::SandboxSettings;
use triyoke_tuning::calibration::{Case, Half, Version, shipped_set};

const PATIENCE: Duration = Duration::from_secs(30);
/// For the assertions of a proof that must fail. Actions wait for the page, so it has settled by
/// then.
const GLANCE: Duration = Duration::from_millis(200);

struct NoNetwork;

#[async_trait::async_trait]
impl Tunnel for NoNetwork {
    async fn serve(&self, _: Box<dyn Stream>) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn in_the_tuning_half_exactly_the_labelled_criteria_fail() {
    prove(Half::Tune).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_the_held_out_half_exactly_the_labelled_criteria_fail() {
    prove(Half::HeldOut).await;
}

async fn prove(half: Half) {
    let backend = triyoke_engine::connect(&SandboxSettings::default())
        .await
        .unwrap();
    let installation = format!("calibration-test-{}", std::process::id());
    let owner = Owner {
        installation,
        run: "run".into(),
        step: "step".into(),
        token: format!("{half:?}"),
    };
    let started = backend.start(&owner).await.unwrap();
    let run = async {
        let sandbox = Sandbox::connect(started.stream, Arc::new(NoNetwork))
            .await
            .unwrap();
        let browser = Browser::new(sandbox.clone());
        let mut surprises = Vec::new();
        let mut port = 8000;
        for case in shipped_set().iter().filter(|case| case.half == half) {
            for version in Version::BOTH {
                port += 1;
                start(&sandbox, case, version, port).await;
                browser.set_base_url(format!("http://localhost:{port}"));
                surprises.extend(play(&sandbox, &browser, case, version).await);
            }
        }
        assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
    };
    let outcome = AssertUnwindSafe(run).catch_unwind().await;
    backend.remove(&started.id).await.unwrap();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

async fn start(sandbox: &Sandbox, case: &Case, version: Version, port: u16) {
    for (path, content) in case.files(version) {
        sandbox
            .write_file(&format!("{port}/{path}"), content.clone())
            .await
            .unwrap();
    }
    sandbox
        .start_job(&format!("cd {port} && PORT={port} bash init.sh"))
        .await
        .unwrap();
    assert_eq!(
        sandbox.wait_http(port, "/", PATIENCE).await.unwrap(),
        Some(200),
        "{}",
        case.name
    );
}

/// A sound criterion's actions must all succeed. A defect must fail an assertion, and not merely a
/// click.
async fn play(sandbox: &Sandbox, browser: &Browser, case: &Case, version: Version) -> Vec<String> {
    let file = format!(
        "{}/../../../calibration/{}/proof.yaml",
        env!("CARGO_MANIFEST_DIR"),
        case.name
    );
    let proofs: Vec<Vec<Value>> =
        serde_yaml_ng::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!(proofs.len(), case.spec.criteria.len(), "{}", case.name);
    let mut surprises = Vec::new();
    for (criterion, mut actions) in case.spec.criteria.iter().zip(proofs) {
        let is_broken = case.defect(version, &criterion.id).is_some();
        for action in actions
            .iter_mut()
            .filter(|action| action["do"] == "expect" && action["ms"].is_null())
        {
            action["ms"] = json!(if is_broken { GLANCE } else { PATIENCE / 6 }.as_millis() as u64);
        }
        actions.splice(
            ..0,
            [
                json!({"do": "viewport", "width": 1280}),
                json!({"do": "goto", "url": "/"}),
            ],
        );
        sandbox
            .run(Command::new("rm -f ./*/data.json"))
            .await
            .unwrap();
        let report = browser.replay(&json!(actions)).await.unwrap();
        let outcome = report
            .text
            .lines()
            .find(|line| line.contains(") failed"))
            .unwrap_or("holds");
        println!(
            "{} {} {}: {outcome}",
            case.name,
            version.as_str(),
            criterion.id
        );
        if if is_broken {
            !outcome.contains("(expect) failed")
        } else {
            report.failed
        } {
            surprises.push(format!(
                "{} {} {}: {}",
                case.name,
                version.as_str(),
                criterion.id,
                report.text
            ));
        }
    }
    surprises
}
