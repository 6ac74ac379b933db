//! What all handlers share, and what the program around the server adds.

use std::{net::SocketAddr, sync::Arc};

use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use triyoke_client::ErrorKind;
use triyoke_connection::Backend;
use triyoke_domain::{AdmittedJob, Job, Origin, Run};
use triyoke_egress::Policy;
use triyoke_runs::{Runs, Submission, Submitted};

use crate::{Problem, ServerSettings, Tokens, previews::Previews};

const GIT_AT_ONCE: usize = 4;

/// What every handler can reach.
#[derive(Clone)]
pub struct AppState {
    pub runs: Runs,
    pub tokens: Tokens,
    pub settings: Arc<ServerSettings>,
    pub hooks: Hooks,
    pub previews: Previews,
    /// Long answers end when it fires.
    pub shutdown: CancellationToken,
    /// Hold a permit while running git, which keeps a whole repository in memory.
    pub git_permits: Arc<Semaphore>,
}

/// What the program around the server adds to it. The default adds nothing.
#[derive(Clone)]
pub struct Hooks {
    check_job: Arc<JobCheck>,
    sandboxes: Arc<SandboxSource>,
    metrics: Arc<dyn Fn() -> String + Send + Sync>,
}

type JobCheck = dyn Fn(AdmittedJob, String) -> BoxFuture<'static, Result<(), String>> + Send + Sync;

type SandboxSource = dyn Fn(Run, Job) -> BoxFuture<'static, Sandboxes> + Send + Sync;
type Sandboxes = Result<(Arc<dyn Backend>, Policy), String>;

impl AppState {
    pub(crate) fn new(
        runs: Runs,
        settings: &ServerSettings,
        hooks: Hooks,
        bound: SocketAddr,
        shutdown: CancellationToken,
    ) -> Self {
        let tokens = Tokens::new(runs.store()).with_operator(settings.token());
        let git_permits = Arc::new(Semaphore::new(GIT_AT_ONCE));
        Self {
            runs,
            tokens,
            settings: Arc::new(settings.clone()),
            hooks,
            previews: Previews::new(settings, bound),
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

    /// `source` gives what starts the sandbox for a run's preview, and what that may reach.
    pub fn sandboxes<F>(self, source: impl Fn(Run, Job) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Sandboxes> + Send + 'static,
    {
        Self {
            sandboxes: Arc::new(move |run, job| Box::pin(source(run, job))),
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

    pub(crate) async fn sandboxes_for(&self, run: &Run, job: &Job) -> Sandboxes {
        (self.sandboxes)(run.clone(), job.clone()).await
    }

    pub(crate) fn more_metrics(&self) -> String {
        (self.metrics)()
    }
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            check_job: Arc::new(|_, _| Box::pin(async { Ok(()) })),
            sandboxes: Arc::new(|_, _| {
                Box::pin(async { Err("this server starts no sandboxes".into()) })
            }),
            metrics: Arc::new(String::new),
        }
    }
}
