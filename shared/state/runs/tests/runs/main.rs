//! Runs on a real Redis, with the test in the workers' place.

mod full_disk;
mod full_redis;
mod growth;
mod leases;
mod models;
mod space;
mod spend;

use std::time::Duration;

use triyoke_broker::Broker;
use triyoke_domain::{Amount, Job, Mode, Policy, RunId, Usd};
use triyoke_runs::{Batch, Lease, LeaseSettings, Reserved, Result, Runs};
use triyoke_store::Store;
use triyoke_testbed::RedisServer;

/// Every lease is overdue at once, so the next sweep takes it back.
async fn start(policy: Policy) -> (RedisServer, Runs) {
    let redis = RedisServer::start().await;
    let store = Store::redis(&redis.url(), "triyoke").await.unwrap();
    let timing = LeaseSettings {
        ttl: Duration::ZERO,
        ..LeaseSettings::default()
    };
    (
        redis,
        Runs::new(store, Broker::local(), policy, timing, Default::default()),
    )
}

fn solo() -> Job {
    Job {
        mode: Mode::Solo,
        ..Job::new("Anything")
    }
}

async fn submit(runs: &Runs) -> RunId {
    runs.submit(solo().into()).await.unwrap().id
}

async fn claim(runs: &Runs, id: &RunId) -> Lease {
    runs.claim(&id.step("build-1"), "worker")
        .await
        .unwrap()
        .expect("the step is not waiting")
}

/// An entry, and a blob that does not compress.
fn batch(blob_bytes: usize) -> Batch {
    let mut batch = Batch::default();
    batch.entry(&"a turn");
    batch.blob(noise(0, blob_bytes));
    batch
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
}

async fn reserve(lease: &Lease, dollars: f64) -> Result<Reserved<()>> {
    let usd = Usd::from_dollars(dollars);
    lease
        .reserve(true, &mut batch(10), |room| {
            (usd <= room.usd).then_some((Amount { usd, tokens: 1 }, ()))
        })
        .await
}
