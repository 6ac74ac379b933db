//! The limit on processes and threads: keeping to it, and making room when it is reached.

use std::{collections::HashSet, io, sync::Arc, time::Duration};

use triyoke_protocol::{DaemonOptions, Script};

use super::{
    cgroup::process_limit_reached,
    descendants::descendants,
    notices::Notices,
    processes::{Process, Processes},
    spawn::Streams,
};

const TICK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ProcessLimit {
    processes: Arc<Processes>,
    notices: Arc<Notices>,
    /// The sentence that opens each notice.
    reached: String,
}

impl ProcessLimit {
    pub fn new(options: &DaemonOptions, processes: Arc<Processes>, notices: Arc<Notices>) -> Self {
        Self {
            processes,
            notices,
            reached: process_limit_reached(options),
        }
    }

    /// Ends the sandbox's processes whenever there are more of them than `limit`. This is for
    /// engines that do not enforce it: Kubernetes has no such limit that a pod can ask for.
    pub async fn enforce(self, limit: u64) {
        loop {
            tokio::time::sleep(TICK).await;
            if descendants(&HashSet::new()).len() as u64 > limit {
                self.notify("Its processes were ended. Run fewer at once.");
                self.processes.kill_unspared().await;
            }
        }
    }

    /// Starts a script, and ends the background processes if they hold every slot. Otherwise the
    /// model could not even run `kill`.
    pub async fn spawn_making_room(
        &self,
        script: &Script,
        streams: &Streams<'_>,
    ) -> io::Result<Process> {
        match self.processes.spawn(script, streams).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.processes.kill_unspared().await;
                self.notify("All background processes were ended to make room.");
                self.processes.spawn(script, streams).await
            }
            spawned => spawned,
        }
    }

    fn notify(&self, consequence: &str) {
        self.notices.add(format!("{} {consequence}", self.reached));
    }
}
