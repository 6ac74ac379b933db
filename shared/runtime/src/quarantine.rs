//! Lets a worker hold one suspect at a time, so that a step which kills it cannot use up the
//! attempts of those that died beside it. A suspect that waits here holds neither a slot nor a
//! message.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use triyoke_domain::StepId;

#[derive(Clone)]
pub(crate) struct Quarantine {
    place: Arc<Semaphore>,
    waiting: watch::Sender<VecDeque<StepId>>,
}

impl Quarantine {
    pub fn new() -> Self {
        Self {
            place: Arc::new(Semaphore::new(1)),
            waiting: watch::Sender::default(),
        }
    }

    /// Has a suspect wait. It waits once, however often its message is sent.
    pub fn add(&self, suspect: StepId) {
        self.waiting.send_modify(|waiting| {
            if !waiting.contains(&suspect) {
                waiting.push_back(suspect);
            }
        });
    }

    /// Waits for a suspect, and for the one place. Dropping the future loses nothing.
    pub async fn next(&self) -> (StepId, OwnedSemaphorePermit) {
        let place = self
            .place
            .clone()
            .acquire_owned()
            .await
            .expect("the semaphore is never closed");
        self.waiting
            .subscribe()
            .wait_for(|waiting| !waiting.is_empty())
            .await
            .expect("this holds a sender");
        let mut first = None;
        self.waiting
            .send_modify(|waiting| first = waiting.pop_front());
        (
            first.expect("only the holder of the place takes a suspect"),
            place,
        )
    }
}
