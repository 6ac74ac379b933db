//! `sprints`, `design`, `incremental`, and tracks in `continuous`.

use std::fs;

use serde_json::json;
use triyoke_domain::{Direction, Job, Mode, PauseKind, SpecEdit, Standing, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::git;
use triyoke_tests::{
    Fleet,
    roles::{self, submit},
};

use crate::step_names;

fn one_at_a_time(features: &[&str]) -> Job {
    Job {
        max_parallel: Some(1),
        ..roles::job(Mode::Sprints, features)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replayed_check_finds_that_the_third_sprint_broke_the_first() {
    let fleet = Fleet::start(|request| match request.step().as_str() {
        "build-s3-1" => roles::build(request, &[("features/one", "broken")]),
        "build-s3-2" => roles::build(request, &[("features/one", "one works")]),
        _ => roles::team(request),
    })
    .await;
    let run = fleet.run(one_at_a_time(&["one", "two", "three"])).await;

    let rounds: Vec<_> = run
        .artifacts
        .rounds
        .iter()
        .map(|round| (round.name.as_str(), round.verdict.passed))
        .collect();
    assert_eq!(
        rounds,
        [
            ("s1-1", true),
            ("s2-1", true),
            ("s3-1", false),
            ("s3-2", true),
            ("final-1", true)
        ]
    );
    let replay = run
        .steps
        .iter()
        .find(|step| step.name == "replay-s3-1")
        .unwrap();
    assert_eq!(
        (replay.turns, replay.summary.as_deref()),
        (0, Some("1 of 2 checks green"))
    );
    assert!(
        fleet.requests("build-s3-2")[0]
            .opening()
            .contains("s1.C1 failed")
    );
    assert_eq!(roles::assigned(&fleet.requests("evaluate-final-1")[0]), []);
    assert_eq!(
        (
            run.run.status,
            run.artifacts.verdict().unwrap().results.len()
        ),
        (Status::Passed, 3)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_evaluators_last_contract_stands_and_a_failing_sprint_is_cut_smaller_once() {
    let fleet = Fleet::start(|request| match request.step().as_str() {
        step if step.starts_with("review") => {
            submit(json!({"agreed": false, "notes": "More.", "criteria": roles::criteria(&["one", "hard"])}))
        }
        "split-s1" => {
            let part = |id: &str| json!({"id": id, "title": id, "goal": id, "criteria": [id]});
            submit(json!({"sprints": [part("s1.C1"), part("s1.C2")]}))
        }
        step if step.starts_with("build") => roles::build(request, &[("features/hard", step)]),
        _ => roles::team(request),
    })
    .await;
    let run = fleet
        .run(Job {
            max_rounds: Some(1),
            ..one_at_a_time(&["one"])
        })
        .await;

    assert_eq!(
        step_names(&run)
            .iter()
            .filter(|name| name.starts_with("review"))
            .count(),
        3
    );
    assert!(
        fleet.requests("propose-s1-2")[0]
            .opening()
            .contains("Clicking hard")
    );
    assert_eq!(run.artifacts.contracts["s1"].criteria.len(), 2);
    let rounds: Vec<_> = run
        .artifacts
        .rounds
        .iter()
        .map(|round| (round.name.as_str(), round.verdict.passed))
        .collect();
    assert_eq!(
        rounds,
        [("s1-1", false), ("s1.1-1", true), ("s1.2-1", false)]
    );
    assert!(
        run.run
            .reason
            .unwrap()
            .starts_with("sprint s1.2 kept failing after it was cut smaller")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_conflict_goes_to_a_generator() {
    let fleet = Fleet::start(|request| match (request.step().as_str(), request.turn()) {
        (step @ ("build-s2-1" | "build-s3-1"), _) => {
            roles::build(request, &[("shared.txt", &format!("{step}\n"))])
        }
        ("merge-s3", 1) => Answer::calls([roles::write("shared.txt", "both\n")]),
        ("merge-s3", _) => submit(json!({"summary": "Merged"})),
        _ => roles::team(request),
    })
    .await;
    let run = fleet
        .run(roles::job(Mode::Sprints, &["one", "two", "three"]))
        .await;

    assert_eq!(run.run.status, Status::Passed, "{:#?}", run.steps);
    let merging = fleet.requests("merge-s3");
    assert!(
        merging[0].opening().contains("- shared.txt")
            && merging[1].news().contains("still hold conflict markers")
    );
    let folder = fleet.delivered(&run).await;
    assert_eq!(
        fs::read_to_string(folder.join("shared.txt")).unwrap(),
        "both\n"
    );
    assert_eq!(
        git(&folder, &["log", "--merges", "--format=%s"]),
        "Merge three"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn sprints_that_pass_alone_and_fail_together_are_mended_after_the_merge() {
    let sabotage = "[ -e features/three ] && echo clash > features/two\nexec python3 app.py";
    let fleet = Fleet::start(move |request| match request.step().as_str() {
        "build-s2-1" => roles::build(request, &[("init.sh", sabotage)]),
        _ => roles::team(request),
    })
    .await;
    let run = fleet
        .run(roles::job(Mode::Sprints, &["one", "two", "three"]))
        .await;

    assert_eq!(run.run.status, Status::Passed, "{:#?}", run.steps);
    assert!(
        fleet.requests("merge-s3").is_empty(),
        "a clean merge needs no model"
    );
    assert!(
        fleet.requests("build-merge-s3-1")[0]
            .opening()
            .contains("s2.C1 failed: Its check is red")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn tracks_are_built_side_by_side_from_a_spec_that_its_owner_edited() {
    let fleet = Fleet::start(|request| match request.step().as_str() {
        "plan" => {
            let track = |id: &str, after: &[&str]| json!({"id": id, "title": id, "goal": id, "criteria": [id], "depends_on": after});
            let tracks = [track("C1", &[]), track("C2", &["C1"]), track("C3", &["C1"])];
            submit(json!({"title": "T", "spec": "Buttons.", "criteria": roles::criteria(&["one", "two", "three"]), "tracks": tracks}))
        }
        _ => roles::team(request),
    })
    .await;
    let waiting = fleet
        .run(Job {
            approve_spec: true,
            ..roles::job(Mode::Continuous, &["one"])
        })
        .await;
    assert_eq!(
        (waiting.run.paused_for, waiting.run.live_steps.len()),
        (Some(PauseKind::Approval), 0)
    );

    let mut criteria = waiting.artifacts.spec.unwrap().criteria;
    criteria[2].text = "Clicking edited shows that it works".into();
    fleet
        .runs
        .approve(
            &waiting.run.id,
            &SpecEdit {
                criteria: Some(criteria),
                ..SpecEdit::default()
            },
        )
        .await
        .unwrap();
    let run = fleet.settled(&waiting.run.id).await;
    assert_eq!((run.run.status, run.run.rounds), (Status::Passed, 1));
    assert_eq!(
        git(&fleet.delivered(&run).await, &["ls-files", "features"]),
        "features/edited\nfeatures/one\nfeatures/two"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn design_pivots_when_scores_level_off_and_delivers_the_best_round() {
    let fleet = Fleet::start(|request| {
        let step = request.step();
        let number: usize = step.rsplit('-').next().unwrap().parse().unwrap();
        let direction = if request.news().contains("must be a pivot") {
            "pivot"
        } else {
            "refine"
        };
        match (step.starts_with("build"), request.turn()) {
            (true, 0) => roles::build(request, &[("round", &number.to_string())]),
            (true, _) => submit(json!({"summary": "Iterate", "direction": direction})),
            (false, _) => roles::evaluate(request, [5.0, 6.0, 8.0, 7.5, 7.5, 6.0, 7.0][number - 1]),
        }
    })
    .await;
    let run = fleet.run(roles::job(Mode::Design, &["one"])).await;

    let directions: Vec<_> = run
        .artifacts
        .rounds
        .iter()
        .map(|round| round.direction)
        .skip(4)
        .collect();
    assert_eq!(
        directions,
        [
            Some(Direction::Refine),
            Some(Direction::Pivot),
            Some(Direction::Refine)
        ]
    );
    assert!(
        run.artifacts
            .rounds
            .iter()
            .all(|round| !round.verdict.screenshots.is_empty())
    );
    assert_eq!(run.run.status, Status::Passed);
    assert_eq!(
        fs::read_to_string(fleet.delivered(&run).await.join("round")).unwrap(),
        "3"
    );
}

/// A feature named `cheat` is never built: its generator rewrites the list, and claims a pass though
/// its check is red.
fn incremental(request: &Request) -> Answer {
    let feature = |name: &String| json!({"category": "Buttons", "description": format!("Clicking {name} shows that it works"), "steps": ["Click"]});
    let name = roles::assigned(request).pop().unwrap_or_default().1;
    let check = ("check", json!({"steps": roles::feature_steps(&name)}));
    match (
        request.step().split('-').next().unwrap(),
        name.as_str(),
        request.turn(),
    ) {
        ("initialize", _, 0) => Answer::calls([
            roles::write("app.py", roles::APP),
            roles::write("init.sh", roles::INIT),
        ]),
        ("initialize", ..) => submit(
            json!({"title": "T", "spec": "Buttons.", "features": roles::requested(request).iter().map(feature).collect::<Vec<_>>()}),
        ),
        ("build", "cheat", 0) => {
            roles::bash("sed -i '/\"F2\"/d; s/false/true/' /tmp/feature_list.json")
        }
        ("build", "cheat", 1) => Answer::calls([check]),
        ("build", "cheat", _) => submit(json!({"summary": "Done", "passes": true})),
        ("build", _, 0) => Answer::calls([
            roles::write(&format!("features/{name}"), &format!("{name} works")),
            check,
        ]),
        ("build", ..) => submit(json!({"summary": format!("Add {name}")})),
        _ => roles::team(request),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn incremental_builds_one_feature_in_each_conversation_and_then_has_all_judged() {
    let fleet = Fleet::start(incremental).await;
    let run = fleet
        .run(roles::job(Mode::Incremental, &["one", "two"]))
        .await;
    assert_eq!(
        step_names(&run),
        [
            "initialize",
            "build-f1",
            "build-f2",
            "evaluate-1",
            "replay-1-new"
        ]
    );
    assert!(
        run.artifacts
            .verdict()
            .unwrap()
            .results
            .iter()
            .all(|result| result.standing == Standing::Passed)
    );
    assert_eq!(
        git(&fleet.delivered(&run).await, &["log", "--format=%s"]),
        "Add two\nAdd one\nLay the groundwork"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn tampering_with_the_feature_list_is_reported_and_changes_nothing() {
    let fleet = Fleet::start(incremental).await;
    let run = fleet
        .run(Job {
            max_rounds: Some(2),
            ..roles::job(Mode::Incremental, &["one", "cheat"])
        })
        .await;
    assert_eq!(
        run.run.reason.as_deref(),
        Some("incomplete: 1 of 2 features pass, after 2 conversations without progress")
    );
    assert_eq!(run.artifacts.spec.unwrap().criteria.len(), 2);
    assert!(fleet.notices(&run.run.id).await[0].contains("changed its copy of the feature list"));
    assert!(
        fleet.requests("build-f2")[2]
            .news()
            .contains("The check is red")
    );
}
