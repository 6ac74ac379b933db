//! Plays whole runs of every mode, with results that depend only on a seed and the step's name.

use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::prelude::*;
use triyoke_domain::{
    App, Assessment, Built, Check, Commit, Contract, Criterion, CriterionResult, Decision,
    Direction, EvidenceKind, Finished, Job, Launch, Mode, Outcome, Progress, Spec, Sprint, Status,
    Task, decide,
};

use crate::verdict::{claim, scores};

struct World {
    seed: u64,
}

impl World {
    /// True once in `odds` times.
    fn rarely(&self, odds: u64, about: impl Hash) -> bool {
        self.number(about).is_multiple_of(odds)
    }

    fn number(&self, about: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.seed, about).hash(&mut hasher);
        hasher.finish()
    }

    fn outcome(&self, job: &Job, name: &str, task: &Task) -> Outcome {
        let app = App {
            commit: Commit {
                id: name.into(),
                bundles: Vec::new(),
            },
            launch: Launch::default(),
        };
        let contract = Contract {
            notes: String::new(),
            criteria: criteria(2),
        };
        match task {
            _ if self.rarely(60, ("stall", name)) => Outcome::Stalled("stuck".into()),
            Task::Import => Outcome::Imported {
                app,
                guidance: None,
            },
            Task::Plan { .. } => Outcome::Planned(self.spec(job.mode)),
            Task::Initialize { .. } => Outcome::Initialized {
                app,
                spec: Spec {
                    criteria: criteria(3),
                    ..Spec::default()
                },
            },
            Task::Split {
                sprint, contract, ..
            } => {
                let part = |it: &Criterion| Sprint {
                    id: format!("{}.{}", sprint.id, it.id),
                    criteria: vec![it.id.clone()],
                    ..sprint.clone()
                };
                Outcome::Split(contract.iter().map(part).collect())
            }
            Task::Read { .. } => Outcome::Found(Vec::new()),
            Task::Rank { .. } => Outcome::Ranked(Vec::new()),
            Task::Operate => Outcome::Operated(String::new()),
            Task::Propose { .. } => Outcome::Proposed(contract),
            Task::Review { .. } => Outcome::Reviewed {
                agreed: self.rarely(2, name),
                contract,
            },
            Task::Build(_) | Task::Merge { .. } => {
                let direction = Some(if self.rarely(4, name) {
                    Direction::Pivot
                } else {
                    Direction::Refine
                });
                Outcome::Built(Built {
                    app,
                    summary: String::new(),
                    tree: None,
                    stalled: None,
                    direction,
                    feature_passes: !self.rarely(3, name),
                })
            }
            Task::Replay { app, checks, .. } => Outcome::Assessed(self.assess(
                name,
                app,
                checks.iter().map(|check| &check.criterion),
            )),
            Task::Evaluate(task) => {
                let check = |it: &Criterion| Check::new(it, Vec::new());
                Outcome::Assessed(Assessment {
                    scores: scores(&task.rubric, 6.5 + (self.number(name) % 7) as f64 / 2.0),
                    checks: task
                        .criteria
                        .iter()
                        .filter(|it| self.rarely(2, &it.id))
                        .map(check)
                        .collect(),
                    ..self.assess(name, &task.app, task.criteria.iter().map(|it| &it.id))
                })
            }
        }
    }

    fn assess<'a>(
        &self,
        name: &str,
        app: &App,
        ids: impl Iterator<Item = &'a String>,
    ) -> Assessment {
        let claims = ids.map(|id| {
            let mut claim = claim(
                id,
                !self.rarely(12, (name, id)),
                &app.commit.id,
                EvidenceKind::Browser,
                false,
            );
            claim.evidence[0].step = name.to_owned();
            claim
        });
        Assessment {
            blocker: self.rarely(20, ("start", name)).then(String::new),
            claims: claims.collect(),
            ..Assessment::default()
        }
    }

    fn spec(&self, mode: Mode) -> Spec {
        let sprint = |number: u64| Sprint {
            id: format!("s{number}"),
            title: String::new(),
            goal: String::new(),
            depends_on: (1..number)
                .filter(|earlier| self.rarely(3, (number, earlier)))
                .map(|it| format!("s{it}"))
                .collect(),
            criteria: Vec::new(),
        };
        let sprints = if mode == Mode::Sprints || self.rarely(2, "tracks") {
            (1..=4).map(sprint).collect()
        } else {
            Vec::new()
        };
        Spec {
            criteria: criteria(if mode == Mode::Sprints { 0 } else { 10 }),
            sprints,
            ..Spec::default()
        }
    }

    /// `order` picks which wanted step ends next. Some results arrive twice, the second time with
    /// another outcome.
    fn play(&self, job: &Job, order: u64) -> Decision {
        let mut finished = Vec::new();
        for tick in 0..1000 {
            let decision = decide(job, &finished);
            if decision.ending.is_some() {
                return decision;
            }
            assert!(!decision.wanted.is_empty(), "the run waits for nothing");
            for (name, task) in &decision.wanted {
                let is_of_a_part = name.starts_with("replay-s") || name.starts_with("replay-merge");
                assert!(
                    !matches!(task, Task::Replay { partial, .. } if *partial != is_of_a_part),
                    "{name}"
                );
            }
            let (name, task) =
                &decision.wanted[self.number((order, tick)) as usize % decision.wanted.len()];
            assert_eq!(
                decision
                    .wanted
                    .iter()
                    .filter(|(other, _)| other == name)
                    .count(),
                1
            );
            finished.push(end(name, self.outcome(job, name, task)));
            finished.extend(
                self.rarely(3, (order, name))
                    .then(|| end(name, Outcome::Stopped)),
            );
        }
        panic!("the run does not end");
    }
}

