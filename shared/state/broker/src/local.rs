//! Queues within one process. They die with it, and the sweep refills them from the store.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use async_trait::async_trait;
use tokio::sync::Notify;

use crate::{
    BrokerError, Message, Queue,
    transport::{Destination, Held, Receipt, Result, Subscription, Transport},
};

#[derive(Default)]
pub struct Local {
    queues: Mutex<HashMap<Queue, Arc<LocalQueue>>>,
    published: AtomicU64,
}

/// Messages by order of arrival, so that a returned one gets its place back.
#[derive(Default)]
struct LocalQueue {
    waiting: Mutex<BTreeMap<u64, Message>>,
    arrived: Notify,
}

struct LocalReceipt {
    queue: Arc<LocalQueue>,
    unsettled: Option<(u64, Message)>,
}

impl Local {
    fn queue(&self, queue: &Queue) -> Arc<LocalQueue> {
        lock(&self.queues).entry(queue.clone()).or_default().clone()
    }
}

#[async_trait]
impl Transport for Local {
    async fn send(&self, destination: Destination<'_>, message: Message) -> Result<()> {
        match destination {
            Destination::Queue(queue) => self
                .queue(queue)
                .put(self.published.fetch_add(1, Ordering::Relaxed), message),
            Destination::Reply(name) => return Err(BrokerError::Unroutable(name.into())),
            Destination::Event(_) => {}
        }
        Ok(())
    }

    fn subscribe(&self, queue: Queue) -> Box<dyn Subscription> {
        Box::new(self.queue(&queue))
    }

    async fn take(&self, queue: &Queue, limit: usize) -> Result<Vec<Held>> {
        let queue = self.queue(queue);
        Ok(std::iter::from_fn(|| queue.take_oldest())
            .take(limit)
            .collect())
    }

    async fn waiting(&self, queue: &Queue) -> Result<usize> {
        Ok(lock(&self.queue(queue).waiting).len())
    }

    async fn is_ready(&self) -> bool {
        true
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl LocalQueue {
    fn put(&self, place: u64, message: Message) {
        lock(&self.waiting).insert(place, message);
        self.arrived.notify_waiters();
    }

    fn take_oldest(self: &Arc<Self>) -> Option<Held> {
        let (place, message) = lock(&self.waiting).pop_first()?;
        Some((
            message.clone(),
            Box::new(LocalReceipt {
                queue: self.clone(),
                unsettled: Some((place, message)),
            }),
        ))
    }
}

#[async_trait]
impl Subscription for Arc<LocalQueue> {
    async fn next(&mut self) -> Held {
        // A consumer that keeps returning a message must not starve the other tasks on its thread.
        tokio::task::coop::consume_budget().await;
        loop {
            let arrived = self.arrived.notified();
            if let Some(held) = self.take_oldest() {
                return held;
            }
            arrived.await;
        }
    }

    /// Nothing is fetched ahead, so there is nothing to give back.
    async fn pause(&mut self) {}
}

#[async_trait]
impl Receipt for LocalReceipt {
    async fn ack(mut self: Box<Self>) -> Result<()> {
        self.unsettled = None;
        Ok(())
    }

    async fn release(self: Box<Self>) {}
}

impl Drop for LocalReceipt {
    fn drop(&mut self) {
        if let Some((place, message)) = self.unsettled.take() {
            self.queue.put(place, message);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
