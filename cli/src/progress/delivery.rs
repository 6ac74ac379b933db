//! Waits for the push that follows a run's end.

use std::time::Duration;

use tokio::time::Instant;
use triyoke_client::RunService;
use triyoke_domain::{Delivery, RunId};
use triyoke_runs::RunView;

use crate::{exit::Result, progress, terminal::with_spinner};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Long enough for two more attempts under the usual settings. They go on for days, which no
/// command should wait.
const PATIENCE_WITH_RETRIES: Duration = Duration::from_secs(20);

/// Follows a run that workers carry out, and then waits for its delivery, if it has one.
pub async fn follow_to_delivery(service: &dyn RunService, id: &RunId) -> Result<RunView> {
    let run = progress::follow(service, id, 0).await?;
    if !run.delivery.as_ref().is_some_and(Delivery::is_under_way) {
        return Ok(run);
    }
    await_delivery(service, id).await
}

/// Waits for a delivery's first attempt, and for a few more if that fails.
pub async fn await_delivery(service: &dyn RunService, id: &RunId) -> Result<RunView> {
    with_spinner("Waiting for the delivery", until_tried(service, id)).await
}

async fn until_tried(service: &dyn RunService, id: &RunId) -> Result<RunView> {
    let mut last_pending = Instant::now();
    loop {
        let run = service.view(id).await?;
        match run.delivery {
            Some(Delivery::Pending) => last_pending = Instant::now(),
            Some(Delivery::Retrying { .. }) if last_pending.elapsed() < PATIENCE_WITH_RETRIES => {}
            _ => return Ok(run),
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
