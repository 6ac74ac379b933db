//! Criteria and checks pass from run to run.

use std::collections::BTreeSet;

use proptest::prelude::*;
use triyoke_domain::{
    Assessment, Check, Heritage, Job, Mode, Outcome, Progress, Status, Task, decide,
};

use crate::{
    played::{self, app, built, checks, end, green_if},
    seeded,
};

/// Plays a change whose commit breaks the criteria with the ids in `broken`.
fn change(job: &Job, heritage: &Heritage, broken: &[String]) -> (Status, Progress) {
    let mut finished = Vec::new();
    loop {
        let decision = decide(job, &finished);
        let Some((name, task)) = decision.wanted.first() else {
            return (decision.ending.unwrap().status, decision.progress);
        };
        let outcome = match task {
            Task::Import => Outcome::Imported {
                app: app("base"),
                guidance: None,
                heritage: Some(Box::new(heritage.clone())),
            },
            Task::Build(_) => Outcome::Built(built(name)),
            Task::Evaluate(evaluation) => Outcome::Assessed(checks(evaluation, "Go")),
            Task::Replay { app, checks, .. } => {
                let replay =
                    |it: &Check| green_if(!broken.contains(&it.criterion), &app.commit.id, it);
                Outcome::Assessed(Assessment {
                    replays: checks.iter().map(replay).collect(),
                    ..Assessment::default()
                })
            }
            _ => Outcome::Assessed(Assessment::default()),
        };
        finished.push(end(name, outcome));
    }
}

fn job(number: usize, retire: Vec<String>) -> Job {
    let spec = format!("- Feature {number} works\n- Feature {number} lasts");
    Job {
        continues: "earlier".parse().ok(),
        retire,
        ..played::job(Mode::Continuous, &spec, 1)
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_criterion_binds_every_change_until_it_is_retired_by_name(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>(), any::<bool>()), 1..8),
    ) {
        let mut heritage = Heritage::default();
        let mut in_force = Vec::new();
        let mut ever = BTreeSet::new();
        for (number, (which, breaks, retires)) in changes.into_iter().enumerate() {
            let chosen = Vec::from_iter((!in_force.is_empty()).then(|| which.get::<String>(&in_force).clone()));
            let only_if = |flag: bool| if flag { chosen.clone() } else { Vec::new() };
            let job = job(number, only_if(retires));
            let (status, progress) = change(&job, &heritage, &only_if(breaks));

            prop_assert_eq!(status == Status::Failed, breaks && !retires && !chosen.is_empty());
            in_force.retain(|id| !job.retire.contains(id));
            for new in progress.own_criteria() {
                prop_assert!(ever.insert(new.id.clone()), "{} is used twice", new.id);
                in_force.push(new.id.clone());
            }
            let results = &progress.verdict().unwrap().results;
            let judged: BTreeSet<_> = results.iter().map(|it| &it.criterion.id).collect();
            prop_assert_eq!(judged, BTreeSet::from_iter(&in_force));
            heritage = heritage.after(&job, &progress, status == Status::Passed);
            prop_assert_eq!(&heritage.open, &only_if(status == Status::Failed));
        }
    }
}

#[test]
fn the_apps_story_does_not_grow_with_its_age() {
    let mut heritage = Heritage::default();
    let mut sizes = Vec::new();
    for number in 10..40 {
        let job = job(number, Vec::new());
        let (_, progress) = change(&job, &heritage, &[]);
        heritage = heritage.after(&job, &progress, true);
        sizes.push(heritage.account().unwrap().len());
    }
    assert_eq!((heritage.criteria.len(), sizes[29]), (60, sizes[10]));
}
