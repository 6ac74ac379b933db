//! A scripted team for an app that lives through many jobs. It takes its orders from the prompt.
//!
//! Each feature is a list with stored entries, so a change can break it or lose its data.

use serde_json::{Value, json};
use triyoke_domain::{Job, Middleware};
use triyoke_replay::{Answer, Request};

use crate::roles;

/// The value of the request's first line `KEY: VALUE`.
fn order(request: &Request, key: &str) -> Option<String> {
    let opening = request.opening();
    let value = opening
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "));
    value.map(str::to_owned)
}

/// A list whose name ends in `-api` is tested by a command, and any other in the browser.
fn steps(name: &str) -> Value {
    if name.ends_with("-api") {
        return json!([
            {"shell": format!("curl -fsS -X POST http://127.0.0.1:$PORT/{name}")},
            {"shell": format!("curl -fsS http://127.0.0.1:$PORT/ | grep -q '> {name} has 1'")},
        ]);
    }
    json!([
        {"do": "click", "role": "button", "name": name},
        {"do": "expect", "text": format!("{name} has 1"), "ms": 300},
    ])
}

pub fn team(request: &Request) -> Answer {
    match request.step().split('-').next().unwrap() {
        "plan" => {
            let retire = Vec::from_iter(
                order(request, "Retire").map(|id| json!({"id": id, "reason": "Nobody uses it."})),
            );
            let mut criteria = roles::criteria(&roles::requested(request));
            for criterion in &mut criteria {
                criterion["story"] = order(request, "Story").unwrap_or("Lists".into()).into();
                let is_api = criterion["text"].to_string().contains("-api ");
                criterion["interface"] = (!is_api).into();
            }
            roles::submit(
                json!({"title": "Lists", "spec": "Lists of things.", "criteria": criteria, "retire": retire}),
            )
        }
        "build" => build(request),
        _ => roles::judge(request, 8.0, steps, roles::screenshot()),
    }
}

/// Adds the lists. Then it runs the command `First`, or `Then` if the work was sent back.
fn build(request: &Request) -> Answer {
    if request.turn() > 0 {
        return roles::submit(json!({"summary": "Change the lists"}));
    }
    let was_sent_back = request.opening().contains("# The last verdict");
    let command = order(request, if was_sent_back { "Then" } else { "First" });
    let lists = roles::requested(request).into_iter();
    let lists = lists.map(|name| roles::write(&format!("lists/{name}"), &format!("{name}.txt")));
    let app = [
        roles::write("app.py", include_str!("app/lists.py")),
        roles::write("init.sh", roles::INIT),
    ];
    let command = command.map(|command| ("bash", json!({"command": command})));
    let verify = order(request, "Verify").map(|_| ("verify", json!({})));
    Answer::calls(app.into_iter().chain(lists).chain(command).chain(verify))
}

/// A change to the app `lists`, with nothing to grade.
pub fn change(prompt: &str, rounds: u32) -> Job {
    Job {
        app: Some("lists".into()),
        rubric: Some(Vec::new()),
        max_rounds: Some(rounds),
        middleware: Middleware {
            checklist: false,
            ..Middleware::default()
        },
        ..Job::new(prompt)
    }
}
