//! Runs in a SQLite file, on a small disk that fills up.

use std::{env, fs, io, path::Path, process::Command, time::Duration};

use triyoke_broker::Broker;
use triyoke_domain::{Policy, RunId, Status};
use triyoke_runs::{Batch, LeaseSettings, Runs, RunsError};
use triyoke_store::Store;

use crate::{claim, noise, solo, submit};

const DISK: &str = env!("CARGO_TARGET_TMPDIR");
const IS_MOUNTED: &str = "TRIYOKE_TEST_SMALL_DISK";

#[test]
fn a_run_that_filled_the_disk_says_so_and_can_be_cancelled_and_deleted() {
    on_a_small_disk(async {
        let runs = open().await;
        let id = submit(&runs).await;
        let lease = claim(&runs, &id).await;
        let mut turn = 0;
        for size in [8 << 20, 1 << 20, 64 << 10, 100] {
            while lease.store(turn_of(turn, size)).await.is_ok() {
                turn += 1;
            }
        }
        lease.pause_for_room(100).await.unwrap();
        assert!(
            runs.run(&id)
                .await
                .unwrap()
                .reason
                .unwrap()
                .contains("the store is full")
        );
        assert_eq!(runs.submit(solo().into()).await, Err(RunsError::NearlyFull));

        runs.cancel(&id).await.unwrap();
        assert_deleted(&runs, &id).await;
    });
}

#[test]
fn a_run_is_deleted_from_a_disk_that_another_program_filled_and_later_runs_stay_whole() {
    on_a_small_disk(async {
        let runs = open().await;
        let older = ended_with_files(&runs).await;
        let newer = ended_with_files(&runs).await;
        drop(runs);
        let log = Path::new(DISK).join("triyoke.db-wal");
        triyoke_testbed::eventually("the store to close", async || (!log.exists()).then_some(()))
            .await;
        let filled = io::copy(
            &mut io::repeat(1),
            &mut fs::File::create(Path::new(DISK).join("other")).unwrap(),
        );
        assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);

        let runs = open().await;
        assert_deleted(&runs, &older).await;
        assert_eq!(runs.run(&newer).await.unwrap().status, Status::Cancelled);
        let files = noise(0, 1 << 20);
        assert_eq!(
            runs.blob(&newer, blake3::hash(&files).to_hex().as_str())
                .await
                .unwrap(),
            files
        );
    });
}

/// Starts the calling test again in a mount namespace of its own, where [`DISK`] holds 80 MiB, and
/// runs `test` there.
fn on_a_small_disk(test: impl Future<Output = ()>) {
    if env::var_os(IS_MOUNTED).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test);
    }
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=80m tmpfs "$0" && exec "$@""#,
    ]);
    command
        .arg(DISK)
        .arg(env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()]);
    let output = command.env(IS_MOUNTED, "1").output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

async fn open() -> Runs {
    let store = Store::sqlite(Path::new(DISK).join("triyoke.db"))
        .await
        .unwrap();
    let timing = LeaseSettings {
        ttl: Duration::ZERO,
        ..LeaseSettings::default()
    };
    Runs::new(
        store,
        Broker::local(),
        Policy::default(),
        timing,
        Default::default(),
    )
}

fn turn_of(number: u64, bytes: usize) -> Batch {
    let mut batch = Batch::default();
    batch.entry(&"a turn");
    batch.blob(noise(number, bytes));
    batch
}

async fn ended_with_files(runs: &Runs) -> RunId {
    let id = submit(runs).await;
    let lease = claim(runs, &id).await;
    for turn in 0..24 {
        lease.store(turn_of(turn, 1 << 20)).await.unwrap();
    }
    runs.cancel(&id).await.unwrap();
    id
}

/// The room comes back too, so that the next run can work.
async fn assert_deleted(runs: &Runs, id: &RunId) {
    runs.delete(id).await.unwrap();
    assert_eq!(runs.run(id).await, Err(RunsError::NotFound(id.clone())));
    claim(runs, &submit(runs).await)
        .await
        .store(turn_of(0, 4 << 20))
        .await
        .unwrap();
}
