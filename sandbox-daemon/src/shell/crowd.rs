//! The process limit, where the engine does not enforce it: Kubernetes has none that a pod can ask for.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::{Shell, cgroup::process_limit_reached, family::descendants};

const TICK: Duration = Duration::from_secs(1);

/// Ends the sandbox's processes whenever there are more of them than `limit`.
pub async fn enforce(shell: Arc<Shell>, limit: u64) {
    loop {
        tokio::time::sleep(TICK).await;
        if descendants(&HashSet::new()).len() as u64 > limit {
            let reached = process_limit_reached(&shell.options);
            shell.notify(format!(
                "{reached} Its processes were ended. Run fewer at once."
            ));
            shell.processes.kill_unspared().await;
        }
    }
}
