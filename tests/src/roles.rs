//! A scripted team that plans, builds and honestly judges a tiny real app.
//!
//! The app has one button for each feature. A criterion says "Clicking NAME shows that it works", a
//! build writes `features/NAME`, and the evaluator's check clicks the button in the browser. It
//! fails what is red. Replies depend only on the request, so a repeated request gets the same one.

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

/// Checks each criterion in the browser, and fails the red ones. Every rubric line gets `score`.
pub fn evaluate(request: &Request, score: f64) -> Answer {
    judge(request, score, feature_steps, screenshot())
}

/// A grader's scores count only once it has seen the app.
pub fn screenshot() -> (&'static str, Value) {
    let actions = json!([{"do": "goto", "url": "/"}, {"do": "screenshot"}]);
    ("browser", json!({ "actions": actions }))
}

/// An evaluator's two turns: a check with `steps` for each feature and a `look` at the app, and then
/// a `fail` for each check that was not green and `submit`.
pub fn judge(
    request: &Request,
    score: f64,
    steps: impl Fn(&str) -> Value,
    look: (&'static str, Value),
) -> Answer {
    let assigned = assigned(request);
    let results = request.new_blocks();
    if request.turn() == 0
        || was_rolled_back(request)
        || request.last_results().len() != assigned.len() + 1
    {
        let checks = assigned.iter().map(|(id, name)| check(id, steps(name)));
        return Answer::calls(checks.chain([look]));
    }
    let red = assigned
        .iter()
        .zip(results)
        .filter(|(_, result)| result["is_error"] == true);
    let failures = red.map(|((id, name), _)| fail(id, &format!("The {name} button is dead.")));
    Answer::calls(failures.chain([("submit", report(score))]))
}

pub fn check(criterion: &str, steps: Value) -> (&'static str, Value) {
    ("check", json!({"criterion": criterion, "steps": steps}))
}

pub fn fail(criterion: &str, note: &str) -> (&'static str, Value) {
    ("fail", json!({"criterion": criterion, "note": note}))
}

pub fn try_feature(name: &str) -> (&'static str, Value) {
    ("browser", json!({"actions": feature_actions(name)}))
}

/// The steps of a sound check for one feature.
pub fn feature_steps(name: &str) -> Value {
    json!([{"browser": feature_actions(name)}])
}

pub fn feature_actions(name: &str) -> Value {
    json!([
        {"do": "goto", "url": "/"},
        {"do": "click", "role": "button", "name": name},
        {"do": "expect", "text": format!("{name} works"), "ms": 500},
    ])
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
