//! Records what this release stores and sends, for later releases to read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use triyoke_broker::Queue;
use triyoke_domain::{Job, Mode, Role, RunId, Status};
use triyoke_replay::{Answer, Request};
use triyoke_runs::{Filter, Runs};
use triyoke_store::{Blob, Range, Score, Store, Write};
use triyoke_testbed::{RedisServer, eventually};

use crate::{Fleet, plain, roles};

/// Where the fixtures of one format are kept.
pub fn folder(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/v{version}"))
}

/// Has the workers do runs that end, pause in mid-build and wait, and writes down all that they
/// left.
pub async fn record(folder: &Path) {
    let mut fleet = Fleet::start(script).await;
    let save = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    let save_json = |name, value: Value| save(name, format!("{value}\n").as_bytes());
    fs::create_dir_all(folder).unwrap();

    let events = fleet.listen("run.ended.#").await;
    let solo = plain::job(Mode::Solo, &["a"]);
    fleet.run(solo.clone()).await;
    save_json("event.json", events.next().await);
    for job in [
        roles::job(Mode::Continuous, &["browser"]),
        plain::job(Mode::Sprints, &["a"]),
    ] {
        assert_eq!(fleet.run(job).await.run.status, Status::Passed);
    }
    assert_eq!(
        fleet
            .run(Job {
                prompt: format!("{}\nBlocked", solo.prompt),
                ..solo.clone()
            })
            .await
            .run
            .status,
        Status::Paused
    );
    for mut worker in fleet.workers.drain(..) {
        worker.signal(nix::sys::signal::Signal::SIGTERM);
        worker.exited().await;
    }

    let queue = Queue::steps(Role::Generator).to_string();
    fleet
        .channel()
        .await
        .queue_purge(queue.into(), Default::default())
        .await
        .unwrap();
    fleet.submit(solo.clone()).await;
    save(
        "step.json",
        &fleet
            .runs
            .broker()
            .consume(&Queue::steps(Role::Generator))
            .next()
            .await
            .message
            .body,
    );
    save_json("job.json", json!(solo));
    let mut runs = Map::new();
    for run in fleet
        .runs
        .list(&Filter::default(), None, 100)
        .await
        .unwrap()
        .runs
    {
        runs.insert(run.id.to_string(), shown(&fleet.runs, &run.id).await);
    }
    save_json("runs.json", runs.into());
    save("redis.aof", &dump(&fleet.redis).await);
    copy_to_sqlite(&fleet, &folder.join("triyoke.db")).await;
}

/// A run as users see it, less what depends on the clock.
pub async fn shown(runs: &Runs, id: &RunId) -> Value {
    let mut run = json!(runs.detail(id).await.unwrap());
    run["steps"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|step| step["seconds"] = Value::Null);
    json!({"run": run, "events": runs.events(id, 0, usize::MAX).await.unwrap()})
}

/// All that a Redis holds, as the commands that would store it again.
pub async fn dump(redis: &RedisServer) -> Vec<u8> {
    redis
        .command::<()>(&["CONFIG", "SET", "aof-use-rdb-preamble", "no"])
        .await;
    redis.command::<()>(&["BGREWRITEAOF"]).await;
    let is_done = async || {
        redis
            .command::<String>(&["INFO"])
            .await
            .contains("aof_rewrite_in_progress:0")
            .then_some(())
    };
    eventually("the dump", is_done).await;
    let [_, home]: [String; 2] = redis.command(&["CONFIG", "GET", "dir"]).await;
    let mut files = fs::read_dir(Path::new(&home).join("appendonlydir"))
        .unwrap()
        .map(|file| file.unwrap().path());
    fs::read(
        files
            .find(|path| path.to_string_lossy().ends_with(".base.aof"))
            .unwrap(),
    )
    .unwrap()
}

pub async fn restore(redis: &RedisServer, dump: &[u8]) {
    let mut connection = TcpStream::connect(("127.0.0.1", redis.port()))
        .await
        .unwrap();
    let mut answers = String::new();
    connection
        .write_all(&[dump, b"QUIT\r\n"].concat())
        .await
        .unwrap();
    connection.read_to_string(&mut answers).await.unwrap();
    assert_eq!(answers.lines().find(|answer| answer.starts_with('-')), None);
}

fn script(request: &Request) -> Answer {
    if request.opening().contains("\nBlocked") && request.turn() == 2 {
        return Answer::error(401, "authentication_error", "revoked");
    }
    if roles::requested(request) == ["browser"] {
        mended_in_a_second_round(request)
    } else {
        plain::team(request)
    }
}

/// The first round has a failed criterion and a defect.
fn mended_in_a_second_round(request: &Request) -> Answer {
    match (request.step().as_str(), request.turn()) {
        ("build-1", _) => roles::build(
            request,
            &[
                ("features/browser", "nothing"),
                ("features/extra", "nothing"),
            ],
        ),
        ("build-2", _) => roles::build(request, &[("features/extra", "extra works")]),
        ("evaluate-1", 0) => {
            let defect = json!({
                "title": "Clicking extra shows that it works",
                "note": "The extra button is dead.",
                "steps": roles::feature_steps("extra"),
            });
            Answer::call("defect", defect)
        }
        _ => roles::team(request),
    }
}

/// Workers keep the same things in either store, so the file is written through the store's own
/// interface.
async fn copy_to_sqlite(fleet: &Fleet, file: &Path) {
    let from = fleet.runs.store();
    let mut writes = Vec::new();
    for key in fleet.redis.command::<Vec<String>>(&["KEYS", "*"]).await {
        let (kind, name) = key.trim_start_matches("triyoke:").split_once(':').unwrap();
        writes.extend(copy(from, kind, name).await);
    }
    let scratch = fleet.folder().join("triyoke.db");
    Store::sqlite(&scratch)
        .await
        .unwrap()
        .commit(&[], writes)
        .await
        .unwrap();
    let log = scratch.with_extension("db-wal");
    eventually("the file to be closed", async || {
        (!log.exists()).then_some(())
    })
    .await;
    fs::copy(scratch, file).unwrap();
}

async fn copy(from: &Store, kind: &str, name: &str) -> Vec<Write> {
    match kind {
        "record" => {
            let record = from.get(name).await.unwrap().unwrap();
            vec![Write::Put {
                key: name.into(),
                version: record.version,
                value: record.value,
            }]
        }
        "log" => {
            let entries = from.read_log(name, 0, usize::MAX).await.unwrap();
            entries
                .into_iter()
                .map(|value| Write::Append {
                    log: name.into(),
                    value,
                })
                .collect()
        }
        "index" => {
            let members = from
                .range(name, Range::default())
                .await
                .unwrap()
                .into_iter();
            members
                .map(|(member, score)| Write::Index {
                    index: name.into(),
                    member,
                    score: Score::At(score),
                })
                .collect()
        }
        "counter" => vec![Write::Add {
            counter: name.into(),
            amount: from.counter(name).await.unwrap(),
        }],
        "blob" => {
            let (hash, scope) = name.split_once(':').unwrap();
            vec![Write::PutBlob {
                scope: scope.into(),
                blob: Blob::new(from.blob(scope, hash).await.unwrap().unwrap()),
            }]
        }
        _ => Vec::new(),
    }
}
