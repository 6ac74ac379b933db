//! Workers of every kind. Chromium does not put them on their tab's network.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::timeout;

use crate::{
    page::Page,
    state::{Command, State, watch_network},
};

const MAX_WORKERS: usize = 100;
/// A worker that is busy gives no reply.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Worker {
    pub session: String,
    /// Its user's browser context.
    pub context: String,
}

impl State {
    pub fn add_worker(&mut self, session: &str, context: &str) {
        if self.workers.len() < MAX_WORKERS {
            self.workers.push(Worker {
                session: session.into(),
                context: context.into(),
            });
        }
    }

    /// Sets a worker up and lets it run. It waits for this each time that it starts.
    pub fn start_worker(&self, session: &str) -> Vec<Command> {
        let worker = self.workers.iter().find(|it| it.session == session);
        let mut commands = worker.map_or_else(Vec::new, |it| self.worker_commands(it));
        commands.push((session.into(), "Runtime.runIfWaitingForDebugger", json!({})));
        commands
    }

    fn worker_commands(&self, worker: &Worker) -> Vec<Command> {
        let (viewport, network) = self.conditions_of(&worker.context);
        // A worker's requests can be paused only if that was asked for before it started.
        [
            watch_network(),
            viewport.network_command(),
            network.interception(),
        ]
        .into_iter()
        .map(|(method, params)| (worker.session.clone(), method, params))
        .collect()
    }
}

impl Page {
    /// Tells the user's workers of a change to their network.
    pub async fn update_workers(&self) {
        let commands: Vec<Command> = {
            let state = self.connection.state();
            let own = state
                .workers
                .iter()
                .filter(|it| it.context == state.context);
            own.flat_map(|it| state.worker_commands(it)).collect()
        };
        let replies = commands
            .iter()
            .map(|(session, method, params)| self.connection.call(session, method, params.clone()));
        drop(timeout(PATIENCE, join_all(replies)).await);
    }
}
