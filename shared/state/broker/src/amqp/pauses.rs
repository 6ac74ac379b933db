//! The waits between attempts to reach RabbitMQ.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

pub fn pauses() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_jitter();
    backoff
        .with_max_delay(Duration::from_secs(1))
        .without_max_times()
        .build()
}
