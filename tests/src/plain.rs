//! A scripted team whose app is only files, so that every mode runs with no browser.
//!
//! A build appends to `features/NAME` over several turns, so a turn that is lost or run twice shows
//! in the tree. Calls that were rolled back are repeated.

use serde_json::{Value, json};
use triyoke_domain::{Job, Middleware, Mode};
use triyoke_replay::{Answer, Request};

use crate::roles::{self, bash, submit};

/// What each feature's file holds after a whole build.
pub const BUILT: &str = "0\n1\n2\n";

/// A job whose first `submit` is taken.
pub fn job(mode: Mode, features: &[&str]) -> Job {
    Job {
        middleware: Middleware {
            checklist: false,
            ..Middleware::default()
        },
        ..roles::job(mode, features)
    }
}

/// Plays whichever role the request is for.
pub fn team(request: &Request) -> Answer {
    match request.step().split('-').next().unwrap_or_default() {
        "plan" => plan(request),
        "propose" => submit(
            json!({"notes": "As the goal says.", "criteria": criteria(&[roles::sprint_feature(request)])}),
        ),
        "build" => build(request),
        "evaluate" | "grade" => evaluate(request),
        _ => roles::team(request),
    }
}

/// The replies so far, less those whose calls were rolled back.
pub fn completed_turns(request: &Request) -> usize {
    let was_rolled_back =
        |message: &&Value| message.to_string().contains("what it did was rolled back");
    request.turn() - messages(request).iter().filter(was_rolled_back).count()
}

fn plan(request: &Request) -> Answer {
    if request.opening().contains("cut the work into sprints") {
        return roles::plan(request);
    }
    submit(
        json!({"title": "Files", "spec": "# Files", "criteria": criteria(&roles::requested(request))}),
    )
}

fn build(request: &Request) -> Answer {
    let assigned: Vec<String> = roles::assigned(request)
        .into_iter()
        .map(|(_, name)| name)
        .collect();
    let names = if assigned.is_empty() {
        roles::requested(request)
    } else {
        assigned
    }
    .join(" ");
    match completed_turns(request) {
        turn @ 0..3 => bash(&format!(
            "mkdir -p features; cd features; echo {turn} | tee -a {names}"
        )),
        _ => submit(json!({"summary": "Write the files"})),
    }
}

fn evaluate(request: &Request) -> Answer {
    let compare = |name: &str| json!([{"shell": format!("seq 0 2 | cmp - features/{name}")}]);
    roles::judge(request, 8.0, compare, ("bash", json!({"command": "ls"})))
}

fn criteria(features: &[String]) -> Vec<Value> {
    let mut criteria = roles::criteria(features);
    criteria
        .iter_mut()
        .for_each(|criterion| criterion["interface"] = false.into());
    criteria
}

fn messages(request: &Request) -> &[Value] {
    request.body()["messages"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}
