//! What parallel steps gain when a model is slow. Both arms run at once, since they mostly wait.

use std::time::Duration;

use serde_json::{Value, json};
use triyoke_domain::{Event, EventKind, Job, Mode, Role, Status};
use triyoke_replay::{Answer, Request, Usage};
use triyoke_tests::roles;

use crate::{
    rig::Rig,
    table::{Goal, Targets},
    team,
};

const SLOTS: u32 = 5;

/// From the end of the build to the verdict. On one slot the round is not split, which is its
/// quickest way.
pub async fn round(rig: &Rig, delay: Duration, targets: &mut Targets) {
    let seconds = async |slots| {
        let (events, _) = run(rig, team::job(Mode::Continuous, 27), slots, delay).await;
        let built = |event: &&Event| matches!(&event.kind, EventKind::StepFinished { step, .. } if step == "build-1");
        (events.last().unwrap().at - events.iter().find(built).unwrap().at) as f64 / 1000.0
    };
    let (five, one) = tokio::join!(seconds(SLOTS), seconds(1));
    targets.compare(
        "A round of 27 criteria on 5 slots",
        "s",
        five,
        ("1 slot", one),
        Goal::AtMost(1.0 / 3.0),
    );
}

pub async fn sprints(rig: &Rig, delay: Duration, targets: &mut Targets) {
    let arm = async |slots| {
        let (events, usage) = run(rig, team::job(Mode::Sprints, 12), slots, delay).await;
        let tokens = usage.input + usage.cache_read + usage.cache_write + usage.output;
        (
            (events.last().unwrap().at - events[0].at) as f64 / 1000.0,
            tokens as f64,
        )
    };
    let (five, one) = tokio::join!(arm(SLOTS), arm(1));
    targets.compare(
        "A run of 12 sprints, 3 deep",
        "s",
        five.0,
        ("one at a time", one.0),
        Goal::AtMost(0.5),
    );
    targets.compare(
        "Its tokens",
        "",
        five.1,
        ("one at a time", one.1),
        Goal::AtMost(1.25),
    );
}

async fn run(rig: &Rig, job: Job, slots: u32, delay: Duration) -> (Vec<Event>, Usage) {
    let script = move |request: &Request| {
        let plans_sprints =
            request.step() == "plan" && request.opening().contains("cut the work into sprints");
        if plans_sprints {
            three_deep(request)
        } else {
            team::play(request)
        }
        .delay(delay)
    };
    let fleet = rig
        .fleet(&Role::ALL, &format!("worker.slots = {slots}"), script)
        .await;
    let run = fleet
        .run(Job {
            max_parallel: Some(slots),
            ..job
        })
        .await;
    assert_eq!(run.run.status, Status::Passed, "{:#?}", run.run);
    (fleet.events(&run.run.id).await, fleet.model.usage())
}

/// A foundation, six sprints on top of it, and five that each build on one of those.
fn three_deep(request: &Request) -> Answer {
    let names = roles::requested(request);
    let sprint = |(index, name): (usize, &String)| {
        let needs = match index {
            0 => None,
            1..=6 => Some(&names[0]),
            _ => Some(&names[index - 6]),
        };
        json!({"id": name, "title": name, "goal": format!("Feature: {name}"), "depends_on": Vec::from_iter(needs)})
    };
    let sprints: Vec<Value> = names.iter().enumerate().map(sprint).collect();
    roles::submit(
        json!({"title": "Features", "spec": "# Features\n\nButtons.", "sprints": sprints}),
    )
}
