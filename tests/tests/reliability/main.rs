//! The guarantees, under every fault that a test can cause.

mod boundaries;
mod contention;
mod formats;
mod leftovers;
mod money;
mod providers;
mod refusals;
mod relays;
mod secrets;
mod services;
mod support;
mod takeover;

use triyoke_tests::chaos::{self, Options};

#[tokio::test(flavor = "multi_thread")]
async fn the_guarantees_hold_through_one_fault_of_each_kind() {
    let report = chaos::run(Options {
        seed: 1,
        jobs: 8,
        faults: 8,
    })
    .await;
    assert!(
        report.violations.is_empty() && report.refusals > 0,
        "{report}"
    );
}
