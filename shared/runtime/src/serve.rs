//! Runs a process's workers, its courier and its duties side by side.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use triyoke_step::Worker;

use crate::{Node, Scope, consume, duties};

impl Node {
    /// Works, and does the duties that all processes share, until `shutdown`. It returns once every
    /// step has been handed over and its sandboxes are removed. Jobs are taken in and events sent
    /// only with [`Scope::All`].
    pub async fn serve(
        &self,
        workers: Vec<Arc<dyn Worker>>,
        scope: Scope,
        shutdown: CancellationToken,
    ) {
        let working = join_all(
            workers
                .into_iter()
                .map(|worker| consume::steps(self, worker, &scope, &shutdown)),
        );
        let carrying = async {
            if let Scope::All = scope {
                let intake = self
                    .courier
                    .take_in_jobs(|job, tenant| self.check_job(job, tenant), shutdown.clone());
                tokio::join!(intake, self.courier.deliver(shutdown.clone()));
            }
        };
        tokio::join!(
            working,
            carrying,
            shutdown.run_until_cancelled(duties::for_ever(self, &scope))
        );
        let _ = tokio::time::timeout(Duration::from_secs(5), duties::collect_orphans(self)).await;
    }
}
