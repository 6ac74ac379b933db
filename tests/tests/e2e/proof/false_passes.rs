//! Each way in which an evaluator could pass an app that does not work.

use serde_json::json;
use triyoke_domain::{Standing, Status};
use triyoke_tests::{Fleet, roles::check};

use super::*;

/// The notes app, whose Add button does nothing.
fn broken_page() -> String {
    PAGE.replace("save([...notes, field.value])", "")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_check_that_proves_nothing_is_refused_at_once_with_the_reason() {
    let script = |js: &str| json!({"do": "eval", "js": js});
    let rewrite = script("list.innerHTML = '<li>Milk</li>'");
    let post = script("await fetch('/notes', {method: 'POST', body: '[\"Milk\"]'})");
    let own_file = json!({"do": "goto", "url": "file:///tmp/made.html"});
    let shown = json!({"do": "expect", "role": "heading", "shows": 1});
    let attempts = [
        ("C1", json!([{"do": "goto", "url": "/"}]), "asserts nothing"),
        (
            "C1",
            json!([{"do": "expect", "text": "Error", "absent": true}]),
            "green on an empty page",
        ),
        (
            "C1",
            json!([write("Milk"), click("Add"), expect("Notes")]),
            "clicks and keys left out",
        ),
        (
            "C1",
            json!([click("Add"), rewrite, expect("Milk")]),
            "refused: step 2",
        ),
        (
            "C1",
            json!([click("Add"), post, {"do": "reload"}, expect("Milk")]),
            "refused: step 2",
        ),
        (
            "C1",
            json!([{"shell": "echo Milk > /tmp/made.html"}, own_file, expect("Milk")]),
            "refused: step 2",
        ),
        (
            "C1",
            json!([{"shell": "echo Milk >> index.html"}, expect("Milk")]),
            "refused: step 1",
        ),
        (
            "C1",
            json!([{"shell": "grep -q Add index.html"}]),
            "needs an `expect`",
        ),
        (
            "C2",
            json!([shown]),
            r#"no assertion shows outcome 2 "It lasts""#,
        ),
        (
            "C3",
            json!([{"shell": "echo Milk > /tmp/out; grep Milk /tmp/out"}]),
            "its files gone",
        ),
    ];
    let calls: Vec<_> = attempts
        .iter()
        .map(|(id, steps, _)| check(id, steps.clone()))
        .collect();
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => build(request, &broken_page()),
        "evaluate-1" => turns(request, [calls.clone()]),
        _ => turns(request, []),
    })
    .await;
    let spec = "- A note can be added\n- Add one\n  - It is listed\n  - It lasts\n- [shell] The API adds one";
    let run = fleet.run(job(spec, 1)).await;

    for ((text, is_error), (.., reason)) in answers(&fleet, "evaluate-1", 0).iter().zip(&attempts) {
        assert!(*is_error && text.contains(reason), "{reason}: {text}");
    }
    assert_eq!(standings(&run), [Standing::Missing; 3]);
    assert_eq!(
        (run.run.status, run.artifacts.checks.len()),
        (Status::Failed, 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_that_an_evaluator_did_in_its_sandbox_reaches_a_check() {
    let tamper =
        "echo Milk >> index.html; cp -r . /tmp/copy; cd /tmp/copy; PORT=9000 python3 app.py";
    let on_the_copy = json!([{"do": "goto", "url": "http://localhost:9000/"}, expect("Milk")]);
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => build(request, &broken_page()),
        _ => turns(
            request,
            [
                vec![("bash", json!({"command": tamper, "background": true}))],
                vec![(
                    "browser",
                    json!({"actions": [{"do": "wait"}, on_the_copy[0], on_the_copy[1]]}),
                )],
                vec![check("C1", on_the_copy.clone()), check("C1", adding())],
                vec![roles::fail("C1", "Add does nothing.")],
            ],
        ),
    })
    .await;
    let run = fleet.run(job("- A note can be added", 1)).await;

    let errors = |turn| {
        answers(&fleet, "evaluate-1", turn)
            .into_iter()
            .map(|(_, is_error)| is_error)
    };
    assert_eq!(
        Vec::from_iter(errors(1).chain(errors(2))),
        [false, true, true]
    );
    assert_eq!(standings(&run), [Standing::Failed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_red_check_is_not_dropped_in_silence_for_an_earlier_green_one() {
    let twice = json!([write("Milk"), click("Add"), click("Add"), {"do": "expect", "text": "Milk", "count": 1, "ms": 0}]);
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-1" => build(request, PAGE),
        "evaluate-1" => turns(
            request,
            [vec![check("C1", adding()), check("C1", twice.clone())]],
        ),
        _ => turns(request, []),
    })
    .await;
    let run = fleet.run(job("- A note is added once", 1)).await;
    assert!(
        answers(&fleet, "evaluate-1", 1)[0]
            .0
            .contains("C1 has neither a green `check` nor a `fail`")
    );
    assert_eq!(standings(&run), [Standing::Missing]);
}
