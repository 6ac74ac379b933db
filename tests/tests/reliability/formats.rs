//! What earlier releases stored and sent must keep working, and what later ones did must be left
//! alone.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use triyoke_broker::{Broker, Message, Queue};
use triyoke_domain::{Role, RunId, Status};
use triyoke_runs::{Channel, Filter, NewCaps, Runs, format};
use triyoke_store::{Store, Version, Write};
use triyoke_tests::{fixtures, plain};
use triyoke_transcript::Entry;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_sqlite_file_of_each_format_still_opens() {
    for release in releases() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("triyoke.db");
        fs::copy(release.join("triyoke.db"), &file).unwrap();
        let store = Store::sqlite(file).await.unwrap();
        let runs = Runs::new(
            store,
            Broker::local(),
            Default::default(),
            Default::default(),
            Default::default(),
        );
        assert_reads_as_recorded(&runs, &release).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn todays_workers_go_on_with_the_redis_data_and_messages_of_each_format() {
    for release in releases() {
        let mut fleet = no_workers("").start(plain::team).await;
        let installation = fleet
            .runs
            .store()
            .get("installation")
            .await
            .unwrap()
            .unwrap();
        fixtures::restore(&fleet.redis, &fs::read(release.join("redis.aof")).unwrap()).await;
        // Every run of this test needs an id of its own, since they may share an engine.
        put(&fleet.runs, "installation".into(), installation.value).await;
        assert_reads_as_recorded(&fleet.runs, &release).await;

        let paused = only(&fleet.runs, Status::Paused).await;
        let queued = only(&fleet.runs, Status::Queued).await;
        let events = fleet.listen("run.ended.#").await;
        let broker = fleet.runs.broker().clone();
        for (queue, file) in [
            (Queue::steps(Role::Generator), "step.json"),
            (Queue::Jobs, "job.json"),
        ] {
            broker
                .publish(&queue, Message::json(fs::read(release.join(file)).unwrap()))
                .await
                .unwrap();
        }
        fleet
            .runs
            .resume(&paused, NewCaps::default())
            .await
            .unwrap();
        fleet.add_worker(Role::Generator).await;
        assert_built(&fleet, &paused).await;
        assert_built(&fleet, &queued).await;
        for _ in 0..3 {
            assert_covers(
                &events.next().await,
                &read(&release, "event.json"),
                false,
                "event",
            );
        }
        assert!(broker.dead_letters(1).await.unwrap().is_empty());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_format_is_left_alone_and_the_worker_says_so() {
    let mut fleet = no_workers("").start(plain::team).await;
    let key = format!("run/{}", fleet.submit(planning("a")).await);
    let newer = json!({"v": format::VERSION + 1, "data": {"shape": "unknown"}}).to_string();
    put(&fleet.runs, key.clone(), newer.clone().into()).await;
    let before = fleet.runs.store().get(&key).await.unwrap();
    fleet
        .runs
        .broker()
        .publish(&Queue::steps(Role::Planner), Message::json(newer))
        .await
        .unwrap();
    fleet.add_worker(Role::Planner).await;
    for what in [key.as_str(), "a step's message"] {
        let complaint = format!(
            "{what} has format version {}, which is newer than this program reads",
            format::VERSION + 1
        );
        until_logged(&fleet.workers[0], &complaint).await;
    }
    assert_planned(&fleet, &fleet.submit(planning("b")).await).await;
    assert_eq!(fleet.runs.store().get(&key).await.unwrap(), before);
    assert!(
        fleet
            .runs
            .broker()
            .dead_letters(1)
            .await
            .unwrap()
            .is_empty()
    );
}

fn releases() -> impl Iterator<Item = PathBuf> {
    (1..=format::VERSION).map(fixtures::folder)
}

async fn assert_reads_as_recorded(runs: &Runs, release: &Path) {
    let recorded = with_todays_singular(read(release, "runs.json"));
    let listed = runs.list(&Filter::default(), None, 100).await.unwrap().runs;
    assert_eq!(listed.len(), recorded.as_object().unwrap().len());
    for id in listed.iter().map(|run| &run.id) {
        assert_covers(
            &fixtures::shown(runs, id).await,
            &recorded[id.as_str()],
            true,
            id.as_str(),
        );
        let run = runs.detail(id).await.unwrap();
        for step in &run.steps {
            let entries: Vec<Entry> = runs
                .transcript(&id.step(&step.name), 0, usize::MAX)
                .await
                .unwrap();
            assert_eq!(
                entries
                    .iter()
                    .filter(|entry| matches!(entry, Entry::Replied(_)))
                    .count() as u64,
                step.turns
            );
        }
        for round in &run.artifacts.rounds {
            let replays = round.verdict.all_results().flat_map(|it| &it.replays);
            let pictures = replays.flat_map(|it| &it.steps).flat_map(|it| &it.picture);
            let bundles = round.app.commit.bundles.iter();
            for hash in bundles.chain(&round.verdict.screenshots).chain(pictures) {
                runs.blob(id, hash).await.unwrap();
            }
        }
    }
    let outbox = runs
        .claim_outbox(Channel::Events, &only(runs, Status::Queued).await, true)
        .await
        .unwrap()
        .unwrap();
    assert!(!outbox.unsent().await.unwrap().is_empty());
    outbox.postpone(Default::default(), None).await.unwrap();
}

/// A step's summary is worded when it is read, and format 1 said "1 criteria".
fn with_todays_singular(mut runs: Value) -> Value {
    let runs_mut = runs.as_object_mut().unwrap().values_mut();
    for step in runs_mut.flat_map(|it| it["run"]["steps"].as_array_mut().unwrap()) {
        if let Value::String(summary) = &mut step["summary"] {
            *summary = summary.replace(" 1 criteria", " 1 criterion");
        }
    }
    runs
}

/// Fields may be added, and none may go or change its type. If `exact`, none may change its value.
fn assert_covers(today: &Value, recorded: &Value, exact: bool, path: &str) {
    match recorded {
        Value::Object(fields) => {
            for (name, value) in fields {
                let today = today
                    .get(name)
                    .unwrap_or_else(|| panic!("{path}.{name} is gone"));
                assert_covers(today, value, exact, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) if exact => {
            assert_eq!(today.as_array().map(Vec::len), Some(items.len()), "{path}");
            (0..items.len()).for_each(|at| {
                assert_covers(&today[at], &items[at], exact, &format!("{path}[{at}]"))
            });
        }
        Value::Number(number) if exact => {
            assert!(
                (today.as_f64().unwrap() - number.as_f64().unwrap()).abs() < 1e-9,
                "{path}"
            );
        }
        _ if exact => assert_eq!(today, recorded, "{path}"),
        _ => assert_eq!(
            std::mem::discriminant(today),
            std::mem::discriminant(recorded),
            "{path}"
        ),
    }
}

async fn only(runs: &Runs, status: Status) -> RunId {
    runs.list(
        &Filter {
            status: Some(status),
            ..Filter::default()
        },
        None,
        1,
    )
    .await
    .unwrap()
    .runs
    .remove(0)
    .id
}

async fn put(runs: &Runs, key: String, value: bytes::Bytes) {
    runs.store()
        .commit(
            &[],
            vec![Write::Put {
                key,
                version: Version::new(),
                value,
            }],
        )
        .await
        .unwrap();
}

fn read(release: &Path, file: &str) -> Value {
    serde_json::from_slice(&fs::read(release.join(file)).unwrap()).unwrap()
}
