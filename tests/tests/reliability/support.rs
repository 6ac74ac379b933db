use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use serde_json::json;
use tokio::sync::watch;
use triyoke_domain::{EventKind, Job, Mode, PauseKind, Role, RunId, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::RunView;
use triyoke_testbed::eventually;
use triyoke_tests::{Fleet, Setup, WorkerProcess, plain};

/// Holds replies back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub fn is_open(&self) -> bool {
        *self.0.borrow()
    }

    pub fn hold(&self, answer: Answer) -> Answer {
        let gate = self.0.clone();
        Answer::later(async move {
            gate.subscribe().wait_for(|open| *open).await.unwrap();
            answer
        })
    }

    /// The plain team, with the first request for one turn of one step held back.
    pub fn team_held_at(
        &self,
        step: &'static str,
        turn: usize,
    ) -> impl Fn(&Request) -> Answer + Send + Sync + use<> {
        let gate = self.clone();
        let was_held = AtomicBool::new(false);
        move |request| match request.step() == step
            && request.turn() == turn
            && !was_held.swap(true, SeqCst)
        {
            true => gate.hold(plain::team(request)),
            false => plain::team(request),
        }
    }
}

pub fn solo() -> Job {
    plain::job(Mode::Solo, &["a"])
}

/// A job that needs no sandbox, since it pauses for approval once it is planned.
pub fn planning(name: &str) -> Job {
    let mut job = Job {
        approve_spec: true,
        ..plain::job(Mode::Continuous, &[name])
    };
    job.middleware.loop_detection = false;
    job
}

/// Enough for [`planning`].
pub fn planners(count: usize, settings: &str) -> Setup {
    Setup {
        roles: vec![Role::Planner; count],
        ..Setup::generator(settings)
    }
}

/// For a test that starts its workers itself.
pub fn no_workers(settings: &str) -> Setup {
    planners(0, settings)
}

/// A reply that takes any conversation one turn further, and needs no sandbox.
pub fn idle() -> Answer {
    Answer::call("ponder", json!({}))
}

pub async fn assert_planned(fleet: &Fleet, id: &RunId) {
    let run = fleet.settled(id).await.run;
    assert_eq!(run.paused_for, Some(PauseKind::Approval), "{run:?}");
}

/// The run of a [`solo`] job delivers just what an undisturbed one does.
pub async fn assert_built(fleet: &Fleet, id: &RunId) {
    let run = fleet.settled(id).await;
    assert_eq!(run.run.status, Status::Unverified, "{:?}", run.run);
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("features/a")).unwrap(),
        plain::BUILT
    );
    assert_eq!(fleet.model.refusals(), [""; 0]);
}

pub async fn until(fleet: &Fleet, id: &RunId, holds: impl Fn(&RunView) -> bool) -> RunView {
    eventually("the run to change", async || {
        Some(fleet.runs.view(id).await.unwrap()).filter(&holds)
    })
    .await
}

pub async fn until_asked(fleet: &Fleet, times: usize) {
    eventually("a request", async || {
        (fleet.model.request_count() >= times).then_some(())
    })
    .await;
}

pub async fn until_logged(worker: &WorkerProcess, text: &str) {
    eventually(text, async || worker.log().contains(text).then_some(())).await;
}

/// The workers that have claimed a step, in order.
pub async fn holders(fleet: &Fleet, id: &RunId, name: &str) -> Vec<String> {
    let worker = |kind| match kind {
        EventKind::StepStarted { step, worker, .. } if step == name => Some(worker),
        _ => None,
    };
    fleet
        .events(id)
        .await
        .into_iter()
        .filter_map(|event| worker(event.kind))
        .collect()
}
