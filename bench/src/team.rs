//! The tests' scripted team, with an evaluator that spends one model call on each criterion and
//! three on grading.

use serde_json::json;
use triyoke_domain::{Job, Mode};
use triyoke_replay::{Answer, Request};
use triyoke_tests::roles;

const GRADING_LOOKS: usize = 3;

/// A job with the features `f01`, `f02` and so on.
pub fn job(mode: Mode, features: usize) -> Job {
    let names: Vec<String> = (1..=features)
        .map(|number| format!("f{number:02}"))
        .collect();
    roles::job(mode, &names.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn play(request: &Request) -> Answer {
    if is_evaluator(request) {
        evaluate(request)
    } else {
        roles::team(request)
    }
}

pub fn is_evaluator(request: &Request) -> bool {
    ["evaluate", "grade"]
        .iter()
        .any(|kind| request.step().starts_with(kind))
}

fn evaluate(request: &Request) -> Answer {
    let assigned = roles::assigned(request);
    let turn = request.turn();
    let looks = if request.opening().contains("# Rubric") {
        GRADING_LOOKS
    } else {
        0
    };
    let is_red = || request.new_blocks().iter().any(|it| it["is_error"] == true);
    let checked = turn.checked_sub(1).and_then(|last| assigned.get(last));
    let failure = checked
        .filter(|_| is_red())
        .map(|(id, _)| roles::fail(id, "The button is dead."));
    let next = match assigned.get(turn) {
        Some((id, feature)) => roles::check(id, roles::feature_steps(feature)),
        None if turn < assigned.len() + looks => {
            let width = json!({"do": "viewport", "width": 1280 - 400 * (turn - assigned.len())});
            (
                "browser",
                json!({"actions": [width, {"do": "goto", "url": "/"}, {"do": "screenshot"}]}),
            )
        }
        None => ("submit", roles::report(8.0)),
    };
    Answer::calls(failure.into_iter().chain([next]))
}
