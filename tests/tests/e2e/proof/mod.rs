//! A pass is a check that a replay ran green. The model here is scripted; all else is real.

mod false_passes;
mod rounds;
mod sound_checks;

use serde_json::{Value, json};
use triyoke_domain::{Job, Middleware, Standing};
use triyoke_replay::{Answer, Request};
use triyoke_runs::RunDetail;
use triyoke_tests::{Fleet, roles};

const PAGE: &str = include_str!("app/index.html");
const SERVER: &str = include_str!("app/app.py");

type Call = (&'static str, Value);

/// A job that is judged on `spec` alone.
fn job(spec: &str, rounds: u32) -> Job {
    Job {
        spec: Some(spec.to_owned()),
        rubric: Some(Vec::new()),
        max_rounds: Some(rounds),
        middleware: Middleware {
            checklist: false,
            ..Middleware::default()
        },
        ..Job::new("Notes")
    }
}

/// Builds the notes app with this page.
fn build(request: &Request, page: &str) -> Answer {
    let files = [
        ("index.html", page),
        ("app.py", SERVER),
        ("init.sh", roles::INIT),
    ];
    turns(
        request,
        [files.map(|(path, text)| roles::write(path, text)).to_vec()],
    )
}

/// Makes one list of calls in each turn, and then submits until that is accepted.
fn turns(request: &Request, calls: impl IntoIterator<Item = Vec<Call>>) -> Answer {
    match calls.into_iter().nth(request.turn()) {
        Some(calls) => Answer::calls(calls),
        None => roles::submit(json!({"summary": format!("Done in turn {}", request.turn())})),
    }
}

fn click(name: &str) -> Value {
    json!({"do": "click", "role": "button", "name": name})
}

fn write(text: &str) -> Value {
    json!({"do": "type", "role": "textbox", "name": "Note", "text": text})
}

fn expect(text: &str) -> Value {
    json!({"do": "expect", "text": text, "ms": 500})
}

fn adding() -> Value {
    json!([{"browser": [write("Milk"), click("Add"), expect("Milk")]}])
}

fn standings(run: &RunDetail) -> Vec<Standing> {
    let results = &run.artifacts.verdict().unwrap().results;
    results.iter().map(|result| result.standing).collect()
}

/// What the calls of a turn were answered, and whether each was an error.
fn answers(fleet: &Fleet, step: &str, turn: usize) -> Vec<(String, bool)> {
    let request = &fleet.requests(step)[turn + 1];
    let errors = request
        .new_blocks()
        .into_iter()
        .map(|block| block["is_error"] == true);
    request.last_results().into_iter().zip(errors).collect()
}
