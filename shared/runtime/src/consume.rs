//! Takes a role's messages while there is a free slot, and turns each into a lease.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use triyoke_agent::Worker;
use triyoke_broker::{Consumer, Delivery, Queue};
use triyoke_domain::{Step, StepId};
use triyoke_runs::{Lease, RunsError, StepMessage, format};

use crate::{Node, hold};

/// Short steps free their slots sooner than a consumer could be cancelled and started again.
const PAUSE_AFTER: Duration = Duration::from_millis(50);

pub(crate) async fn steps(node: &Node, worker: Arc<dyn Worker>, shutdown: &CancellationToken) {
    let slots = Arc::new(Semaphore::new(node.settings.worker.slots.get()));
    triyoke_telemetry::metrics::offer_slots(worker.role(), slots.available_permits());
    let mut consumer = node.runs().broker().consume(&Queue::steps(worker.role()));
    let (tasks, quarantine) = (TaskTracker::new(), Arc::new(Semaphore::new(1)));
    while let Some((slot, delivery)) = shutdown.run_until_cancelled(next(&slots, &mut consumer)).await {
        let (node, worker, shutdown, quarantine) = (node.clone(), worker.clone(), shutdown.clone(), quarantine.clone());
        tasks.spawn(async move {
            if let Some((lease, turn)) = claim(&node, delivery, quarantine, &shutdown).await {
                hold::until_settled(&node, worker.as_ref(), lease, turn, &shutdown).await;
            }
            drop(slot);
        });
    }
    tasks.close();
    tokio::join!(consumer.pause(), tasks.wait());
}

async fn next(slots: &Arc<Semaphore>, consumer: &mut Consumer) -> (OwnedSemaphorePermit, Delivery) {
    let slot = match tokio::time::timeout(PAUSE_AFTER, slots.clone().acquire_owned()).await {
        Ok(slot) => slot,
        Err(_) => {
            consumer.pause().await;
            slots.clone().acquire_owned().await
        }
    };
    (slot.expect("the semaphore is never closed"), consumer.next().await)
}

/// A worker holds one suspect at a time, so a step that kills it cannot use up the attempts of those that died beside it.
async fn claim(
    node: &Node,
    delivery: Delivery,
    quarantine: Arc<Semaphore>,
    shutdown: &CancellationToken,
) -> Option<(Lease, Option<OwnedSemaphorePermit>)> {
    let id = read(delivery).await?;
    let mut is_suspect = false;
    let is_trusted = |step: &Step| {
        is_suspect = step.is_suspect();
        !is_suspect
    };
    let claimed = node.runs().claim_if(&id, &node.name, is_trusted).await;
    if !is_suspect {
        return Some((or_leave(claimed)??, None));
    }
    let turn = shutdown.run_until_cancelled(quarantine.acquire_owned()).await?.ok();
    Some((or_leave(node.runs().claim(&id, &node.name).await)??, turn))
}

/// The message is acknowledged whatever comes of the claim: the store still has the step, and the sweep sends it again.
async fn read(delivery: Delivery) -> Option<StepId> {
    let decoded = format::decode::<StepMessage>("a step's message", &delivery.message.body);
    if let Err(error @ RunsError::Unreadable { .. }) = decoded {
        tracing::warn!(%error, "moving a message to the dead letters");
        let _ = delivery.dead_letter(&error.to_string()).await;
        return None;
    }
    // On its own task, so that a broker in trouble cannot hold up a lease that is already running.
    tokio::spawn(delivery.ack());
    or_leave(decoded).map(|message| message.step)
}

fn or_leave<T>(result: Result<T, RunsError>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(%error, "leaving a step to other workers")).ok()
}
