//! Replaces the fixtures of the current format. Those of a format that has been released must never
//! be replaced.

use triyoke_tests::fixtures;

#[tokio::main]
async fn main() {
    fixtures::record(&fixtures::folder(triyoke_runs::format::VERSION)).await;
}