fn end(name: &str, outcome: Outcome) -> Finished {
    Finished {
        name: name.into(),
        role: None,
        outcome,
        started_at: None,
        finished_at: 0,
        spend: Default::default(),
    }
}

fn criteria(count: usize) -> Vec<Criterion> {
    (1..=count)
        .map(|number| Criterion {
            id: format!("C{number}"),
            story: String::new(),
            text: "It works".into(),
            interface: true,
        })
        .collect()
}

fn job(mode: Mode, max_parallel: u32, max_rounds: u32) -> Job {
    let evaluates = mode == Mode::Evaluate;
    let repo = evaluates.then(|| "r".to_owned());
    let spec = evaluates.then(|| "- a\n- b".to_owned());
    Job {
        mode,
        repo,
        spec,
        max_parallel: Some(max_parallel),
        max_rounds: Some(max_rounds),
        ..Job::new("a")
    }
}

const MODES: [Mode; 6] = [
    Mode::Continuous,
    Mode::Sprints,
    Mode::Incremental,
    Mode::Design,
    Mode::Solo,
    Mode::Evaluate,
];

#[test]
fn the_played_runs_both_pass_and_fail_in_every_mode() {
    for mode in MODES {
        let statuses: Vec<Status> = (0..120)
            .map(|seed| {
                World { seed }
                    .play(&job(mode, 3, 4), 0)
                    .ending
                    .unwrap()
                    .status
            })
            .collect();
        let best = if mode == Mode::Solo {
            Status::Unverified
        } else {
            Status::Passed
        };
        assert!(
            statuses.contains(&best) && statuses.contains(&Status::Failed),
            "{mode}"
        );
    }
}

#[test]
fn a_saved_check_goes_only_to_the_one_criterion_with_its_heading_and_words() {
    let criteria = |markdown| Spec::from_markdown(markdown, true).unwrap().criteria;
    let saved = [Check::new(&criteria("## Notes\n- It lasts")[0], Vec::new())];
    let matched = |markdown| {
        Vec::from_iter(
            Check::matching(&saved, &criteria(markdown))
                .into_iter()
                .map(|it| it.criterion),
        )
    };
    assert_eq!(
        matched("# Criteria\n## Tags\n- It lasts\n## Notes\n- It lasts"),
        ["C2"]
    );
    assert_eq!(matched("## Tags\n- It lasts"), [""; 0]);
    assert_eq!(
        criteria("## **Search** \\& `filter`\n- It lasts")[0].story,
        "Search & filter"
    );
    assert_eq!(matched("## Notes\n- It lasts\n- It lasts"), [""; 0]);
}

