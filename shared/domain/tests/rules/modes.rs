//! Plays whole runs of every mode, with results that depend only on a seed and the step's name.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use proptest::prelude::*;
use triyoke_domain::{
    App, Assessment, Built, Check, Colour, Commit, Contract, Criterion, Decision, Direction,
    Evaluation, Fetched, Finished, Incoming, Job, Launch, Mode, Outcome, Progress, Spec, Sprint,
    Status, Task, Withdrawal, decide, proof::MAX_DEFECTS,
};

use crate::played::{built, end, failing, green_if, replay, scores, steps};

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
            Task::Upgrade { .. } => Outcome::Assessed(Assessment::default()),
            Task::Import => Outcome::Imported {
                app,
                guidance: None,
                heritage: None,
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
            Task::Fetch { .. } => {
                let main = Incoming {
                    name: "main".into(),
                    commit: app.commit,
                    replaces: false,
                };
                Outcome::Fetched(Fetched {
                    incoming: Vec::from_iter(self.rarely(2, name).then_some(main)),
                    ..Fetched::default()
                })
            }
            Task::CatchUp { may_resolve, .. } => match self.rarely(3, name) {
                true if !may_resolve => Outcome::Stalled("a conflict".into()),
                had_conflict => Outcome::Merged {
                    built: built(name),
                    had_conflict,
                },
            },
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
            Task::Replay { app, checks, .. } => Outcome::Assessed(self.replay(name, app, checks)),
            Task::Evaluate(task) => Outcome::Assessed(self.evaluate(name, task)),
        }
    }

    fn replay(&self, name: &str, app: &App, checks: &[Check]) -> Assessment {
        let run = |check: &Check| {
            let about = (name, check.digest());
            let colour = match self.number(&about) % 40 {
                0 => Colour::Red,
                1 => Colour::Flaky,
                2 => Colour::Refused,
                _ if check.failure.is_some() && name.ends_with("new") => Colour::Red,
                _ => Colour::Green,
            };
            let commit = if self.rarely(80, ("astray", &about)) {
                "other"
            } else {
                &app.commit.id
            };
            (!self.rarely(80, ("lost", &about))).then(|| replay(commit, check, colour))
        };
        Assessment {
            blocker: self.rarely(30, ("start", name)).then(String::new),
            replays: checks.iter().filter_map(run).collect(),
            ..Assessment::default()
        }
    }

    /// The evaluator also says, wrongly, that all of its checks were replayed green.
    fn evaluate(&self, name: &str, task: &Evaluation) -> Assessment {
        let defect = Check::of_defect(format!("Defect of {name}"), String::new(), steps("Undo"));
        let mut assessment = Assessment {
            blocker: self.rarely(30, ("start", name)).then(String::new),
            scores: scores(&task.rubric, 6.5 + (self.number(name) % 7) as f64 / 2.0),
            defects: Vec::from_iter(self.rarely(4, ("defect", name)).then_some(defect)),
            ..Assessment::default()
        };
        for criterion in &task.criteria {
            let id = &criterion.id;
            if !self.rarely(15, ("lapse", name, id)) {
                assessment
                    .checks
                    .push(Check::new(criterion, steps(&format!("{name} {id}"))));
            }
            match self.number((name, id)) % 40 {
                0 => assessment = failing(assessment, criterion, None),
                1 => assessment = failing(assessment, criterion, Some(name)),
                2..20 => assessment.withdrawals.push(Withdrawal {
                    criterion: id.clone(),
                    reason: String::new(),
                }),
                _ => {}
            }
        }
        let own = assessment
            .checks
            .iter()
            .map(|check| green_if(true, &task.app.commit.id, check));
        Assessment {
            replays: own.collect(),
            ..assessment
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
    fn play(&self, job: &Job, order: u64) -> (Decision, Vec<Finished>) {
        let mut finished = Vec::new();
        for tick in 0..1000 {
            let decision = decide(job, &finished);
            if decision.ending.is_some() {
                return (decision, finished);
            }
            assert!(!decision.wanted.is_empty(), "the run waits for nothing");
            for (name, task) in &decision.wanted {
                let is_of_a_part =
                    name.starts_with("replay-s") || name.starts_with("replay-merge-");
                assert!(
                    !matches!(task, Task::Replay { partial: false, .. } if is_of_a_part),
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
        tests: vec!["make test".into()],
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
                    .0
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
fn in_every_mode_a_run_that_delivers_passes_only_on_the_merged_commit_and_within_its_rounds() {
    for mode in MODES.into_iter().filter(|mode| mode.builds()) {
        let job = Job {
            repo: Some("r".into()),
            deliver: Some(Default::default()),
            ..job(mode, 3, if mode == Mode::Design { 12 } else { 4 })
        };
        let mut merged_runs = 0;
        for seed in 0..40 {
            let (
                Decision {
                    ending, progress, ..
                },
                finished,
            ) = World { seed }.play(&job, 0);
            if !ending.unwrap().status.makes_version() {
                continue;
            }
            let named = |start: &'static str| {
                finished
                    .iter()
                    .filter(move |it| it.name.starts_with(start) && it.outcome != Outcome::Stopped)
            };
            assert_ne!(named("fetch-").count(), 0);
            let Some(merge) = named("merge-in-").next_back() else {
                continue;
            };
            merged_runs += 1;
            let head = &progress.head.as_ref().unwrap().commit.id;
            assert!(
                *head == merge.name || head.starts_with("build-merged-"),
                "{mode} {seed}"
            );
            assert!(mode == Mode::Solo || progress.verdict().unwrap().passed);
            let conflicts = named("merge-in-").filter(|it| {
                matches!(
                    it.outcome,
                    Outcome::Merged {
                        had_conflict: true,
                        ..
                    }
                )
            });
            let more_rounds = conflicts.count() + named("build-merged-").count();
            assert!(more_rounds < job.round_limit() as usize, "{mode} {seed}");
        }
        assert_ne!(merged_runs, 0, "{mode}");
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

/// Each criterion of the spec and of the contracts, and each defect that counts, has a check of its
/// own. A step with no model has found that, and all its other checks, green on the delivered commit.
fn assert_all_replayed_green(job: &Job, progress: &Progress, finished: &[Finished]) {
    let head = &progress.head.as_ref().unwrap().commit.id;
    let replays = finished.iter().flat_map(|step| match &step.outcome {
        Outcome::Assessed(assessment) if step.name.starts_with("replay-") => {
            &assessment.replays[..]
        }
        _ => &[],
    });
    let green = replays.filter(|it| it.is_green() && it.commit == *head);
    let green: Vec<&String> = green.map(|it| &it.check).collect();
    let of_spec = progress.spec.iter().flat_map(|spec| &spec.criteria);
    let of_contracts = progress.contracts.values().flat_map(|it| &it.criteria);
    let defects = progress
        .verdict()
        .unwrap()
        .defects
        .iter()
        .filter(|_| job.counts_defects());
    for criterion in of_spec
        .chain(of_contracts)
        .chain(defects.map(|it| &it.criterion))
    {
        let checks = progress
            .checks
            .iter()
            .filter(|it| it.criterion == criterion.id);
        assert!(
            checks.clone().any(|it| it.failure.is_none()),
            "{criterion:?}"
        );
        assert!(
            checks.clone().all(|it| green.contains(&&it.digest())),
            "{criterion:?}"
        );
    }
}

fn assert_defects_are_few_and_distinct(progress: &Progress) {
    let defects = progress
        .rounds
        .iter()
        .flat_map(|round| &round.verdict.defects);
    let defects: BTreeSet<_> = defects
        .map(|it| (&it.criterion.id, &it.criterion.text))
        .collect();
    let ids: BTreeSet<_> = defects.iter().map(|(id, _)| id).collect();
    assert!(
        defects.len() <= MAX_DEFECTS && ids.len() == defects.len(),
        "{defects:?}"
    );
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_order_of_results_ends_in_one_status_and_a_pass_has_a_green_replay_of_everything(
        mode in prop::sample::select(&MODES[..]), seed: u64, parallel in 1u32..6, rounds in 1u32..9,
    ) {
        let world = World { seed };
        let job = job(mode, parallel, rounds);
        let (one, finished) = world.play(&job, 1);
        let (other, _) = world.play(&job, 2);
        let status = one.ending.as_ref().unwrap().status;
        prop_assert!(status.is_final() && status != Status::Error && one.wanted.is_empty());
        prop_assert_eq!(status, other.ending.as_ref().unwrap().status);
        assert_defects_are_few_and_distinct(&one.progress);
        if status == Status::Passed {
            prop_assert_eq!(&one, &other);
            assert_all_replayed_green(&job, &one.progress, &finished);
        }
    }
}
