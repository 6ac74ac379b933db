//! What a role is given to work on one step.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use triyoke_connection::Backend;
use triyoke_domain::{EventKind, Job, Outcome, Role, text::headline};
use triyoke_model::Models;
use triyoke_runs::{Batch, Lease, Runs};
use triyoke_workspace::Workspace;

use crate::{AgentSettings, Extensions, Interrupt, Result, app_model::Desk};

/// One role. It returns an outcome or an interrupt, and the runtime settles the step.
#[async_trait]
pub trait Worker: Send + Sync + 'static {
    fn role(&self) -> Role;

    /// May be dropped at any point, and is called again, here or elsewhere, until it has returned an outcome.
    async fn work(&self, step: &Arc<StepContext>) -> Result<Outcome>;
}

/// What all steps in one process share.
pub struct Services {
    pub runs: Runs,
    pub models: Models,
    pub backend: Arc<dyn Backend>,
    pub egress: triyoke_egress::Policy,
    pub settings: AgentSettings,
    /// The operator's replacements for built-in prompts.
    pub prompts: BTreeMap<String, String>,
    pub extensions: Extensions,
    pub installation: String,
    /// When each provider that has asked the fleet for a rest may be called again.
    pub resting: Mutex<HashMap<String, Instant>>,
}

pub struct StepContext {
    pub lease: Lease,
    pub services: Arc<Services>,
    /// Asks the step to hand over at its next checkpoint.
    pub stopping: CancellationToken,
    pub(crate) sandboxes: Mutex<Vec<String>>,
    /// The first that the step opened, which is the one that its agent works in.
    pub(crate) workspace: OnceLock<Workspace>,
    pub(crate) desk: Desk,
}

impl Services {
    /// Never shortens a rest.
    pub fn note_rest(&self, provider: &str, rest: Duration) {
        let until = Instant::now() + rest;
        let mut resting = self.resting.lock().expect("no holder panics");
        resting
            .entry(provider.to_owned())
            .and_modify(|known| *known = until.max(*known))
            .or_insert(until);
    }

    pub(crate) fn rest_left(&self, provider: &str) -> Duration {
        let resting = self.resting.lock().expect("no holder panics");
        resting.get(provider).map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }
}

impl StepContext {
    pub fn new(lease: Lease, services: Arc<Services>, stopping: CancellationToken) -> Self {
        Self {
            lease,
            services,
            stopping,
            sandboxes: Mutex::default(),
            workspace: OnceLock::new(),
            desk: Desk::default(),
        }
    }

    pub fn job(&self) -> &Job {
        self.lease.job()
    }

    pub fn prompt<'a>(&'a self, name: &str, built_in: &'a str) -> &'a str {
        self.job()
            .prompts
            .get(name)
            .or(self.services.prompts.get(name))
            .map_or(built_in, String::as_str)
            .trim()
    }

    /// Shows watchers what the harness itself is doing.
    pub async fn announce(&self, action: &str) -> Result<()> {
        let cost_usd = self.lease.budget().await.spent.dollars();
        self.emit(self.action(action, cost_usd)).await
    }

    pub async fn notify(&self, text: &str) -> Result<()> {
        self.emit(self.notice(text)).await
    }

    pub fn mask(&self, text: String) -> String {
        self.services.runs.mask().apply(text)
    }

    pub(crate) fn action(&self, action: &str, cost_usd: Option<f64>) -> EventKind {
        let action = headline(&self.mask(action.to_owned()), 160);
        EventKind::Action {
            step: self.lease.id.name.clone(),
            role: self.lease.role(),
            action,
            cost_usd,
        }
    }

    pub(crate) fn notice(&self, text: &str) -> EventKind {
        EventKind::Notice {
            step: self.lease.id.name.clone(),
            text: headline(&self.mask(text.to_owned()), 500),
        }
    }

    /// Stores what is waiting in `batch`, and leaves it empty.
    pub(crate) async fn flush(&self, batch: &mut Batch) -> Result<()> {
        if !batch.is_empty() {
            self.lease.store(std::mem::take(batch)).await?;
        }
        Ok(())
    }

    /// Waits, unless the step is asked to hand over.
    pub(crate) async fn wait(&self, duration: Duration) -> Result<()> {
        self.stopping
            .run_until_cancelled(tokio::time::sleep(duration))
            .await
            .ok_or(Interrupt::HANDOVER)
    }

    async fn emit(&self, event: EventKind) -> Result<()> {
        let mut batch = Batch::default();
        batch.event(event);
        self.flush(&mut batch).await
    }
}
