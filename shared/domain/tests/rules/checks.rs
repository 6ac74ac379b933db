//! The rules for one check: what it must say, and how often it runs.

use proptest::prelude::*;
use serde_json::{Value, json};
use triyoke_domain::{
    Check, Colour, Criterion,
    proof::{Attempt, Trial, objection, read_steps},
};

use crate::played::replay;

const TWO_OUTCOMES: &str = "Add a note\n- It is listed\n- It is counted";

fn check(text: &str, steps: Value) -> Check {
    Check::new(
        &Criterion::written("", text, true),
        read_steps(&steps).unwrap(),
    )
}

fn objection_to(text: &str, steps: Value) -> String {
    let criterion = Criterion::written("", text, true);
    objection(&check(text, steps), &criterion).unwrap_or_default()
}

fn expect(shows: Value) -> Value {
    json!({"do": "expect", "text": "Run", "shows": shows})
}

#[test]
fn a_check_needs_an_assertion_for_each_outcome() {
    let goto = json!({"do": "goto", "url": "/"});
    assert!(objection_to("It works", json!([goto])).contains("asserts nothing"));
    assert!(objection_to("It works", json!([{"shell": "true"}])).contains("needs an `expect`"));
    assert_eq!(
        objection_to("[shell] It works", json!([{"shell": "./tool"}])),
        ""
    );
    assert_eq!(objection_to("It works", json!([expect(Value::Null)])), "");
    let partly = objection_to(TWO_OUTCOMES, json!([expect(json!(1)), expect(Value::Null)]));
    assert!(
        partly.starts_with(r#"no assertion shows outcome 2 "It is counted""#),
        "{partly}"
    );
    assert!(objection_to(TWO_OUTCOMES, json!([expect(json!(3))])).contains("from 1 to 2"));
    assert!(
        objection_to("It works", json!([{"do": "expect", "ref": "e1"}]))
            .contains("`role` and `name`")
    );
}

#[test]
fn an_outcome_is_named_by_its_number_or_its_words() {
    for second in [
        json!(2),
        json!("2"),
        json!("C1.2"),
        json!("it is counted"),
        json!("counted"),
        json!([1, 2]),
    ] {
        assert_eq!(
            objection_to(
                TWO_OUTCOMES,
                json!([expect(json!(1)), expect(second.clone())])
            ),
            ""
        );
        assert_eq!(
            objection_to(
                TWO_OUTCOMES,
                json!([expect(json!(1)), {"shell": "./count", "shows": second}])
            ),
            ""
        );
    }
    assert_ne!(
        objection_to(TWO_OUTCOMES, json!([expect(json!("It is"))])),
        ""
    );
}

#[test]
fn the_steps_of_format_1_are_read_and_written_unchanged() {
    let stored = json!({
        "criterion": "C1",
        "proves": "It works",
        "steps": [{"browser": [{"do": "goto", "url": "/"}]}, {"shell": "ls"}, "stop", "restart", "reset"],
    });
    let check: Check = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(check), stored);
    let problem = read_steps(&json!([{"bash": "ls"}])).unwrap_err();
    assert!(problem.contains(r#"{"shell": "COMMAND"}"#), "{problem}");
}

#[test]
fn mending_replaces_only_the_named_steps() {
    let click = |name| json!({"do": "click", "text": name});
    let old = check(
        "It works",
        json!([{"browser": [click("a"), click("b")]}, "restart", click("c")]),
    );
    let with = |first, last, steps| old.mended(first, last, &read_steps(&steps).unwrap());
    let expected = json!([{"browser": [click("a"), click("x"), click("y")]}, "restart", {"browser": [click("c")]}]);
    assert_eq!(
        json!(with(2, 2, json!([click("x"), click("y")])).unwrap()),
        expected
    );
    assert_eq!(
        json!(with(2, 3, json!([])).unwrap()),
        json!([{"browser": [click("a"), click("c")]}])
    );
    assert!(with(0, 1, json!([])).is_err() && with(4, 5, json!([])).is_err());
}

#[test]
fn a_check_that_was_edited_is_tried_again_and_one_that_was_only_reordered_is_not() {
    let mut tried = check("It works", json!([{"do": "expect", "text": "a"}]));
    tried.tried = Some(tried.digest());
    let with = |steps| {
        Check {
            steps: read_steps(&steps).unwrap(),
            ..tried.clone()
        }
        .is_tried()
    };
    assert!(with(json!([{"text": "a", "do": "expect"}])));
    assert!(!with(json!([{"do": "expect", "js": "true"}])));
}

/// The attempts that a trial asks for if they get these colours, and its result.
fn run(mut trial: Trial, check: &Check, colours: &[Colour]) -> (Vec<Attempt>, Colour) {
    let mut attempts = Vec::new();
    while let Some(attempt) = trial.next() {
        trial.record(attempt, replay("c", check, colours[attempts.len()]));
        attempts.push(attempt);
    }
    (attempts, trial.result().unwrap().colour)
}

#[test]
fn a_new_check_must_be_red_in_the_control_that_fits_it() {
    let assertion = expect(Value::Null);
    for (steps, control) in [
        (
            json!([{"do": "press", "key": "a"}, assertion]),
            Attempt::WithoutInput,
        ),
        (
            json!([{"shell": "./seed"}, assertion]),
            Attempt::OnEmptyPages,
        ),
        (json!([{"shell": "./tool"}]), Attempt::WithoutApp),
    ] {
        let check = check("It works", steps);
        let attempts = vec![Attempt::First, control];
        let with = |colour| run(Trial::of_new(&check), &check, &[Colour::Green, colour]);
        assert_eq!(with(Colour::Red), (attempts.clone(), Colour::Green));
        assert_eq!(with(Colour::Green), (attempts, Colour::Refused));
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_stored_check_is_red_only_twice_and_a_new_one_green_only_twice(
        colours in prop::array::uniform3(prop::sample::select(&[Colour::Green, Colour::Red, Colour::Refused][..])),
        is_tried: bool,
        has_failed: bool,
    ) {
        let mut check = check("It works", json!([expect(Value::Null)]));
        check.tried = is_tried.then(|| check.digest());
        let (attempts, colour) = run(Trial::of_stored(&check, has_failed), &check, &colours);
        let is_green = match (is_tried, has_failed) {
            (true, false) => colours[0] == Colour::Green,
            (true, true) => colours[..2] == [Colour::Green; 2],
            (false, _) => colours == [Colour::Green, Colour::Green, Colour::Red],
        };
        prop_assert_eq!(colour == Colour::Green, is_green);
        prop_assert_eq!(colour == Colour::Red, colours[..2] == [Colour::Red; 2]);
        prop_assert!(!is_tried || has_failed || !is_green || attempts.len() == 1);
    }

    #[test]
    fn steps_that_are_read_are_stored_in_a_form_that_reads_the_same(
        steps in prop::collection::vec(prop::sample::select(vec![
            json!("stop"),
            json!({"do": "restart"}),
            json!({"shell": "ls", "shows": 1}),
            json!({"action": "fill", "name": "a", "text": 1}),
            json!({"browser": [{"do": "wait", "text": "a"}, {"do": "look", "for": "b", "shows": [2]}]}),
            json!({"browser": []}),
        ]), 0..8),
    ) {
        let once = read_steps(&json!(steps)).unwrap();
        prop_assert_eq!(&read_steps(&json!(once)).unwrap(), &once);
    }
}
