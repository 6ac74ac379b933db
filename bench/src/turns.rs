//! One conversation of 200 turns, each a command that prints 2 KB, with a model that answers at
//! once.
//!
//! A turn's time runs from the model's reply to the arrival of the next request.

use std::{fs, process::Stdio, time::Instant};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use triyoke_domain::Role;
use triyoke_replay::ModelServer;
use triyoke_runs::Submission;
use triyoke_store::Store;
use triyoke_testbed::git;
use triyoke_tests::{Fleet, KEY, binary};

use crate::{
    driven_model::DrivenModel,
    rig::{self, Rig, in_peers, isolated},
    table::{self, Goal, Targets, median, millis},
    usage,
};

const TURNS: usize = 200;
const FILES: usize = 5000;
/// With the name of each one's shell tool.
const PEERS: [(&str, &str); 3] = [
    ("deepagents", "execute"),
    ("deepagents with SQLite checkpoints", "execute"),
    ("mini-swe-agent", "bash"),
];
const OURS: [&str; 3] = [
    "on one machine",
    "on Redis",
    "on Redis, changing one of 5,000 files",
];

#[derive(Clone, Copy)]
struct Figures {
    early_ms: f64,
    late_ms: f64,
    cpu_seconds: f64,
    peak_mib: f64,
}

pub async fn measure(rig: &Rig, repeats: u8, targets: &mut Targets) {
    let repository = repository();
    let mut rounds = Vec::new();
    // In turn, so that a change in the machine's load falls on all alike.
    for _ in 0..repeats {
        let on_repository = Fleet::on_repository(rig::solo(), repository.path()).await;
        rounds.push([
            one_machine().await,
            on_redis(rig, rig::solo().into(), "").await,
            on_redis(rig, on_repository, " | tee src/7/207.txt").await,
            peer(rig, PEERS[0]).await,
            peer(rig, PEERS[1]).await,
            peer(rig, PEERS[2]).await,
        ]);
    }
    let names = OURS
        .map(|name| format!("Triyoke {name}"))
        .into_iter()
        .chain(PEERS.map(|(name, _)| name.to_owned()));
    let all: Vec<(String, Figures)> = names
        .enumerate()
        .map(|(index, name)| (name, medians(&rounds, index)))
        .collect();
    let row = |(name, it): &(String, Figures)| {
        table::row(
            name,
            [
                (it.early_ms, "ms"),
                (it.late_ms, "ms"),
                (it.cpu_seconds, "s"),
                (it.peak_mib, "MiB"),
            ],
        )
    };
    table::print(
        &[
            "Agent loop",
            "Turns 1-20",
            "Turns 180-200",
            "CPU",
            "Peak memory",
        ],
        all.iter().map(row),
    );

    let best = |figure: fn(&Figures) -> f64| {
        let peers = all[OURS.len()..]
            .iter()
            .map(|(name, figures)| (name.as_str(), figure(figures)));
        peers.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    };
    for (name, (_, ours)) in OURS[..2].iter().zip(&all) {
        let time = format!("Time per turn, turns 180-200, {name}");
        let cpu = format!("CPU for 200 turns, {name}");
        targets.compare(
            &time,
            "ms",
            ours.late_ms,
            best(|it| it.late_ms),
            Goal::AtMost(0.5),
        );
        targets.compare(
            &cpu,
            "s",
            ours.cpu_seconds,
            best(|it| it.cpu_seconds),
            Goal::AtMost(0.25),
        );
    }
}

fn medians(rounds: &[[Figures; 6]], index: usize) -> Figures {
    let of = |figure: fn(&Figures) -> f64| median(rounds.iter().map(|round| figure(&round[index])));
    Figures {
        early_ms: of(|it| it.early_ms),
        late_ms: of(|it| it.late_ms),
        cpu_seconds: of(|it| it.cpu_seconds),
        peak_mib: of(|it| it.peak_mib),
    }
}

/// Leaves the subject waiting for a reply, so that what it has used can still be read.
async fn converse(driven: &mut DrivenModel, pid: u32, tool: &str, more: &str) -> Figures {
    let mut call = driven.next().await;
    let mut times = Vec::new();
    for turn in 0..TURNS {
        let replied = Instant::now();
        call.print(tool, turn, more);
        call = driven.next().await;
        call.assert_printed(turn);
        times.push(millis(call.arrived - replied));
    }
    Figures {
        early_ms: median(times[..20].to_vec()),
        late_ms: median(times[TURNS - 21..].to_vec()),
        cpu_seconds: usage::cpu_seconds(pid),
        peak_mib: usage::peak_mib(pid),
    }
}

async fn with_sandbox(figures: Figures, id: &str) -> Figures {
    Figures {
        cpu_seconds: figures.cpu_seconds + usage::of_container(id).await.0,
        ..figures
    }
}

async fn on_redis(rig: &Rig, job: Submission, more: &str) -> Figures {
    let (mut driven, script) = DrivenModel::new();
    let fleet = rig
        .fleet(&[Role::Generator, Role::Planner], "", script)
        .await;
    fleet.submit(job).await;
    let figures = converse(&mut driven, fleet.workers[0].id(), "bash", more).await;
    let [sandbox] = &fleet.sandboxes()[..] else {
        panic!("the run should have one sandbox")
    };
    with_sandbox(figures, sandbox).await
}

async fn one_machine() -> Figures {
    let (mut driven, script) = DrivenModel::new();
    let home = TempDir::new().unwrap();
    let model = ModelServer::start(script).await.unwrap();
    let mut command = isolated(binary("triyoke"));
    command
        .args([
            "run",
            "Run the commands.",
            "--mode",
            "solo",
            "--max-usd",
            "1000",
        ])
        .env("TRIYOKE_HOME", home.path());
    let child = spawn(command.stderr(Stdio::null()), &model, &home);
    let figures = converse(&mut driven, child.id().unwrap(), "bash", "").await;

    let store = Store::sqlite(home.path().join("triyoke.db")).await.unwrap();
    let label = format!(
        "label=triyoke.installation={}",
        crate::stores::runs(store).installation().await.unwrap()
    );
    with_sandbox(
        figures,
        rig::output(isolated("docker").args(["ps", "-q", "--filter", &label]))
            .await
            .trim(),
    )
    .await
}

async fn peer(rig: &Rig, (name, tool): (&str, &str)) -> Figures {
    let (mut driven, script) = DrivenModel::new();
    let folder = TempDir::new().unwrap();
    let model = ModelServer::start(script).await.unwrap();
    let child = spawn(
        rig.peer("python")
            .arg(in_peers("agents.py"))
            .arg(name)
            .env("HOME", folder.path()),
        &model,
        &folder,
    );
    converse(&mut driven, child.id().unwrap(), tool, "").await
}

fn spawn(command: &mut Command, model: &ModelServer, folder: &TempDir) -> Child {
    command
        .env("ANTHROPIC_BASE_URL", model.url())
        .env("ANTHROPIC_API_BASE", model.url())
        .env("ANTHROPIC_API_KEY", KEY);
    command
        .current_dir(folder)
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

fn repository() -> TempDir {
    let folder = TempDir::new().unwrap();
    for number in 0..FILES {
        let parent = folder.path().join(format!("src/{}", number % 100));
        fs::create_dir_all(&parent).unwrap();
        fs::write(
            parent.join(format!("{number}.txt")),
            format!("Line of file {number}\n").repeat(100),
        )
        .unwrap();
    }
    for arguments in [&["init"][..], &["add", "."], &["commit", "-m", "Add files"]] {
        git(folder.path(), arguments);
    }
    folder
}
