//! Ways to disturb a fleet, and to see what that left behind.

use nix::sys::signal::Signal;
use triyoke_domain::{Role, RunId};
use triyoke_store::{Range, Score, Write};
use triyoke_testbed::{FaultProxy, docker};

use crate::Fleet;

/// One worker's own ways to the services.
pub struct Links {
    pub store: FaultProxy,
    pub broker: FaultProxy,
}

impl Fleet {
    /// Adds a worker with more variables than the others have.
    pub async fn add_worker_with(&mut self, role: Role, variables: &[(&str, &str)]) {
        let usual = self.variables.clone();
        self.variables.extend(
            variables
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.to_owned())),
        );
        self.add_worker(role).await;
        self.variables = usual;
    }

    pub async fn add_linked_worker(&mut self, role: Role) -> Links {
        let store = FaultProxy::start(&self.redis.url()).await;
        let broker = FaultProxy::start(&self.amqp_url).await;
        self.add_worker_with(
            role,
            &[
                ("TRIYOKE_REDIS_URL", &store.url()),
                ("TRIYOKE_AMQP_URL", &broker.url()),
            ],
        )
        .await;
        Links { store, broker }
    }

    /// Ends a worker with SIGKILL, and takes it out of the fleet.
    pub async fn kill_worker(&mut self, index: usize) {
        let mut worker = self.workers.remove(index);
        worker.signal(Signal::SIGKILL);
        worker.exited().await;
    }

    /// Makes a role's steps overdue now, as their leases' time would. Then a test can keep leases
    /// long enough for a busy machine, and still not wait for them.
    pub async fn lapse_leases(&self, role: Role) {
        let store = self.runs.store();
        let index = format!("due/{role}");
        let steps = store.range(&index, Range::default()).await.unwrap();
        let overdue = |(member, _)| Write::Index {
            index: index.clone(),
            member,
            score: Score::At(0),
        };
        store
            .commit(&[], steps.into_iter().map(overdue).collect())
            .await
            .unwrap();
    }

    /// The model calls of a run that have been paid for and not yet stored, each by the worker that
    /// makes it.
    pub async fn calls_in_flight(&self, id: &RunId) -> Vec<String> {
        let run = self.runs.detail(id).await.unwrap();
        let budget = self.runs.budget(id).await.unwrap();
        run.steps
            .into_iter()
            .filter(|step| !budget.held_by(&step.name).is_empty())
            .flat_map(|step| step.worker)
            .collect()
    }

    /// The names of this installation's volumes, as the engine itself lists them.
    pub async fn volumes(&self) -> Vec<String> {
        let filter = format!(
            "label=triyoke.installation={}",
            self.runs.installation().await.unwrap()
        );
        docker(&["volume", "ls", "-q", "--filter", &filter])
    }
}
