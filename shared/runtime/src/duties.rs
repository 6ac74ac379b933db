//! The upkeep that every process does, so that no coordinator is needed.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use triyoke_agent::Services;
use triyoke_domain::RunId;
use triyoke_runs::RunsError;

use crate::Node;

const SWEEP_EVERY: Duration = Duration::from_millis(500);

/// The runs that a process looks after.
#[derive(Clone)]
pub enum Scope {
    All,
    /// A command that shares its store with others must not spend money on their runs.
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
    let sweeping = async {
        loop {
            if let Err(error) = sweep(&node.services, scope).await {
                tracing::warn!(%error, "cannot sweep");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    };
    let collecting = async {
        loop {
            collect_orphans(node).await;
            tokio::time::sleep(node.settings.worker.collect_every).await;
        }
    };
    tokio::join!(sweeping, collecting);
}

/// A lease's token is never used again, so a sandbox whose token is not its step's current one has no owner for good.
pub(crate) async fn collect_orphans(node: &Node) {
    let Services { backend, runs, installation, .. } = &*node.services;
    let sandboxes =
        backend.list(installation).await.inspect_err(|error| tracing::warn!(%error, "cannot list sandboxes"));
    for (id, owner) in sandboxes.unwrap_or_default() {
        let Ok(run) = owner.run.parse::<RunId>() else { continue };
        if runs.is_held(&run.step(&owner.step), &owner.token).await == Ok(false) {
            match backend.remove(&id).await {
                Ok(()) => tracing::debug!(sandbox = id, %run, step = owner.step, "removed an orphaned sandbox"),
                Err(error) => tracing::warn!(sandbox = id, %error, "cannot remove an orphaned sandbox"),
            }
        }
    }
}

async fn sweep(services: &Services, scope: &Scope) -> Result<(), RunsError> {
    let (asked, renew_every) = (Instant::now(), services.runs.timing().renew_every);
    for (provider, rest) in services.runs.resting_providers().await? {
        services.note_rest(&provider, rest);
    }
    if asked.elapsed() > renew_every {
        // Nobody could renew while the store was away. Taking their leases now would waste every call in flight.
        tokio::time::sleep(renew_every * 2).await;
    }
    services.runs.sweep_only(|id| scope.holds(id)).await
}
