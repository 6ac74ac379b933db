//! Takes a role's messages while there is a free slot, and turns each into a lease.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use triyoke_broker::{Consumer, Delivery, Queue};
use triyoke_domain::{Role, StepId};
use triyoke_runs::{ClaimOutcome, Lease, RunsError, StepMessage, format};
use triyoke_step::Worker;

use crate::{Node, Scope, hold, quarantine::Quarantine};

/// How long a consumer stays on with no free slot.
/// Short steps free their slots sooner than a consumer could be cancelled and started again.
const PAUSE_AFTER: Duration = Duration::from_millis(50);

/// What a free slot is offered.
enum Offer {
    Message(Box<Delivery>),
    /// With the quarantine's one place.
    Suspect(StepId, OwnedSemaphorePermit),
}

/// Claims one role's steps for one process.
#[derive(Clone)]
struct Claimer {
    node: Node,
    role: Role,
    quarantine: Quarantine,
    /// False in a command that looks after only its own runs, and so starts no others, whoever's
    /// turn it is.
    serves_all: bool,
}

pub(crate) async fn steps(
    node: &Node,
    worker: Arc<dyn Worker>,
    scope: &Scope,
    shutdown: &CancellationToken,
) {
    let role = worker.role();
    let slots = Arc::new(Semaphore::new(node.settings.worker.slots.get()));
    triyoke_telemetry::metrics::offer_slots(role, slots.available_permits());
    let mut consumer = node.runs().broker().consume(&Queue::steps(role));
    let serves_all = matches!(scope, Scope::All);
    let claimer = Claimer {
        node: node.clone(),
        role,
        quarantine: Quarantine::new(),
        serves_all,
    };
    let tasks = TaskTracker::new();
    while let Some((slot, offer)) = shutdown
        .run_until_cancelled(next(&slots, &mut consumer, &claimer.quarantine))
        .await
    {
        let claimer = claimer.clone();
        let worker = worker.clone();
        let shutdown = shutdown.clone();
        tasks.spawn(async move {
            if let Some((lease, place)) = claimer.claim(offer).await {
                hold::until_settled(&claimer.node, worker.as_ref(), lease, place, &shutdown).await;
            }
            drop(slot);
        });
    }
    tasks.close();
    tokio::join!(consumer.pause(), tasks.wait());
}

async fn next(
    slots: &Arc<Semaphore>,
    consumer: &mut Consumer,
    quarantine: &Quarantine,
) -> (OwnedSemaphorePermit, Offer) {
    let slot = match tokio::time::timeout(PAUSE_AFTER, slots.clone().acquire_owned()).await {
        Ok(slot) => slot,
        Err(_) => {
            consumer.pause().await;
            slots.clone().acquire_owned().await
        }
    };
    let offer = tokio::select! {
        biased;
        (id, place) = quarantine.next() => Offer::Suspect(id, place),
        delivery = consumer.next() => Offer::Message(Box::new(delivery)),
    };
    (slot.expect("the semaphore is never closed"), offer)
}

impl Claimer {
    async fn claim(&self, offer: Offer) -> Option<(Lease, Option<OwnedSemaphorePermit>)> {
        match offer {
            Offer::Message(delivery) => Some((self.claim_for(*delivery).await?, None)),
            Offer::Suspect(id, place) => {
                let lease = or_leave(self.node.runs().claim(&id, &self.node.name).await)??;
                Some((lease, Some(place)))
            }
        }
    }

    /// Claims the message's step, or another tenant's whose turn comes first.
    ///
    /// A message whose step is overtaken goes back to its queue. Any other is acknowledged whatever
    /// comes of the claim: the store still has the step, and the sweep sends it again.
    async fn claim_for(&self, delivery: Delivery) -> Option<Lease> {
        let decoded = format::decode::<StepMessage>("a step's message", &delivery.message.body);
        if let Err(error @ RunsError::Unreadable { .. }) = decoded {
            tracing::warn!(%error, "moving a message to the dead letters");
            let _ = delivery.dead_letter(&error.to_string()).await;
            return None;
        }
        if let Ok(message) = &decoded
            && let Some(lease) = self.claim_in_turn_before(&message.step).await
        {
            return Some(lease);
        }
        // On its own task, so that a broker in trouble cannot hold up a lease that is already
        // running.
        tokio::spawn(delivery.ack());
        self.claim_unless_suspect(or_leave(decoded)?.step).await
    }

    /// Claims another tenant's step, if its turn comes before that of `offered`.
    async fn claim_in_turn_before(&self, offered: &StepId) -> Option<Lease> {
        if !self.serves_all {
            return None;
        }
        // What keeps this from an answer also stops the claim of `offered`, which reports it.
        while let Some(turn) = self
            .node
            .runs()
            .turn_before(self.role, offered)
            .await
            .ok()?
        {
            match self.claim_unless_suspect(turn.step.clone()).await {
                Some(lease) => return Some(lease),
                None => self.node.runs().pass_turn(&turn).await.ok()?,
            }
        }
        None
    }

    async fn claim_unless_suspect(&self, id: StepId) -> Option<Lease> {
        let runs = self.node.runs();
        match or_leave(runs.claim_unless_suspect(&id, &self.node.name).await)? {
            ClaimOutcome::Granted(lease) => Some(*lease),
            ClaimOutcome::Suspect => {
                self.quarantine.add(id);
                None
            }
            ClaimOutcome::Unavailable => None,
        }
    }
}

/// The value, or else a warning that the step is left to other workers.
fn or_leave<T>(result: Result<T, RunsError>) -> Option<T> {
    result
        .inspect_err(|error| tracing::warn!(%error, "leaving a step to other workers"))
        .ok()
}
