//! What it takes for a criterion to pass, from round to round.

use serde_json::json;
use triyoke_domain::{
    Assessment, Check, CheckStep, Claim, Colour, Evaluation, Job, Mode, OutcomeCount, Score, Spec,
    Standing, Status, Withdrawal,
};

use crate::played::*;

fn one_criterion(rounds: u32) -> Job {
    job(Mode::Continuous, "- It works", rounds)
}

fn saved(spec: &str, label: &str) -> Vec<Check> {
    let criteria = Spec::from_markdown(spec, true).unwrap().criteria;
    criteria
        .iter()
        .map(|criterion| Check::new(criterion, steps(label)))
        .collect()
}

#[test]
fn neither_an_evaluators_word_nor_its_own_replay_passes_a_criterion() {
    let played = play(
        &one_criterion(1),
        |_, task| {
            let own = checks(task, "Add").checks;
            let claim = Claim {
                passed: true,
                ..Claim::failure("C1".into(), String::new())
            };
            Assessment {
                claims: vec![claim],
                replays: vec![green_if(true, &task.app.commit.id, &own[0])],
                ..Assessment::default()
            }
        },
        all_green,
    );
    assert_eq!(played.names(), ["evaluate-1", "evaluate-1-again"]);
    assert_eq!(
        (played.standings(), played.status),
        (vec![Standing::Missing], Status::Failed)
    );
}

#[test]
fn a_replay_of_another_commit_passes_nothing() {
    let played = play(
        &one_criterion(1),
        |_, task| checks(task, "Add"),
        |_, check| all_green("other", check),
    );
    assert_eq!(played.standings(), [Standing::Missing]);
}

#[test]
fn a_check_that_is_red_in_the_replay_goes_back_to_an_evaluator_once() {
    let played = play(
        &one_criterion(1),
        |name, task| checks(task, name),
        |commit, check| green_if(false, commit, check),
    );
    assert_eq!(
        played.names(),
        [
            "evaluate-1",
            "replay-1-new",
            "evaluate-1-again",
            "replay-1-again-new"
        ]
    );
    let (_, report) = &played.evaluation("evaluate-1-again").checks[0];
    assert_eq!(report.as_ref().unwrap().colour, Colour::Red);
    assert_eq!(played.standings(), [Standing::Failed]);
}

#[test]
fn a_flaky_or_refused_check_is_mended_or_else_proves_nothing_either_way() {
    for (colour, left) in [
        (Colour::Flaky, Standing::Missing),
        (Colour::Refused, Standing::Unsupported),
    ] {
        let run = |sound: &'static str| {
            move |commit: &str, check: &Check| {
                replay(
                    commit,
                    check,
                    if clicks(check, sound) {
                        Colour::Green
                    } else {
                        colour
                    },
                )
            }
        };
        let mended = play(
            &one_criterion(1),
            |name, task| checks(task, name),
            run("evaluate-1-again"),
        );
        assert_eq!(mended.status, Status::Passed);
        let unmended = play(
            &one_criterion(1),
            |name, task| checks(task, name),
            run("none"),
        );
        assert_eq!(unmended.standings(), [left]);
        assert!(!unmended.verdict().is_conclusive());
    }
}

#[test]
fn a_whole_check_that_was_red_passes_the_mended_app_with_no_evaluator() {
    let played = play(
        &one_criterion(2),
        |_, task| failing(checks(task, "Add"), &task.criteria[0], Some("Add")),
        |commit, check| green_if(commit == "build-2", commit, check),
    );
    assert_eq!(played.names(), ["evaluate-1", "replay-1-new", "replay-2"]);
    let [check] = &played.progress.checks[..] else {
        panic!("{:?}", played.progress.checks)
    };
    assert!(played.status == Status::Passed && check.is_tried() && check.failure.is_none());
}

#[test]
fn a_red_failure_outweighs_a_green_check_until_it_is_withdrawn_with_a_reason() {
    let run = |commit: &str, check: &Check| green_if(!clicks(check, "Edge"), commit, check);
    let with = |withdrawals: Vec<Withdrawal>| {
        let evaluate = |name: &str, task: &Evaluation| match name {
            "evaluate-1" => failing(checks(task, "Add"), &task.criteria[0], Some("Edge")),
            _ => Assessment {
                withdrawals: withdrawals.clone(),
                ..checks(task, "Add")
            },
        };
        play(&one_criterion(2), evaluate, run)
    };
    assert_eq!(with(Vec::new()).standings(), [Standing::Failed]);
    let withdrawn = with(vec![Withdrawal {
        criterion: "C1".into(),
        reason: "My slip.".into(),
    }]);
    assert_eq!(withdrawn.status, Status::Passed);
    assert!(
        withdrawn.verdict().results[0]
            .note
            .ends_with("withdrawn: My slip.")
    );
}

#[test]
fn the_steps_of_a_failure_alone_do_not_pass_its_criterion() {
    let played = play(
        &one_criterion(2),
        |name, task| match name {
            "evaluate-1" => failing(Assessment::default(), &task.criteria[0], Some("Edge")),
            _ => Assessment::default(),
        },
        |commit, check| green_if(commit == "build-2", commit, check),
    );
    assert_eq!(played.standings(), [Standing::Missing]);
}

