//! A two-round change to an app that is slow to set up, with set-ups kept and without.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use axum::Router;
use serde_json::json;
use triyoke_domain::{Job, Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{HttpServer, Worktree};
use triyoke_tests::{Fleet, plain, roles};

use crate::{
    rig::Rig,
    table::{Goal, Targets},
};

const WAGTAIL: &str = include_str!("../../scripts/wagtail/requirements.txt");

#[derive(clap::Args)]
pub struct Registry {
    /// The hosts of your Python registry, which `setup` needs
    #[arg(long, value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Certificates to trust for that registry
    #[arg(long)]
    ca_bundle: Option<PathBuf>,
    /// What `setup` installs
    #[arg(long, default_value = WAGTAIL.trim())]
    requirement: String,
}

struct Cost {
    seconds: f64,
    installs: f64,
}

pub async fn measure(rig: &Rig, registry: &Registry, targets: &mut Targets) {
    if registry.allow_host.is_empty() {
        return println!("Not measured: name your Python registry with --allow-host.\n");
    }
    let app = Worktree::init();
    app.commit(&[
        ("setup.sh", include_str!("setup.sh")),
        ("requirements.txt", &registry.requirement),
        (".gitignore", "mysite/\n"),
    ]);
    let [change, again] = costs(rig, registry, &app, "4 GiB").await;
    let [change_unkept, again_unkept] = costs(rig, registry, &app, "0 B").await;
    targets.limit("Installs in a two-round change", "", change.installs, 1.0);
    for (measure, kept, unkept) in [
        ("A two-round change", change, change_unkept),
        ("Evaluating its base again", again, again_unkept),
    ] {
        let name = format!("nothing kept: {} installs", unkept.installs);
        let unkept = (name.as_str(), unkept.seconds);
        targets.compare(measure, "s", kept.seconds, unkept, Goal::AtMost(0.25));
    }
}

/// Of a change, and then of an evaluation of the commit that it started from.
async fn costs(rig: &Rig, registry: &Registry, app: &Worktree, cache: &str) -> [Cost; 2] {
    let installs = Arc::new(AtomicU32::new(0));
    let counted = installs.clone();
    let count = async move || _ = counted.fetch_add(1, Relaxed);
    let counter = HttpServer::start(Router::new().fallback(count)).await;
    let hosts = Vec::from_iter(registry.allow_host.iter().chain([&counter.host]));
    let mut settings = format!(
        "agent.setup_cache = '{cache}'\negress.allow_hosts = {hosts:?}\nsandbox.env.COUNTER = '{}'\n",
        counter.url("/")
    );
    if let Some(path) = &registry.ca_bundle {
        settings += &format!("sandbox.ca_bundle = {path:?}\n");
    }
    let fleet = rig.fleet(&Role::ALL, &settings, two_rounds).await;
    let cost = async |job: Job, ending: Status| {
        let submission = Fleet::on_repository(job, app.path()).await;
        let began = Instant::now();
        let id = fleet.submit(submission).await;
        // A set-up may be silent for longer than `Fleet::run` waits.
        let events = fleet
            .runs
            .follow(id.clone(), 0, |run| !run.status.is_active());
        futures::StreamExt::count(events).await;
        let seconds = began.elapsed().as_secs_f64();
        let run = fleet.runs.detail(&id).await.unwrap();
        let started = run
            .artifacts
            .verdict()
            .is_some_and(|it| it.blocker.is_none());
        assert!(run.run.status == ending && started, "{:?}", run.run);
        let installs = installs.swap(0, Relaxed).into();
        Cost { seconds, installs }
    };
    let evaluation = Job {
        mode: Mode::Evaluate,
        spec: Some("- Clicking a shows that it works".into()),
        ..Job::default()
    };
    [
        cost(plain::job(Mode::Continuous, &["a"]), Status::Passed).await,
        cost(evaluation, Status::Failed).await,
    ]
}

/// Gets the feature right in the second round.
fn two_rounds(request: &Request) -> Answer {
    match (request.step().strip_prefix("build-"), request.turn()) {
        (Some(round), 0) => roles::bash(&format!("mkdir -p features; seq 0 {round} >features/a")),
        (Some(_), _) => roles::submit(json!({"summary": "Write the feature"})),
        (None, _) => plain::team(request),
    }
}
