//! Model calls of the app that is being built, for jobs with `ai_features`.
//!
//! A sandbox's endpoint only passes calls to the step, which makes them as a part of its own work. So they end with the
//! step, and what stops one of them, such as the cap, interrupts the step before the app can be blamed for it.

mod endpoint;

use std::future::pending;

use endpoint::Endpoint;
use futures::{TryStreamExt, stream};
use tokio::sync::{Mutex, mpsc, oneshot};
use tracing::Instrument;
use triyoke_connection::Sandbox;
use triyoke_domain::{Job, JobError, Release, Role};
use triyoke_model::{
    AppCall, CallError, CallErrorKind, Forwarded, Model, ModelInfo, Models, Protocol,
};
use triyoke_runs::Batch;

use crate::{
    AgentSettings, Interrupt, Result, Services, StepContext, observing::Chat, spending::charge,
};

const AT_ONCE: usize = 4;
/// Apps do not wait long, so an outage is taken for one sooner than in the agent's own calls.
const RETRIES: u32 = 2;
const NO_KEY: &str = "added-by-the-worker";

pub(crate) struct Desk {
    inbox: mpsc::Sender<Order>,
    orders: Mutex<mpsc::Receiver<Order>>,
}

struct Order {
    call: AppCall,
    reply: oneshot::Sender<Forwarded>,
}

impl Default for Desk {
    fn default() -> Self {
        let (inbox, orders) = mpsc::channel(1);
        Self {
            inbox,
            orders: Mutex::new(orders),
        }
    }
}

/// The model that the job's app gets, if it gets one.
pub(crate) fn of_job(
    models: &Models,
    settings: &AgentSettings,
    job: &Job,
) -> Result<Option<ModelInfo>, JobError> {
    if !job.ai_features {
        return Ok(None);
    }
    let name = settings
        .app_model
        .as_deref()
        .unwrap_or(job.model_for(Role::Generator));
    let info = models
        .describe(name)
        .map_err(|error| JobError(format!("ai_features: {error}")))?;
    if info.protocol != Protocol::Anthropic {
        let remedy =
            "give the generator a model that does, or have the operator set agent.app_model";
        return Err(JobError(format!(
            "ai_features: {name} does not speak the Anthropic Messages API; {remedy}"
        )));
    }
    Ok(Some(info))
}

impl Services {
    /// The model that the job's app gets, if it gets one.
    pub fn app_model(&self, job: &Job) -> Result<Option<ModelInfo>, JobError> {
        of_job(&self.models, &self.settings, job)
    }
}

impl StepContext {
    /// Makes the app's calls for as long as it is polled, and returns only to interrupt the step.
    pub async fn serve_app(&self) -> Interrupt {
        let mut orders = self.desk.orders.lock().await;
        let orders =
            stream::poll_fn(|context| orders.poll_recv(context).map(|order| order.map(Ok)));
        match orders
            .try_for_each_concurrent(AT_ONCE, |order| self.fill(order))
            .await
        {
            Err(interrupt) => interrupt,
            Ok(()) => pending().await,
        }
    }

    pub(crate) async fn offer_app_model(&self, sandbox: &Sandbox) -> Result<()> {
        let Some(info) = self.app_model()? else {
            return Ok(());
        };
        let port = sandbox
            .serve_port(0, Endpoint::new(self.desk.inbox.clone()))
            .await?;
        sandbox.set_env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}"));
        sandbox.set_env("ANTHROPIC_API_KEY", NO_KEY);
        sandbox.set_env("ANTHROPIC_MODEL", info.name);
        Ok(())
    }

    /// Also a check for each step to begin with, since not every way to submit a job knows the workers' settings.
    pub fn app_model(&self) -> Result<Option<ModelInfo>> {
        self.services
            .app_model(self.job())
            .map_err(Interrupt::blocked)
    }

    async fn fill(&self, Order { call, reply }: Order) -> Result<()> {
        let Some(info) = self.app_model()?.filter(|_| !reply.is_closed()) else {
            return Ok(());
        };
        let model = self.services.models.look_up(&info.id()).await?;
        let settings = &self.services.settings;
        let mut retries = 0;
        loop {
            let CallError { kind, message, .. } = match self.forward(&model, call.clone()).await? {
                Ok(answer) => {
                    let _ = reply.send(answer);
                    return Ok(());
                }
                Err(failure) => failure,
            };
            let cause = format!("a model call of the app failed: {message}");
            match kind {
                CallErrorKind::Auth => return Err(Interrupt::blocked(cause)),
                CallErrorKind::Transient { retry_after }
                | CallErrorKind::RateLimited { retry_after } => {
                    let wait = settings.backoff(retries, retry_after);
                    if retries >= RETRIES || wait > settings.longest_wait {
                        let at_least = wait.max(settings.outage_pause);
                        return Err(Interrupt::Release(Release::Outage { cause, at_least }));
                    }
                    self.wait(wait).await?;
                    retries += 1;
                }
                _ => {
                    return Err(Interrupt::Release(Release::Outage {
                        cause,
                        at_least: settings.outage_pause,
                    }));
                }
            }
        }
    }

    /// Reserves, calls and settles once. A failure is never the app's fault: the app is told its own mistakes.
    async fn forward(&self, model: &Model, call: AppCall) -> Result<Result<Forwarded, CallError>> {
        let info = model.info();
        let wanted = call.max_tokens.clamp(
            1,
            info.max_output
                .min(self.services.settings.max_reply_tokens)
                .max(1),
        );
        let (ticket, max_tokens) = self
            .reserve_call(info, call.most_tokens, wanted, &mut Batch::default())
            .await?;
        let chat = Chat::begin(self, "app", info, max_tokens);
        let result = model
            .forward(call, max_tokens)
            .instrument(chat.span.clone())
            .await;
        let billing = result
            .as_ref()
            .map_or_else(|failure| failure.billing, |answer| answer.billing);
        let charge = charge(info, billing, max_tokens);
        let failure = result.as_ref().map_or_else(
            |failure| Some(failure.clone()),
            |answer| answer.failure.clone(),
        );
        chat.end(charge, failure.as_ref().map(|failure| &failure.kind));

        let mut batch = Batch::default();
        batch.event(self.action(&format!("the app called {}", info.id()), None));
        self.lease.settle(ticket, charge, batch).await?;
        let is_apps_own = |kind| {
            matches!(
                kind,
                CallErrorKind::Invalid
                    | CallErrorKind::Overflow
                    | CallErrorKind::Unbound
                    | CallErrorKind::Refused
            )
        };
        Ok(failure
            .filter(|failure| !is_apps_own(failure.kind))
            .map_or(result, Err))
    }
}
