//! What long conversations, and many at once, take from the store and from a worker.

use std::time::{Duration, Instant};

use triyoke_domain::Role;
use triyoke_replay::Answer;

use crate::{
    driven_model::DrivenModel,
    rig::{self, Rig},
    table::{self, Goal, Targets, median},
    usage,
};

const AT_ONCE: usize = 100;
const TURNS: usize = 200;
const LONG_TURNS: usize = 2000;
const IDLE: Duration = Duration::from_secs(10);

/// Writes are counted by Redis itself, as changed keys and as bytes of its append-only file.
pub async fn growth(rig: &Rig, targets: &mut Targets) {
    let (mut driven, script) = DrivenModel::new();
    let fleet = rig.fleet(&[Role::Generator], "", script).await;
    fleet.submit(rig::solo()).await;
    let mut totals = Vec::new();
    while totals.len() <= LONG_TURNS {
        let call = driven.next().await;
        if call.news.contains("Reply with a summary") {
            call.answer(Answer::text("I ran some of the commands."));
            continue;
        }
        if call.turn > 0 {
            call.assert_printed(totals.len() - 1);
        }
        totals.push(
            usage::of_redis(
                &fleet.redis,
                ["rdb_changes_since_last_save", "aof_current_size"],
            )
            .await,
        );
        call.print("bash", totals.len() - 1, "");
    }
    let at = |turn: usize, figure| {
        median(
            totals[turn - 10..=turn]
                .windows(2)
                .map(|it: &[[f64; 2]]| it[1][figure] - it[0][figure]),
        )
    };
    let row = |turn| table::row(&format!("{turn}"), [(at(turn, 0), ""), (at(turn, 1), "B")]);
    table::print(&["Turn", "Writes", "Written"], [20, LONG_TURNS].map(row));
    targets.compare(
        "Store writes at turn 2,000",
        "",
        at(LONG_TURNS, 0),
        ("turn 20", at(20, 0)),
        Goal::AtMost(1.0),
    );
}

pub async fn memory(rig: &Rig, targets: &mut Targets) {
    let (mut driven, script) = DrivenModel::new();
    let fleet = rig
        .fleet(&Role::ALL, &format!("worker.slots = {AT_ONCE}"), script)
        .await;
    let pids: Vec<u32> = fleet.workers.iter().map(|worker| worker.id()).collect();
    let generator = pids[1];
    let cpu = || pids.iter().copied().map(usage::cpu_seconds).sum::<f64>();
    let before = cpu();
    tokio::time::sleep(IDLE).await;
    let idle_cpu = (cpu() - before) / IDLE.as_secs_f64() / pids.len() as f64 * 100.0;
    let [idle, start_up] = [usage::resident_mib, usage::peak_mib]
        .map(|of| pids.iter().copied().map(of).fold(0.0, f64::max));

    let began = Instant::now();
    let mut first_calls = Vec::new();
    for _ in 0..AT_ONCE {
        fleet.submit(rig::solo()).await;
    }
    while first_calls.len() < AT_ONCE {
        first_calls.push(driven.next().await);
    }
    let starts = AT_ONCE as f64 / began.elapsed().as_secs_f64();
    let at_start = usage::stored_bytes(&fleet.redis).await;
    let redis_cpu = async || {
        usage::of_redis(&fleet.redis, ["used_cpu_sys", "used_cpu_user"])
            .await
            .iter()
            .sum::<f64>()
    };
    let began = Instant::now();
    let worker_before = usage::cpu_seconds(generator);
    let redis_before = redis_cpu().await;
    first_calls
        .into_iter()
        .for_each(|call| call.print("bash", 0, ""));
    talk_to_the_end(&mut driven).await;

    let turns = (AT_ONCE * TURNS) as f64;
    let peak = usage::peak_mib(generator);
    let figures = [
        ("CPU of an idle worker", idle_cpu, "%"),
        ("A worker's peak while it starts", start_up, "MiB"),
        ("Sandboxes started in a second", starts, ""),
        ("Turns a second", turns / began.elapsed().as_secs_f64(), ""),
        (
            "Worker CPU for each turn",
            (usage::cpu_seconds(generator) - worker_before) * 1000.0 / turns,
            "ms",
        ),
        (
            "Redis CPU for each turn",
            (redis_cpu().await - redis_before) * 1000.0 / turns,
            "ms",
        ),
        (
            "Worker memory for each slot",
            (peak - idle) / AT_ONCE as f64,
            "MiB",
        ),
        (
            "A sandbox with no app or browser",
            usage::of_container(&fleet.sandboxes()[0]).await.1,
            "MiB",
        ),
        (
            "Redis memory for a run at its first turn",
            at_start / AT_ONCE as f64 / 1000.0,
            "KB",
        ),
        (
            "Redis memory for each turn",
            (usage::stored_bytes(&fleet.redis).await - at_start) / turns / 1000.0,
            "KB",
        ),
    ];
    table::print(
        &["Sizing", "Figure"],
        figures.map(|(name, value, unit)| table::row(name, [(value, unit)])),
    );
    targets.limit("Memory of an idle worker", "MiB", idle, 25.0);
    targets.limit(
        "Worker memory, 100 conversations of 200 turns",
        "MiB",
        peak,
        500.0,
    );
}

/// The last requests are left waiting, so that all conversations are at their longest together.
async fn talk_to_the_end(driven: &mut DrivenModel) {
    let mut ended = 0;
    while ended < AT_ONCE {
        let call = driven.next().await;
        call.assert_printed(call.turn - 1);
        match call.turn {
            TURNS => ended += 1,
            turn => call.print("bash", turn, ""),
        }
    }
}
