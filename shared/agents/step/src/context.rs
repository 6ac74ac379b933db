//! What a role is given to work on one step.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use triyoke_domain::{
    Budget, EventKind, Job, Policy, Progress, Role, Run, StepId, Task, text::headline,
};
use triyoke_extensions::Extensions;
use triyoke_model::{ModelInfo, Models};
use triyoke_runs::{Batch, JobRecord, Lease};
use triyoke_workspace::Workspace;

use crate::{
    interrupt::{Interrupt, Result},
    model_check::app_model,
    services::Services,
    settings::AgentSettings,
};

/// A role's view of the step that it works on. The lease and the store stay private, so that only
/// the runtime settles a step.
pub struct StepContext {
    pub(crate) lease: Arc<Lease>,
    pub(crate) services: Arc<Services>,
    /// Asks the step to hand over at its next checkpoint.
    stopping: CancellationToken,
    pub(crate) sandbox_setup: Arc<dyn SandboxSetup>,
    /// The ids of the sandboxes that are still to be removed.
    pub(crate) sandboxes: Mutex<Vec<String>>,
    pub(crate) workspace: OnceLock<Workspace>,
}

/// Prepares each sandbox of a step before the role gets it.
#[async_trait]
pub trait SandboxSetup: Send + Sync {
    async fn prepare(&self, step: &StepContext, workspace: &Workspace) -> Result<()>;
}

impl StepContext {
    pub fn new(
        lease: Arc<Lease>,
        services: Arc<Services>,
        stopping: CancellationToken,
        sandbox_setup: Arc<dyn SandboxSetup>,
    ) -> Self {
        Self {
            lease,
            services,
            stopping,
            sandbox_setup,
            sandboxes: Mutex::default(),
            workspace: OnceLock::new(),
        }
    }

    pub fn id(&self) -> &StepId {
        &self.lease.id
    }

    pub fn role(&self) -> Role {
        self.lease.role()
    }

    pub fn task(&self) -> &Task {
        self.lease.task()
    }

    pub fn job(&self) -> &Job {
        self.lease.job()
    }

    pub fn job_record(&self) -> &JobRecord {
        &self.lease.job_record
    }

    /// The run as it was when the step was claimed.
    pub fn run(&self) -> &Run {
        &self.lease.run
    }

    /// What the run's earlier steps have produced.
    pub fn progress(&self) -> &Progress {
        &self.lease.progress
    }

    pub fn tenant(&self) -> &str {
        &self.lease.run.origin.tenant
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.services.settings
    }

    pub fn policy(&self) -> &Policy {
        self.services.runs.policy()
    }

    pub fn models(&self) -> &Models {
        &self.services.models
    }

    pub fn extensions(&self) -> &Extensions {
        &self.services.extensions
    }

    pub fn egress(&self) -> &triyoke_egress::Policy {
        &self.services.egress
    }

    /// Whether the step has been asked to hand over.
    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// The run's budget as this worker last saw it.
    pub async fn budget(&self) -> Budget {
        self.lease.budget().await
    }

    /// The model that the job's app gets, if it gets one.
    pub fn app_model(&self) -> Result<Option<ModelInfo>> {
        app_model(self.models(), self.settings(), self.job()).map_err(Interrupt::blocked)
    }

    /// The prompt `name`: the job's, or else the operator's, or else `built_in`.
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

    /// Shows watchers something that they should know.
    pub async fn notify(&self, text: &str) -> Result<()> {
        self.emit(self.notice(text)).await
    }

    /// `text` without the operator's secrets, and the values of the job's variables.
    pub fn mask(&self, text: String) -> String {
        self.lease.runs().mask().apply(text)
    }

    /// The same for a tool's result. A generator writes back what it has read, so it must see a file
    /// as it is even where that holds a variable's value, such as `postgres`.
    pub fn mask_result(&self, text: String) -> String {
        match self.role() {
            Role::Generator => self.services.runs.mask().apply(text),
            _ => self.mask(text),
        }
    }

    /// The event that shows an action, for a batch that is stored later.
    pub fn action(&self, action: &str, cost_usd: Option<f64>) -> EventKind {
        let action = headline(&self.mask(action.to_owned()), 160);
        EventKind::Action {
            step: self.lease.id.name.clone(),
            role: self.lease.role(),
            action,
            cost_usd,
        }
    }

    /// The event that shows a notice, for a batch that is stored later.
    pub fn notice(&self, text: &str) -> EventKind {
        EventKind::Notice {
            step: self.lease.id.name.clone(),
            text: headline(&self.mask(text.to_owned()), 500),
        }
    }

    /// Stores what is waiting in `batch`, and leaves it empty.
    pub async fn flush(&self, batch: &mut Batch) -> Result<()> {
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
