//! What processes, sandboxes and Redis have used.

use std::fs;

use bollard::{Docker, query_parameters::StatsOptions};
use futures::TryStreamExt;
use triyoke_testbed::RedisServer;

/// Linux reports CPU time in hundredths of a second.
const TICKS_A_SECOND: f64 = 100.0;
const MIB: f64 = (1 << 20) as f64;

/// With that of the children that it has waited for.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields
        .skip(11)
        .take(4)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_A_SECOND
}

/// The program's own code included.
pub fn resident_mib(pid: u32) -> f64 {
    status_mib(pid, "VmRSS")
}

/// The most that has been resident at once.
pub fn peak_mib(pid: u32) -> f64 {
    status_mib(pid, "VmHWM")
}

/// CPU seconds and MiB of memory, for all that has run in the container.
pub async fn of_container(id: &str) -> (f64, f64) {
    let docker = docker().await;
    let once = StatsOptions {
        stream: false,
        one_shot: true,
    };
    let stats = docker
        .stats(id, Some(once))
        .try_next()
        .await
        .unwrap()
        .unwrap();
    let nanos = stats
        .cpu_stats
        .and_then(|cpu| cpu.cpu_usage?.total_usage)
        .unwrap();
    (
        nanos as f64 / 1e9,
        stats.memory_stats.and_then(|memory| memory.usage).unwrap() as f64 / MIB,
    )
}

pub async fn docker() -> Docker {
    Docker::connect_with_defaults()
        .unwrap()
        .negotiate_version()
        .await
        .unwrap()
}

/// Figures from one reading of `INFO`.
pub async fn of_redis<const N: usize>(redis: &RedisServer, names: [&str; N]) -> [f64; N] {
    let info: String = redis.command(&["INFO"]).await;
    names.map(|name| field(&info, name))
}

/// The memory that Redis's keys take.
pub async fn stored_bytes(redis: &RedisServer) -> f64 {
    let sum = "local sum = 0 for _, key in ipairs(redis.call('KEYS', '*')) do \
               sum = sum + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) end return sum";
    redis.command(&["EVAL", sum, "0"]).await
}

fn status_mib(pid: u32, name: &str) -> f64 {
    field(
        &fs::read_to_string(format!("/proc/{pid}/status")).unwrap(),
        name,
    ) / 1024.0
}

fn field(text: &str, name: &str) -> f64 {
    let value = text.lines().find_map(|line| {
        line.strip_prefix(name)?
            .strip_prefix(':')?
            .split_whitespace()
            .next()
    });
    value
        .unwrap_or_else(|| panic!("{name} is not reported"))
        .parse()
        .unwrap()
}
