//! A scripted team that plans, builds and honestly judges a tiny real app.
//!
//! The app has one button for each feature. A criterion says "Clicking NAME shows that it works", a
//! build writes `features/NAME`, and the evaluator clicks the button in the browser and records
//! what really happened. Replies depend only on the request, so a repeated request gets the same
//! one.

use serde_json::{Value, json};
use triyoke_domain::{Job, Mode};
use triyoke_replay::{Answer, Request};

pub const APP: &str = include_str!("app/app.py");
pub const INIT: &str = "exec python3 app.py\n";
const LINES: [&str; 7] = [
    "product_depth",
    "functionality",
    "visual_design",
    "code_quality",
    "design_quality",
    "originality",
    "craft",
];

/// A job whose plan has one criterion, or one sprint, for each feature.
pub fn job(mode: Mode, features: &[&str]) -> Job {
    Job {
        mode,
        ..Job::new(format!("Features: {}", features.join(" ")))
    }
}

/// Plays whichever role the request is for.
pub fn team(request: &Request) -> Answer {
    match request.step().split(['-', ',']).next().unwrap_or_default() {
        "plan" => plan(request),
        "propose" => submit(
            json!({"notes": "As the goal says.", "criteria": criteria(&[sprint_feature(request)])}),
        ),
        "review" => submit(json!({"agreed": true})),
        "build" => build(request, &[]),
        "evaluate" | "grade" => evaluate(request, 8.0),
        other => Answer::error(
            400,
            "invalid_request_error",
            &format!("the script has no step {other}"),
        ),
    }
}

/// In `sprints`, all sprints depend on the first and on no other.
pub fn plan(request: &Request) -> Answer {
    let features = requested(request);
    let sprint = |(index, name): (usize, &String)| json!({"id": name, "title": name, "goal": format!("Feature: {name}"), "depends_on": features[..index.min(1)]});
    let in_sprints = request.opening().contains("cut the work into sprints");
    let sprints: Vec<Value> = features
        .iter()
        .enumerate()
        .filter(|_| in_sprints)
        .map(sprint)
        .collect();
    submit(
        json!({"title": "Features", "spec": "# Features\n\nButtons.", "criteria": criteria(&features), "sprints": sprints}),
    )
}

/// Writes the app and each feature that the criteria name, and then the `extra` files.
pub fn build(request: &Request, extra: &[(&str, &str)]) -> Answer {
    if request.turn() > 0 && !was_rolled_back(request) {
        return submit(json!({"summary": "Build the features"}));
    }
    let mut features: Vec<String> = assigned(request)
        .into_iter()
        .map(|(_, name)| name)
        .collect();
    if features.is_empty() {
        features = requested(request);
    }
    let working = features
        .iter()
        .map(|name| write(&format!("features/{name}"), &format!("{name} works")));
    let extra = extra.iter().map(|(path, content)| write(path, content));
    Answer::calls(
        [write("app.py", APP), write("init.sh", INIT)]
            .into_iter()
            .chain(working)
            .chain(extra),
    )
}

/// Tries each criterion in the browser, and records the outcome. Every rubric line gets `score`.
pub fn evaluate(request: &Request, score: f64) -> Answer {
    let assigned = assigned(request);
    let results = request.last_results();
    if !results.iter().any(|result| evidence(result).is_some()) {
        let look = (
            "browser",
            json!({"actions": [{"do": "goto", "url": "/"}, {"do": "screenshot"}]}),
        );
        return Answer::calls(
            assigned
                .iter()
                .map(|(_, name)| try_feature(name))
                .chain([look]),
        );
    }
    let result = |((id, name), seen): (&(String, String), &String)| {
        let passed = !failed(request, seen);
        let note = if passed {
            "It does.".to_owned()
        } else {
            format!("The {name} button is dead.")
        };
        json!({"criterion": id, "passed": passed, "note": note, "evidence": Vec::from_iter(evidence(seen)), "check": true})
    };
    let results: Vec<Value> = assigned.iter().zip(&results).map(result).collect();
    Answer::calls([
        ("record", json!({ "results": results })),
        ("submit", report(score)),
    ])
}

pub fn try_feature(name: &str) -> (&'static str, Value) {
    let click = json!({"do": "click", "role": "button", "name": name});
    let expect = json!({"do": "expect", "text": format!("{name} works"), "ms": 500});
    (
        "browser",
        json!({"actions": [{"do": "goto", "url": "/"}, click, expect]}),
    )
}

pub fn report(score: f64) -> Value {
    json!({"summary": "Tried it.", "scores": LINES.map(|name| json!({"name": name, "score": score, "reason": "Seen."}))})
}

pub fn submit(input: Value) -> Answer {
    Answer::call("submit", input)
}

pub fn bash(command: &str) -> Answer {
    Answer::call("bash", json!({ "command": command }))
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

pub fn criteria(features: &[impl AsRef<str>]) -> Vec<Value> {
    features
        .iter()
        .map(|name| json!({"story": "Buttons", "text": format!("Clicking {} shows that it works", name.as_ref())}))
        .collect()
}

/// The id and feature of each criterion that the step was given.
pub fn assigned(request: &Request) -> Vec<(String, String)> {
    let opening = request.opening();
    let section = opening
        .rsplit_once("# Criteria\n")
        .map_or("", |(_, rest)| rest.split("\n# ").next().unwrap_or(rest));
    let parse = |line: &str| {
        let id = line.strip_prefix("- ")?.split([' ', ':']).next()?;
        Some((
            id.to_owned(),
            line.split_once("Clicking ")?
                .1
                .split(' ')
                .next()?
                .to_owned(),
        ))
    };
    section.lines().filter_map(parse).collect()
}

/// The features that the job's prompt lists.
pub fn requested(request: &Request) -> Vec<String> {
    let opening = request.opening();
    opening
        .lines()
        .find_map(|line| line.strip_prefix("Features: "))
        .unwrap_or_default()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

pub fn evidence(result: &str) -> Option<String> {
    Some(
        result
            .strip_prefix("[evidence ")?
            .split_once(']')?
            .0
            .to_owned(),
    )
}

pub fn was_rolled_back(request: &Request) -> bool {
    request.news().contains("rolled back")
}

pub fn sprint_feature(request: &Request) -> String {
    request
        .opening()
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("Feature: "))
        .unwrap_or_default()
        .to_owned()
}

fn failed(request: &Request, result: &str) -> bool {
    let position = request
        .last_results()
        .iter()
        .position(|other| other == result)
        .unwrap_or_default();
    request.new_blocks()[position]["is_error"] == true
}
