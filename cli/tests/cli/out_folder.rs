//! Two runs that name one `--out`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::machine::{Machine, SOLO, id_of};

#[tokio::test]
async fn a_run_claims_its_folder_and_a_killed_one_never_replaces_its_successor() {
    let (mut machine, gate) = Machine::gated().await;
    machine.set("TRIYOKE_LEASE__TTL", "6s");
    let into_app = [&["run"], &SOLO[..], &["--out", "app"]].concat();
    let running = machine.start(&into_app);
    machine.until_asked(2).await;
    machine
        .run(&into_app)
        .await
        .exits(2)
        .says("another triyoke command is using it");
    let runs = machine.json(&["list"]).await;
    let [killed] = &runs.as_array().unwrap()[..] else {
        panic!("the refused command started a run: {runs}")
    };

    running.signal(Signal::SIGKILL);
    running.end().await;
    gate.open();
    let successor = machine.json(&into_app).await;
    assert_eq!(
        machine.json(&["resume", id_of(killed)]).await["out"],
        json!(machine.path("app-2"))
    );
    let report: Value = serde_json::from_str(&machine.read("app/.triyoke/run.json")).unwrap();
    assert!(report.to_string().contains(id_of(&successor)));
    assert_eq!(
        successor["commit"],
        machine.git("app", &["rev-parse", "HEAD"])
    );
}
