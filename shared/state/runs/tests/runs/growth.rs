//! What is stored and read grows with what a run adds, and not with all that came before it.

use triyoke_broker::Broker;
use triyoke_domain::{
    App, Assessment, Built, Commit, Job, Launch, Outcome, Policy, RunId, Status, Task,
};
use triyoke_runs::{Batch, Lease, Runs, Submission};
use triyoke_testbed::RedisServer;

use crate::{noise, solo, space::keys_besides_totals, start};

const HISTORY: usize = 4 << 20;
const CHANGE: usize = 1000;

async fn next_step(runs: &Runs, id: &RunId) -> Option<Lease> {
    let run = runs.run(id).await.unwrap();
    let step = id.step(run.live_steps.first()?);
    runs.claim(&step, "worker").await.unwrap()
}

fn built(commit: Commit) -> Outcome {
    let launch = Launch::default();
    Outcome::Built(Built {
        app: App { commit, launch },
        summary: String::new(),
        tree: None,
        stalled: None,
        direction: None,
        feature_passes: false,
    })
}

/// Plays a `solo` run that adds one bundle. Its checkpoint holds the whole history, as `.git` does.
async fn change(runs: &Runs, submission: Submission, number: u64) -> RunId {
    let id = runs.submit(submission).await.unwrap().id;
    while let Some(lease) = next_step(runs, &id).await {
        let mut app = lease.job_record.seed.clone().unwrap().app;
        let outcome = match lease.task() {
            Task::Import => Outcome::Imported {
                app,
                guidance: None,
                heritage: None,
            },
            _ => {
                let mut batch = Batch::default();
                let file = batch.file(noise(0, HISTORY));
                app.commit.id = number.to_string();
                app.commit.bundles.push(batch.blob(noise(number, CHANGE)));
                lease.store(batch).await.unwrap();
                assert_eq!(runs.blob(&id, &file).await.unwrap().len(), HISTORY);
                built(app.commit)
            }
        };
        lease.finish(outcome).await.unwrap();
    }
    assert_eq!(runs.run(&id).await.unwrap().status, Status::Unverified);
    id
}

async fn bytes_of_blobs(redis: &RedisServer) -> usize {
    let mut sum = 0;
    for key in redis.command::<Vec<String>>(&["KEYS", "*:blob:*"]).await {
        for part in redis.command::<Vec<String>>(&["HKEYS", &key]).await {
            sum += redis.command::<usize>(&["HSTRLEN", &key, &part]).await;
        }
    }
    sum
}

#[tokio::test]
async fn a_history_is_stored_once_and_lasts_until_its_last_run_is_deleted() {
    let (redis, runs) = start(Policy::default()).await;
    let repo = Some("/app".to_owned());
    let first = Submission {
        local_repo: Some(("0".into(), noise(99, HISTORY).into())),
        ..Job { repo, ..solo() }.into()
    };
    let mut ids = vec![change(&runs, first, 1).await];
    for number in 2..=4 {
        let continues = ids.last().cloned();
        ids.push(
            change(
                &runs,
                Job {
                    continues,
                    ..solo()
                }
                .into(),
                number,
            )
            .await,
        );
    }
    let stored = bytes_of_blobs(&redis).await;
    assert!(
        (HISTORY..HISTORY + 9 * CHANGE).contains(&stored),
        "{stored}"
    );

    let last = ids.pop().unwrap();
    for id in &ids {
        runs.delete(id).await.unwrap();
    }
    let head = runs.progress(&last).await.unwrap().head.unwrap();
    let bundles = runs.bundles(&last, &[&head.commit]).await.unwrap();
    let changes = (1..=4).map(|number| noise(number, CHANGE));
    assert!(bundles == Vec::from_iter([noise(99, HISTORY)].into_iter().chain(changes)));

    runs.delete(&last).await.unwrap();
    assert_eq!(keys_besides_totals(&redis).await, [""; 0]);
}

/// The bytes that Redis takes in and gives out for a run whose rounds all fail with a long log.
async fn traffic(rounds: u32) -> u64 {
    let (redis, runs) = start(Policy::default()).await;
    let job = Job {
        spec: Some("- It works".into()),
        max_rounds: Some(rounds),
        ..Job::default()
    };
    let id = runs.submit(job.into()).await.unwrap().id;
    while let Some(lease) = next_step(&runs, &id).await {
        let outcome = match lease.task() {
            Task::Build(_) => built(Commit {
                id: lease.id.name.clone(),
                bundles: Vec::new(),
            }),
            _ => Outcome::Assessed(Assessment {
                blocker: Some(format!("{}\n{}", lease.id.name, "log ".repeat(12_000))),
                ..Assessment::default()
            }),
        };
        lease.finish(outcome).await.unwrap();
    }
    let stats: String = redis.command(&["INFO", "stats"]).await;

    let store = runs.store().clone();
    let stranger = Runs::new(
        store,
        Broker::local(),
        Policy::default(),
        runs.timing(),
        Default::default(),
    );
    let seen = stranger.detail(&id).await.unwrap();
    assert_eq!(seen.artifacts.rounds.len(), rounds as usize);
    assert!(seen.artifacts == runs.progress(&id).await.unwrap());
    runs.delete(&id).await.unwrap();
    assert_eq!(keys_besides_totals(&redis).await, [""; 0]);
    assert_eq!(stranger.results(&id).await.unwrap(), []);

    let counts = stats.lines().filter_map(|line| line.split_once(':'));
    let names = ["total_net_input_bytes", "total_net_output_bytes"];
    let counts = counts.filter(|(name, _)| names.contains(name));
    counts.map(|(_, bytes)| bytes.parse::<u64>().unwrap()).sum()
}

#[tokio::test]
async fn four_times_the_rounds_move_about_four_times_the_bytes() {
    let (few, many) = (traffic(5).await, traffic(20).await);
    assert!(many < few * 5, "{few} and {many}");
}
