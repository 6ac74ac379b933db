//! Runs of three steps that do nothing, through RabbitMQ and Redis. The runtime is the real one.

use std::{
    env,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;
use triyoke_agent::{StepContext, Worker};
use triyoke_domain::{App, Assessment, Built, Commit, Job, Launch, Outcome, Role, Spec};
use triyoke_replay::Answer;
use triyoke_runtime::{Node, Queues, Scope, Settings};
use triyoke_testbed::{PATIENCE, RedisServer};
use triyoke_tests::Fleet;

use crate::{
    rig::{self, Rig, in_peers, isolated},
    table::{self, Goal, Targets},
};

const RUNS: usize = 1000;
const WARM_UP: usize = 30;
const SUBMITTERS: usize = 64;
/// Triyoke's slots, and Celery's pool and concurrency, for each of the three workers.
const SETTINGS: [(&str, [&str; 2]); 3] = [
    ("5", ["solo", "1"]),
    ("32", ["prefork", "2"]),
    ("128", ["prefork", "4"]),
];

struct Empty(Role);

pub async fn measure(rig: &Rig, targets: &mut Targets) {
    let mut rows = Vec::new();
    let mut ours = 0.0;
    let mut theirs = 0.0;
    for (slots, pool) in SETTINGS {
        let runs = triyoke(rig, slots).await;
        let chains = celery(rig, pool).await;
        rows.push(table::row(&format!("Triyoke, {slots} slots"), [(runs, "")]));
        rows.push(table::row(
            &format!("Celery, {}", pool.join(" ")),
            [(chains, "")],
        ));
        ours = runs.max(ours);
        theirs = chains.max(theirs);
    }
    table::print(&["Each of three workers", "Runs a second"], rows);
    targets.compare(
        "Empty three-step runs a second",
        "",
        ours,
        ("Celery", theirs),
        Goal::AtLeast(2.0),
    );
}

pub fn role(name: &str) -> Result<Role, String> {
    Role::ALL
        .into_iter()
        .find(|role| role.as_str() == name)
        .ok_or_else(|| format!("{name} is not a role"))
}

/// On one thread, like the real workers.
#[tokio::main(flavor = "current_thread")]
pub async fn work(role: Role) {
    let node = Node::connect(Settings::load(None).unwrap(), Queues::Broker)
        .await
        .unwrap();
    node.serve(
        vec![Arc::new(Empty(role))],
        Scope::All,
        CancellationToken::new(),
    )
    .await;
}

async fn triyoke(rig: &Rig, slots: &str) -> f64 {
    let fleet = rig
        .fleet(&[], &format!("worker.slots = {slots}"), |_| Answer::empty())
        .await;
    let spawn = |role: Role| {
        let mut command = isolated(env::current_exe().unwrap());
        command
            .args(["--empty-worker", role.as_str()])
            .envs(&fleet.variables)
            .spawn()
            .unwrap()
    };
    let _workers = Role::ALL.map(spawn);
    seconds_for(&fleet, WARM_UP).await;
    RUNS as f64 / seconds_for(&fleet, RUNS).await
}

async fn seconds_for(fleet: &Fleet, count: usize) -> f64 {
    let began = Instant::now();
    let submit = |_| {
        fleet.submit(Job {
            max_rounds: Some(1),
            ..Job::new("Nothing")
        })
    };
    let ids: Vec<_> = stream::iter(0..count)
        .map(submit)
        .buffer_unordered(SUBMITTERS)
        .collect()
        .await;
    // Steps only move on to later roles, so none is missed.
    for role in Role::ALL {
        while fleet.runs.demand(role).await.unwrap() > 0 {
            assert!(began.elapsed() < PATIENCE, "the runs did not end");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    let seconds = began.elapsed().as_secs_f64();
    for id in &ids {
        let run = fleet.runs.detail(id).await.unwrap();
        assert!(
            run.run.status.is_final() && run.steps.len() == 3,
            "{run:#?}"
        );
    }
    seconds
}

async fn celery(rig: &Rig, pool: [&str; 2]) -> f64 {
    let (redis, amqp_url) = tokio::join!(RedisServer::start(), rig.rabbit.vhost());
    let mut command = rig.peer("python");
    command
        .arg(in_peers("chains.py"))
        .arg(RUNS.to_string())
        .args(pool);
    rig::output(
        command
            .env("AMQP_URL", amqp_url)
            .env("REDIS_URL", redis.url()),
    )
    .await
    .trim()
    .parse()
    .unwrap()
}

#[async_trait]
impl Worker for Empty {
    fn role(&self) -> Role {
        self.0
    }

    async fn work(&self, _: &Arc<StepContext>) -> triyoke_agent::Result<Outcome> {
        Ok(match self.0 {
            Role::Planner => {
                Outcome::Planned(Spec::from_markdown("# Nothing\n\n- It exists\n", false).unwrap())
            }
            Role::Generator => {
                let app = App {
                    commit: Commit {
                        id: "0".repeat(40),
                        bundles: Vec::new(),
                    },
                    launch: Launch::default(),
                };
                let summary = String::new();
                Outcome::Built(Built {
                    app,
                    summary,
                    tree: None,
                    stalled: None,
                    direction: None,
                    feature_passes: false,
                })
            }
            // An assessment that says nothing would be asked for again, in a fourth step.
            Role::Evaluator => Outcome::Assessed(Assessment {
                blocker: Some("Empty.".to_owned()),
                ..Assessment::default()
            }),
        })
    }
}