#[test]
fn a_failure_that_the_replay_does_not_confirm_neither_fails_nor_passes() {
    let evaluate =
        |name: &str, task: &Evaluation| failing(checks(task, "Add"), &task.criteria[0], Some(name));
    let played = play(&one_criterion(1), evaluate, all_green);
    assert_eq!(played.standings(), [Standing::Missing]);
    assert_eq!(played.evaluation("evaluate-1-again").suspicions.len(), 1);
}

#[test]
fn after_a_failure_with_no_steps_only_an_evaluator_can_pass_the_criterion() {
    let evaluate = |name: &str, task: &Evaluation| match name {
        "evaluate-1" => failing(checks(task, "Add"), &task.criteria[0], None),
        _ => checks(task, "Add"),
    };
    let played = play(&one_criterion(2), evaluate, all_green);
    assert_eq!(played.names(), ["evaluate-1", "evaluate-2", "replay-2-new"]);
    assert_eq!(
        played.progress.rounds[0].verdict.results[0].standing,
        Standing::Failed
    );
}

#[test]
fn a_look_stays_green_while_its_picture_is_the_one_that_was_judged() {
    let look = CheckStep::Browser(vec![json!({"do": "look", "for": "a chart"})]);
    let judged = |picture: &str| Check {
        steps: vec![look.clone()],
        judged: vec![picture.to_owned()],
        ..saved("- It works", "").remove(0)
    };
    let run = |commit: &str, check: &Check| {
        let mut replay = all_green(commit, check);
        replay.steps[0].picture = Some("new".into());
        replay
    };
    let gate = |picture, replay_only| {
        let job = Job {
            checks: vec![judged(picture)],
            replay_only,
            ..job(Mode::Evaluate, "- It works", 1)
        };
        play(
            &job,
            |_, _| Assessment {
                checks: vec![judged("new")],
                ..Assessment::default()
            },
            run,
        )
    };
    let same = gate("new", false);
    assert_eq!(same.names(), ["replay-1"]);
    assert_eq!(
        same.verdict().outcomes,
        Some(OutcomeCount {
            total: 1,
            asserted: 0,
            by_eye: 1
        })
    );
    let changed = gate("old", false);
    assert_eq!(
        (changed.names(), changed.status),
        (vec!["replay-1", "evaluate-1"], Status::Passed)
    );
    assert_eq!(gate("old", true).standings(), [Standing::Missing]);
}

#[test]
fn replay_only_calls_no_evaluator_and_fails_on_a_red_or_missing_check() {
    let checks = [saved("- a", "Add"), saved("- b", "Broken")].concat();
    let job = Job {
        checks,
        replay_only: true,
        ..job(Mode::Evaluate, "- a\n- b\n- c", 1)
    };
    let played = play(
        &job,
        |name, _| panic!("{name}"),
        |commit, check| green_if(clicks(check, "Add"), commit, check),
    );
    assert_eq!(
        played.standings(),
        [Standing::Passed, Standing::Failed, Standing::Missing]
    );
    assert_eq!(played.progress.checks.len(), 2);
}

#[test]
fn a_saved_check_that_breaks_a_rule_is_not_run_and_its_criterion_goes_to_an_evaluator() {
    let spec = "- Adding works\n  - It is listed\n  - It is counted";
    let job = Job {
        checks: saved(spec, "Add"),
        ..job(Mode::Evaluate, spec, 1)
    };
    let played = play(&job, |_, _| Assessment::default(), all_green);
    assert_eq!(played.names(), ["evaluate-1", "evaluate-1-again"]);
    assert!(
        played.verdict().results[0]
            .note
            .contains("no assertion shows outcome 1")
    );
}

#[test]
fn the_grader_of_a_shared_round_starts_from_the_leads_of_its_replay() {
    let spec: String = (1..=9)
        .map(|number| format!("- Feature {number} works\n"))
        .collect();
    let job = Job {
        rubric: None,
        ..job(Mode::Continuous, &spec, 1)
    };
    let played = play(&job, |_, task| checks(task, "Add"), all_green);
    assert_eq!(
        played.names(),
        ["evaluate-1-p1", "evaluate-1-p2", "replay-1-new", "grade-1"]
    );
    assert!(!played.evaluation("evaluate-1-p2").explores && played.evaluation("grade-1").explores);
    assert_eq!(played.evaluation("grade-1").leads, ["seen by replay-1-new"]);
    assert_eq!(played.status, Status::Passed);
}

#[test]
fn one_low_missing_or_impossible_score_fails_the_round() {
    let passes = |last: Option<f64>| {
        let evaluate = |_: &str, task: &Evaluation| {
            let mut assessment = checks(task, "Add");
            let line = assessment.scores.pop().unwrap();
            assessment
                .scores
                .extend(last.map(|score| Score { score, ..line }));
            assessment
        };
        play(
            &Job {
                rubric: None,
                ..one_criterion(1)
            },
            evaluate,
            all_green,
        )
        .verdict()
        .passed
    };
    assert_eq!(
        [Some(7.0), Some(6.9), None, Some(11.0), Some(f64::NAN)].map(passes),
        [true, false, false, false, false]
    );
}
