//! Faults that no criterion names.

use triyoke_domain::{
    Assessment, Check, Colour, Evaluation, Job, Mode, Replay, Status, StepResult, Withdrawal,
};

use crate::played::*;

/// Checks for the criteria and, from the step `finder`, a defect that clicks each of `labels`.
fn reporting(
    finder: &'static str,
    labels: &'static [&str],
) -> impl Fn(&str, &Evaluation) -> Assessment {
    move |name, task| {
        let defect = |label: &&str| {
            Check::of_defect(
                format!("{label} is safe"),
                "It is not.".into(),
                steps(label),
            )
        };
        let defects = labels
            .iter()
            .filter(|_| name == finder)
            .map(defect)
            .collect();
        let mut assessment = Assessment {
            defects,
            ..checks(task, "Add")
        };
        assessment
            .checks
            .retain(|check| !check.criterion.starts_with('D'));
        assessment
    }
}

/// Only the criteria's checks are green, but on the `mended` commits all are.
fn red_until(mended: &'static [&str]) -> impl Fn(&str, &Check) -> Replay {
    move |commit, check| {
        green_if(
            clicks(check, "Add") || mended.contains(&commit),
            commit,
            check,
        )
    }
}

#[test]
fn a_confirmed_defect_sends_the_build_back_and_its_check_stays() {
    let played = play(
        &job(Mode::Continuous, "- It works", 3),
        reporting("evaluate-1", &["Undo"]),
        red_until(&["build-2"]),
    );
    assert_eq!(played.names(), ["evaluate-1", "replay-1-new", "replay-2"]);
    assert_eq!(
        played.progress.rounds[0].verdict.gist(),
        "1 of 1 criterion passed; 1 open defect"
    );
    assert!(played.status == Status::Passed && played.verdict().defects[0].passed());
    let kept: Vec<_> = played
        .progress
        .checks
        .iter()
        .map(|it| (it.criterion.as_str(), it.defect))
        .collect();
    assert_eq!(kept, [("C1", false), ("D1", true)]);
}

#[test]
fn a_defect_that_is_green_flaky_or_red_on_the_way_is_only_a_finding() {
    let run = |commit: &str, check: &Check| {
        if clicks(check, "Lost") {
            let mut red = green_if(false, commit, check);
            red.steps[0].result = StepResult::Failed;
            return red;
        }
        replay(
            commit,
            check,
            if clicks(check, "Flaky") {
                Colour::Flaky
            } else {
                Colour::Green
            },
        )
    };
    let played = play(
        &job(Mode::Continuous, "- It works", 1),
        reporting("evaluate-1", &["Green", "Flaky", "Lost"]),
        run,
    );
    let verdict = played.verdict();
    assert_eq!(
        (
            verdict.passed,
            verdict.defects.len(),
            verdict.findings.len()
        ),
        (true, 0, 3)
    );
}

#[test]
fn a_run_takes_five_defects_and_then_stops_exploring() {
    let job = Job {
        rubric: None,
        ..job(Mode::Continuous, "- It works", 2)
    };
    let played = play(
        &job,
        reporting("evaluate-1", &["a", "b", "c", "d", "e", "f"]),
        red_until(&["build-2"]),
    );
    let first = &played.progress.rounds[0].verdict;
    assert_eq!((first.defects.len(), first.findings.len()), (5, 1));
    assert!(!played.evaluation("evaluate-2").explores);
}

#[test]
fn a_fault_that_the_repository_had_before_the_change_is_a_finding() {
    let job = Job {
        repo: Some("r".into()),
        ..job(Mode::Continuous, "- It works", 1)
    };
    let old = play(&job, reporting("evaluate-1", &["Undo"]), red_until(&[]));
    assert!(old.verdict().passed && old.verdict().findings[0].contains("before the change"));
    let new = play(
        &job,
        reporting("evaluate-1", &["Undo"]),
        red_until(&["import"]),
    );
    assert_eq!(new.status, Status::Failed);
}

#[test]
fn in_evaluate_the_spec_decides_unless_the_job_says_otherwise() {
    let gate = job(Mode::Evaluate, "- It works", 1);
    let first = play(&gate, reporting("evaluate-1", &["Undo"]), red_until(&[]));
    assert_eq!(
        (first.status, first.verdict().open_defects().count()),
        (Status::Passed, 1)
    );

    let again = Job {
        checks: first.progress.checks.clone(),
        ..gate
    };
    let lenient = play(&again, reporting("", &[]), red_until(&[]));
    assert_eq!(lenient.names(), ["replay-1"]);
    assert_eq!(
        (lenient.status, lenient.verdict().open_defects().count()),
        (Status::Passed, 1)
    );

    let strict = Job {
        fail_on_defects: true,
        ..again
    };
    assert_eq!(
        play(&strict, reporting("", &[]), red_until(&[])).status,
        Status::Failed
    );
    let mended = play(&strict, reporting("", &[]), all_green);
    assert!(mended.status == Status::Passed && mended.evaluation("evaluate-1").explores);
}

#[test]
fn a_defect_that_is_withdrawn_goes_with_its_reason() {
    let evaluate = |name: &str, task: &Evaluation| {
        let withdrawal = Withdrawal {
            criterion: "D1".into(),
            reason: "The spec asks for it.".into(),
        };
        let withdrawals = Vec::from_iter((name == "evaluate-2").then_some(withdrawal));
        Assessment {
            withdrawals,
            ..reporting("evaluate-1", &["Undo"])(name, task)
        }
    };
    let played = play(
        &job(Mode::Continuous, "- It works", 2),
        evaluate,
        red_until(&[]),
    );
    assert_eq!(
        (played.status, played.progress.checks.len()),
        (Status::Passed, 1)
    );
    assert!(played.verdict().findings[0].ends_with("The spec asks for it."));
}

#[test]
fn a_design_is_not_delivered_with_a_defect_that_a_later_round_found() {
    let evaluate = |name: &str, task: &Evaluation| Assessment {
        scores: scores(&task.rubric, if name == "evaluate-1" { 10.0 } else { 8.0 }),
        ..reporting("evaluate-2", &["Undo"])(name, task)
    };
    let job = job(Mode::Design, "- It works", 3);
    let delivered = |mended| {
        let played = play(&job, evaluate, red_until(mended));
        assert_eq!(played.status, Status::Passed);
        (
            played.verdict().commit.clone(),
            played.progress.checks.len(),
        )
    };
    assert_eq!(delivered(&["build-3"]), ("build-3".into(), 2));
    assert_eq!(delivered(&["build-1", "build-3"]), ("build-1".into(), 1));
}
