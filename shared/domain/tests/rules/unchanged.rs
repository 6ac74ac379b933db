//! What happens when a generator hands in files that are judged already.

use triyoke_domain::{
    App, Assessment, Built, Commit, Contract, Criterion, Decision, Job, Launch, Mode, Outcome,
    Spec, Sprint, Status, Task, decide,
};

use crate::played::{all_green, checks, end, failing, scores};

/// Plays a run. Only its first evaluator finds anything wrong, so each further one would pass the
/// app.
struct Play {
    job: Job,
    builds: Vec<Built>,
    /// Whether the first round's evaluators make no check, in place of finding something wrong.
    lapses: bool,
}

impl Play {
    fn of(builds: impl IntoIterator<Item = Built>) -> Self {
        let builds = Vec::from_iter(builds);
        let job = Job {
            max_rounds: Some(builds.len() as u32),
            ..Job::new("a")
        };
        Self {
            job,
            builds,
            lapses: false,
        }
    }

    /// The last decision, and the names of the evaluators' steps.
    fn end(self) -> (Decision, Vec<String>) {
        let mut builds = self.builds.into_iter();
        let mut finished = Vec::new();
        let mut evaluations = Vec::new();
        loop {
            let decision = decide(&self.job, &finished);
            let Some((name, task)) = decision.wanted.first().cloned() else {
                return (decision, evaluations);
            };
            let contract = Contract {
                notes: String::new(),
                criteria: criteria(),
            };
            let outcome = match task {
                Task::Plan { .. } if self.job.mode == Mode::Sprints => Outcome::Planned(Spec {
                    sprints: vec![sprint("s1")],
                    ..Spec::default()
                }),
                Task::Plan { .. } => Outcome::Planned(Spec {
                    criteria: criteria(),
                    ..Spec::default()
                }),
                Task::Propose { .. } => Outcome::Proposed(contract),
                Task::Review { .. } => Outcome::Reviewed {
                    agreed: true,
                    contract,
                },
                Task::Split { .. } => Outcome::Split(vec![sprint("s1.1")]),
                Task::Build(_) => Outcome::Built(builds.next().unwrap()),
                Task::Evaluate(task) => {
                    evaluations.push(name.clone());
                    let graded = Assessment {
                        scores: scores(&task.rubric, 9.0),
                        ..Assessment::default()
                    };
                    Outcome::Assessed(match task.criteria.first() {
                        _ if self.lapses && name.starts_with("evaluate-1") => graded,
                        Some(first) if evaluations.len() == 1 => failing(graded, first, None),
                        _ => checks(&task, "Add"),
                    })
                }
                Task::Replay { app, checks, .. } => Outcome::Assessed(Assessment {
                    replays: checks
                        .iter()
                        .map(|it| all_green(&app.commit.id, it))
                        .collect(),
                    ..Assessment::default()
                }),
                other => panic!("{other:?}"),
            };
            finished.push(end(&name, outcome));
        }
    }

    fn status(self) -> Status {
        self.end().0.ending.unwrap().status
    }
}

fn criteria() -> Vec<Criterion> {
    vec![Criterion {
        id: "C1".into(),
        story: String::new(),
        text: "It works".into(),
        interface: true,
    }]
}

fn sprint(id: &str) -> Sprint {
    let criteria = vec!["s1.C1".to_owned()];
    Sprint {
        id: id.into(),
        title: String::new(),
        goal: String::new(),
        depends_on: Vec::new(),
        criteria,
    }
}

fn built(commit: &str, tree: &str) -> Built {
    let app = App {
        commit: Commit {
            id: commit.into(),
            bundles: Vec::new(),
        },
        launch: Launch::default(),
    };
    Built {
        app,
        tree: Some(tree.into()),
        summary: String::new(),
        stalled: None,
        direction: None,
        feature_passes: false,
    }
}

#[test]
fn a_failure_stands_for_the_same_commit_and_for_another_with_the_same_files() {
    let (decision, evaluations) = Play::of([
        built("a", "files"),
        built("a", "files"),
        built("b", "files"),
    ])
    .end();
    assert_eq!(evaluations, ["evaluate-1"]);
    let ending = decision.ending.unwrap();
    assert_eq!(ending.status, Status::Failed);
    assert!(
        ending
            .reason
            .unwrap()
            .ends_with("(unchanged since round 1)")
    );
    assert_eq!(
        (
            decision.progress.rounds.len(),
            decision.progress.verdict().unwrap().commit.as_str()
        ),
        (3, "a")
    );
}

#[test]
fn other_files_or_another_way_to_start_are_judged() {
    assert_eq!(
        Play::of([built("a", "files"), built("b", "others")]).status(),
        Status::Passed
    );
    let mut restarted = built("a", "files");
    restarted.app.launch.start = Some("make serve".into());
    assert_eq!(
        Play::of([built("a", "files"), restarted]).status(),
        Status::Passed
    );
}

#[test]
fn a_verdict_that_found_nothing_wrong_and_lacked_a_check_does_not_stand() {
    let play = Play {
        lapses: true,
        ..Play::of([built("a", "files"), built("a", "files")])
    };
    assert_eq!(play.status(), Status::Passed);
}

#[test]
fn a_failure_stands_after_its_sprint_is_cut_smaller() {
    let job = Job {
        mode: Mode::Sprints,
        max_rounds: Some(1),
        ..Job::new("a")
    };
    let (decision, evaluations) = Play {
        job,
        ..Play::of([built("a", "files"), built("a", "files")])
    }
    .end();
    assert_eq!(evaluations, ["evaluate-s1-1"]);
    assert_eq!(decision.ending.unwrap().status, Status::Failed);
}

#[test]
fn a_design_is_not_graded_twice() {
    let job = Job {
        mode: Mode::Design,
        max_rounds: Some(3),
        ..Job::new("a")
    };
    let (_, evaluations) = Play {
        job,
        ..Play::of([built("a", "one"), built("b", "two"), built("c", "one")])
    }
    .end();
    assert_eq!(evaluations, ["evaluate-1", "evaluate-2"]);
}

#[test]
fn builds_that_the_first_release_stored_replay_as_they_were_judged() {
    let stored = r#"{"app": {"commit": {"id": "a", "bundles": []}, "launch": {}}, "summary": "", "feature_passes": false}"#;
    let old: Built = serde_json::from_str(stored).unwrap();
    let (decision, evaluations) = Play::of([old.clone(), old.clone()]).end();
    assert_eq!(evaluations, ["evaluate-1", "evaluate-2"]);
    assert_eq!(decision.ending.unwrap().status, Status::Passed);
    assert_eq!(
        Play::of([old, built("a", "files")]).status(),
        Status::Failed
    );
}
