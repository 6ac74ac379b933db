//! Takes a role's messages while there is a free slot, and turns each into a lease.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use triyoke_agent::Worker;
use triyoke_broker::{Consumer, Delivery, Queue};
use triyoke_runs::{Lease, RunsError, StepMessage, format};

use crate::{Node, hold};

/// Short steps free their slots sooner than a consumer could be cancelled and started again.
const PAUSE_AFTER: Duration = Duration::from_millis(50);

pub(crate) async fn steps(node: &Node, worker: Arc<dyn Worker>, shutdown: &CancellationToken) {
    let slots = Arc::new(Semaphore::new(node.settings.worker.slots.get()));
    let mut consumer = node.runs().broker().consume(&Queue::steps(worker.role()));
    let tasks = TaskTracker::new();
    while let Some((slot, delivery)) = shutdown.run_until_cancelled(next(&slots, &mut consumer)).await {
        let (node, worker, shutdown) = (node.clone(), worker.clone(), shutdown.clone());
        tasks.spawn(async move {
            if let Some(lease) = claim(&node, delivery).await {
                hold::until_settled(&node, worker.as_ref(), lease, &shutdown).await;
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

/// The message is acknowledged whatever comes of the claim: the store still has the step, and the sweep sends it again.
async fn claim(node: &Node, delivery: Delivery) -> Option<Lease> {
    let claimed = match format::decode::<StepMessage>("a step's message", &delivery.message.body) {
        Ok(StepMessage { step }) => node.runs().claim(&step, &node.name).await,
        Err(error @ RunsError::Unreadable { .. }) => {
            tracing::warn!(%error, "moving a message to the dead letters");
            let _ = delivery.dead_letter(&error.to_string()).await;
            return None;
        }
        Err(error) => Err(error),
    };
    // On its own task, so that a broker in trouble cannot hold up a lease that is already running.
    tokio::spawn(delivery.ack());
    claimed.inspect_err(|error| tracing::warn!(%error, "leaving a step to other workers")).ok().flatten()
}
