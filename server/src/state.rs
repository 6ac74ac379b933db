//! What all handlers share, and what the program around the server adds.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use triyoke_client::ErrorKind;
use triyoke_domain::{AdmittedJob, Job, Origin};
use triyoke_runs::{Runs, Submission, Submitted};

use crate::{Problem, ServerSettings, Tokens};

const GIT_AT_ONCE: usize = 4;

/// What every handler can reach.
#[derive(Clone)]
pub struct AppState {
    pub runs: Runs,
    pub tokens: Tokens,
    pub settings: Arc<ServerSettings>,
    pub hooks: Hooks,
    /// Long answers end when it fires.
    pub shutdown: CancellationToken,
    /// Hold a permit while running git, which keeps a whole repository in memory.
    pub git_permits: Arc<Semaphore>,
}

/// What the program around the server adds to it. The default adds nothing.
#[derive(Clone)]
pub struct Hooks {
    check_job: Arc<JobCheck>,
    metrics: Arc<dyn Fn() -> String + Send + Sync>,
}

type JobCheck = dyn Fn(AdmittedJob, String) -> BoxFuture<'static, Result<(), String>> + Send + Sync;

impl AppState {
    pub(crate) fn new(
        runs: Runs,
        settings: &ServerSettings,
        hooks: Hooks,
        shutdown: CancellationToken,
    ) -> Self {
        let tokens = Tokens::new(runs.store()).with_operator(settings.token());
        let git_permits = Arc::new(Semaphore::new(GIT_AT_ONCE));
        Self {
            runs,
            tokens,
            settings: Arc::new(settings.clone()),
            hooks,
            shutdown,
            git_permits,
        }
    }

    /// The one way in for jobs, so that none skips the hook.
    pub async fn submit(&self, job: Job, origin: Origin) -> Result<Submitted, Problem> {
        let submission = Submission {
            job,
            origin,
            local_repo: None,
        };
        let admission = self.runs.admit(submission).await?;
        (self.hooks.check_job)(admission.job().clone(), admission.origin().tenant.clone())
            .await
            .map_err(|refusal| ErrorKind::Refused.because(refusal))?;
        Ok(self.runs.create(admission).await?)
    }
}

impl Hooks {
    /// `check` sees each admitted job and its tenant. Its error goes to the submitter.
    pub fn check_job<F>(
        self,
        check: impl Fn(AdmittedJob, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        Self {
            check_job: Arc::new(move |job, tenant| Box::pin(check(job, tenant))),
            ..self
        }
    }

    /// `metrics` gives OpenMetrics text for the end of `/metrics`, with or without its `# EOF`.
    pub fn metrics(self, metrics: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self {
            metrics: Arc::new(metrics),
            ..self
        }
    }

    pub(crate) fn more_metrics(&self) -> String {
        (self.metrics)()
    }
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            check_job: Arc::new(|_, _| Box::pin(async { Ok(()) })),
            metrics: Arc::new(String::new),
        }
    }
}
