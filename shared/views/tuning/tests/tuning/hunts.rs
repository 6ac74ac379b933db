//! Which seeded defect a reported one is.

use serde_json::json;
use triyoke_domain::{
    Check, CheckStep,
    Colour::{self, Flaky, Green, Red},
    CriterionResult, Replay, RunId, Standing, StepResult, Verdict,
};
use triyoke_tuning::calibration::{Hunt, Reported, Withheld, defect_checks};

use crate::verdicts::{blank_verdict, result};

/// A colour, and the step that failed: a click, and then two assertions.
type Outcome = (Colour, Option<usize>);

const GREEN: Outcome = (Green, None);
const RED_AT_CLICK: Outcome = (Red, Some(0));
const RED: Outcome = (Red, Some(1));
const RED_LATER: Outcome = (Red, Some(2));

fn check() -> Check {
    let expect = json!({"do": "expect", "text": "Hello"});
    let actions = vec![json!({"do": "click", "name": "Go"}), expect.clone(), expect];
    let steps = vec![CheckStep::Browser(actions)];
    Check::of_defect("It is kind".into(), "It is rude.".into(), steps)
}

fn verdict((colour, failed): Outcome) -> Verdict {
    let mut replay = Replay::unrun(&check(), "commit", colour, String::new());
    if let Some(step) = failed {
        replay.steps[step].result = StepResult::Failed;
    }
    let defect = CriterionResult {
        replays: vec![replay],
        ..result(check().subject(), Standing::Failed)
    };
    Verdict {
        defects: vec![defect],
        ..blank_verdict()
    }
}

/// A lot of two defects, of which the second has no criterion.
fn tally(reported: Option<&Verdict>, replays: [Option<Outcome>; 3]) -> Withheld {
    let case = crate::cases::read("ab", &[["C1", "a", "x"], ["", "b", "y"]]).unwrap();
    let [on_twin, first, second] = replays.map(|outcome| outcome.map(verdict));
    Withheld::of(&[Hunt {
        lot: &case.lots()[0],
        run: None,
        verdict: reported,
        on_twin: on_twin.as_ref(),
        on_each: vec![first.as_ref(), second.as_ref()],
    }])
}

#[test]
fn a_defect_is_found_if_it_alone_turns_a_reported_check_from_green_to_red() {
    // On the twin and on each defect; then found, found unnamed, red on the twin, and unmatched.
    let table = [
        ([GREEN, RED, GREEN], [1, 0, 0, 0]),
        ([GREEN, GREEN, RED], [1, 1, 0, 0]),
        ([GREEN, RED, RED], [2, 1, 0, 0]),
        ([GREEN, RED_LATER, RED], [1, 1, 0, 0]),
        ([GREEN, RED_AT_CLICK, RED], [1, 1, 0, 0]),
        ([RED, RED, RED], [0, 0, 1, 0]),
        ([RED_LATER, RED, RED_LATER], [0, 0, 1, 0]),
        ([GREEN, GREEN, GREEN], [0, 0, 0, 1]),
        ([GREEN, (Flaky, Some(1)), GREEN], [0, 0, 0, 1]),
        ([(Flaky, Some(1)), RED, GREEN], [0, 0, 0, 1]),
    ];
    for (replays, expected) in table {
        let seen = tally(Some(&verdict(RED)), replays.map(Some));
        let counts = [
            seen.found.count,
            seen.found_unnamed.count,
            seen.red_on_twin.len(),
            seen.unmatched.len(),
        ];
        assert_eq!(counts, expected, "{replays:?}");
        assert_eq!((seen.found.of, seen.reported), (2, 1));
    }
}

#[test]
fn a_run_that_reports_nothing_misses_all_and_an_unfinished_one_is_in_no_rate() {
    let silent = tally(Some(&blank_verdict()), [None; 3]);
    assert_eq!((silent.misses.len(), silent.unjudged.len()), (2, 0));
    for unfinished in [
        tally(None, [None; 3]),
        tally(Some(&verdict(RED)), [Some(GREEN), Some(RED), None]),
        tally(Some(&verdict(RED)), [None, Some(RED), Some(GREEN)]),
    ] {
        assert_eq!((unfinished.found.of, unfinished.unjudged.len()), (0, 2));
    }
}

#[test]
fn a_defect_that_is_not_red_at_an_assertion_is_counted() {
    let run: RunId = "3f9c2a71d0be".parse().unwrap();
    let count = |outcome| Reported::without_red_check("one", &run, &verdict(outcome)).len();
    assert_eq!([RED, RED_AT_CLICK, GREEN].map(count), [0, 1, 1]);
}

#[test]
fn each_defect_is_replayed_once_and_no_criterion_with_it() {
    let own = Check {
        failure: None,
        ..check()
    };
    let of_criterion = Check {
        defect: false,
        ..own.clone()
    };
    assert_eq!(defect_checks(&[of_criterion, own.clone(), check()]), [own]);
}
