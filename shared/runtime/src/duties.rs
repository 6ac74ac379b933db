//! The upkeep that every process does, so that no coordinator is needed.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use triyoke_domain::RunId;
use triyoke_step::Services;

use crate::Node;

const SWEEP_EVERY: Duration = Duration::from_millis(500);
/// A bucket charges for each listing.
const TRIM_BUCKET_EVERY: Duration = Duration::from_secs(3600);

/// The runs that a process looks after.
#[derive(Clone)]
pub enum Scope {
    All,
    /// Only these, since a command that shares its store with others must not spend money on their
    /// runs.
    Only(Arc<Mutex<HashSet<RunId>>>),
}

impl Scope {
    pub fn none_yet() -> Self {
        Self::Only(Arc::default())
    }

    pub fn adopt(&self, id: &RunId) {
        if let Self::Only(ids) = self {
            ids.lock().expect("no holder panics").insert(id.clone());
        }
    }

    fn holds(&self, id: &RunId) -> bool {
        match self {
            Self::All => true,
            Self::Only(ids) => ids.lock().expect("no holder panics").contains(id),
        }
    }
}

pub(crate) async fn for_ever(node: &Node, scope: &Scope) {
    let renew_every = node.runs().timing().renew_every;
    let now = Instant::now();
    let contact = Mutex::new(StoreContact {
        renew_every,
        last_heard: now,
        steady_from: now,
    });
    let is_steady = || {
        contact
            .lock()
            .expect("no holder panics")
            .is_steady(Instant::now())
    };
    let sweeping = async {
        loop {
            if let Err(error) = node
                .runs()
                .sweep_only(|id| scope.holds(id) && is_steady())
                .await
            {
                tracing::warn!(%error, "cannot sweep");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    };
    let collecting = async {
        loop {
            collect_orphans(node).await;
            if let Some(setups) = &node.services.setups
                && let Err(error) = setups.trim().await
            {
                tracing::warn!(%error, "cannot remove old set-ups");
            }
            tokio::time::sleep(node.settings.worker.collect_every).await;
        }
    };
    let trimming = async {
        while let Some(setups) = &node.services.setups {
            if let Err(error) = setups.trim_bucket().await {
                tracing::warn!(%error, "cannot remove old set-ups from the bucket");
            }
            tokio::time::sleep(TRIM_BUCKET_EVERY).await;
        }
    };
    tokio::join!(
        follow_rests(&node.services, &contact),
        sweeping,
        collecting,
        trimming
    );
}

/// Removes the sandboxes whose step has gone.
///
/// A lease's token is never used again, so a sandbox whose token is not its step's current one has
/// no owner for good.
pub(crate) async fn collect_orphans(node: &Node) {
    let Services {
        backend,
        runs,
        installation,
        ..
    } = &*node.services;
    let sandboxes = backend
        .list(installation)
        .await
        .inspect_err(|error| tracing::warn!(%error, "cannot list sandboxes"));
    for (id, owner) in sandboxes.unwrap_or_default() {
        let Ok(run) = owner.run.parse::<RunId>() else {
            continue;
        };
        if runs.is_held(&run.step(&owner.step), &owner.token).await == Ok(false) {
            match backend.remove(&id).await {
                Ok(()) => {
                    let step = owner.step;
                    tracing::debug!(sandbox = id, %run, step, "removed an orphaned sandbox")
                }
                Err(error) => {
                    tracing::warn!(sandbox = id, %error, "cannot remove an orphaned sandbox")
                }
            }
        }
    }
}

/// Keeps learning which providers rest, and so whether the store answers.
/// It is apart from the sweep, which a broker in trouble can hold up.
async fn follow_rests(services: &Services, contact: &Mutex<StoreContact>) {
    loop {
        if let Ok(resting) = services.runs.resting_providers().await {
            for (provider, rest) in resting {
                services.note_rest(&provider, rest);
            }
            contact
                .lock()
                .expect("no holder panics")
                .heard(Instant::now());
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

/// Whether the store has answered for long enough that lapsed leases may be taken back.
///
/// Nobody can renew a lease while the store is away. Taking them all back as it returns would waste
/// every model call in flight, so their holders first get time for two renewals.
struct StoreContact {
    renew_every: Duration,
    last_heard: Instant,
    steady_from: Instant,
}

impl StoreContact {
    fn heard(&mut self, now: Instant) {
        if self.is_lost(now) {
            self.steady_from = now + self.renew_every * 2;
        }
        self.last_heard = now;
    }

    fn is_steady(&self, now: Instant) -> bool {
        !self.is_lost(now) && now >= self.steady_from
    }

    fn is_lost(&self, now: Instant) -> bool {
        now - self.last_heard > SWEEP_EVERY * 2 + self.renew_every
    }
}