#[test]
fn however_a_run_of_tracks_ends_each_finished_track_is_merged_or_can_be_fetched() {
    let track = |id: &str, after: &[&str]| Sprint {
        id: id.into(),
        title: String::new(),
        goal: String::new(),
        criteria: Vec::new(),
        depends_on: after.iter().map(|it| it.to_string()).collect(),
    };
    let sprints = vec![
        track("s1", &[]),
        track("s2", &["s1"]),
        track("s3", &["s1"]),
        track("s4", &["s1"]),
    ];
    let built = |name: &str| {
        let app = App {
            commit: Commit {
                id: name.into(),
                bundles: Vec::new(),
            },
            launch: Launch::default(),
        };
        let built = Built {
            app,
            summary: String::new(),
            tree: None,
            stalled: None,
            direction: None,
            feature_passes: false,
        };
        end(name, Outcome::Built(built))
    };
    let mut finished = vec![end(
        "plan",
        Outcome::Planned(Spec {
            criteria: criteria(2),
            sprints,
            ..Spec::default()
        }),
    )];
    let mut after = |steps: &[&str]| {
        finished.extend(steps.iter().map(|name| built(name)));
        let progress = decide(&Job::new("a"), &finished).progress;
        format!(
            "{} {:?}",
            progress.head.unwrap().commit.id,
            Vec::from_iter(progress.unmerged.into_keys())
        )
    };
    assert_eq!(after(&["build-s1", "build-s4"]), r#"build-s1 ["s4"]"#);
    assert_eq!(after(&["build-s2", "build-s3"]), r#"build-s2 ["s3", "s4"]"#);
    assert_eq!(after(&["merge-s3"]), r#"merge-s3 ["s4"]"#);
    assert_eq!(after(&["merge-s4"]), "merge-s4 []");
}

/// No replay passes a criterion that the last evaluator to judge it had failed.
fn assert_no_replay_overrules_an_evaluator(progress: &Progress) {
    let is_replayed = |result: &CriterionResult| {
        result
            .evidence
            .iter()
            .any(|it| it.step.starts_with("replay"))
    };
    for (index, round) in progress.rounds.iter().enumerate() {
        let results = round.verdict.results.iter();
        for result in results.filter(|result| result.passed() && is_replayed(result)) {
            let last_judged = progress.rounds[..index]
                .iter()
                .flat_map(|round| &round.verdict.results)
                .filter(|it| it.criterion == result.criterion)
                .rfind(|it| !it.evidence.is_empty() && !is_replayed(it));
            assert!(
                last_judged.is_none_or(CriterionResult::passed),
                "{}",
                round.name
            );
        }
    }
}

/// Each criterion of the spec and of the contracts has passed on the commit that is delivered.
fn assert_all_passed_on_the_head(progress: &Progress) {
    let results = &progress.verdict().unwrap().results;
    let head = &progress.head.as_ref().unwrap().commit.id;
    let of_spec = progress.spec.iter().flat_map(|spec| &spec.criteria);
    let of_contracts = progress.contracts.values().flat_map(|it| &it.criteria);
    for criterion in of_spec.chain(of_contracts) {
        let result = results
            .iter()
            .find(|it| it.criterion == *criterion)
            .unwrap();
        assert!(result.passed() && result.evidence[0].commit == *head);
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_order_of_results_failures_and_duplicates_ends_in_one_final_status(
        mode in prop::sample::select(&MODES[..]), seed: u64, parallel in 1u32..6, rounds in 1u32..9,
    ) {
        let world = World { seed };
        let job = job(mode, parallel, rounds);
        let one = world.play(&job, 1);
        let other = world.play(&job, 2);
        let status = one.ending.as_ref().unwrap().status;
        prop_assert!(status.is_final() && status != Status::Error && one.wanted.is_empty());
        prop_assert_eq!(status, other.ending.as_ref().unwrap().status);
        if status == Status::Passed {
            prop_assert_eq!(&one, &other);
            if mode != Mode::Sprints {
                assert_no_replay_overrules_an_evaluator(&one.progress);
            }
            assert_all_passed_on_the_head(&one.progress);
        }
    }
}
