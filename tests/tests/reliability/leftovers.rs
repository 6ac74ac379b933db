//! What runs leave on the engine.

use futures::{StreamExt, stream};
use triyoke_domain::{Job, Mode, Role, RunId, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{docker, eventually};
use triyoke_tests::{Fleet, Setup, plain, roles};

use crate::support::*;

const SETTINGS: &str = "worker = { slots = 12, collect_every = '1s' }";

/// The job's one feature says how it goes. Those that are cancelled or lose their worker get no
/// reply.
fn script(gate: Gate) -> impl Fn(&Request) -> Answer + Send + Sync {
    move |request| match roles::requested(request)[0].as_str() {
        "done" => roles::submit(serde_json::json!({"summary": "Done"})),
        "stalls" => Answer::text("No."),
        "breaks" => Answer::too_long(),
        "blocked" => Answer::error(401, "authentication_error", "revoked"),
        _ => gate.hold(plain::team(request)),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn forty_builds_with_every_ending_leave_nothing_and_spare_other_installations() {
    let gate = Gate::default();
    let neighbour = Setup::generator(SETTINGS).start(script(gate.clone())).await;
    let neighbours_run = start(&neighbour, "a").await;
    let mut fleet = Setup::generator(SETTINGS).start(script(gate.clone())).await;
    let mut abandoned = Vec::new();
    for _ in 0..4 {
        abandoned.push(start(&fleet, "lost").await);
    }
    // A frozen worker holds its sandboxes open, so only the sweep can remove them.
    fleet.workers[0].signal(nix::sys::signal::Signal::SIGSTOP);
    for id in &abandoned {
        fleet.runs.cancel(id).await.unwrap();
    }
    assert_eq!(
        (fleet.sandboxes().len(), fleet.volumes().await.len()),
        (4, 12)
    );
    fleet.add_worker(Role::Generator).await;
    fleet.until_no_sandbox_is_left().await;
    fleet.kill_worker(0).await;

    let live = start(&fleet, "a").await;
    let spared = fleet.sandboxes();
    let endings = [
        ("done", Status::Unverified),
        ("stalls", Status::Failed),
        ("breaks", Status::Error),
        ("blocked", Status::Paused),
        ("cancelled", Status::Cancelled),
    ];
    let end = async |(name, status)| {
        let id = start(&fleet, name).await;
        if status == Status::Cancelled {
            fleet.runs.cancel(&id).await.unwrap();
        }
        assert_eq!(fleet.settled(&id).await.run.status, status);
    };
    stream::iter(endings.repeat(7))
        .for_each_concurrent(3, end)
        .await;
    eventually("only the live sandbox to be left", async || {
        (fleet.sandboxes() == spared).then_some(())
    })
    .await;

    gate.open();
    for (fleet, id) in [(&fleet, live), (&neighbour, neighbours_run)] {
        assert_built(fleet, &id).await;
        assert_eq!(holders(fleet, &id, "build-1").await.len(), 1);
        fleet.until_no_sandbox_is_left().await;
        eventually("the volumes to go", async || {
            fleet.volumes().await.is_empty().then_some(())
        })
        .await;
    }
    assert_eq!(
        docker(&[
            "network",
            "ls",
            "-q",
            "--filter",
            "label=triyoke.installation"
        ]),
        [""; 0]
    );
}

/// Returns once the build has its sandbox and has called the model.
async fn start(fleet: &Fleet, name: &str) -> RunId {
    let job = plain::job(Mode::Solo, &[name]);
    let tag = format!("Tag {:x}", rand::random::<u64>());
    let id = fleet
        .submit(Job {
            prompt: format!("{}\n{tag}", job.prompt),
            ..job
        })
        .await;
    eventually("a request", async || {
        fleet
            .model
            .requests()
            .iter()
            .rev()
            .find(|it| it.opening().contains(&tag))
            .map(drop)
    })
    .await;
    id
}
