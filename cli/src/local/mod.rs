//! The three workers in this process, for runs on this machine.

mod conclude;
mod start;

use std::{env, sync::Arc, time::Duration};

pub use conclude::conclude;
use futures::future::try_join_all;
pub use start::{LocalFlags, announce, resume, run};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use triyoke_agent::Worker;
use triyoke_domain::{DEFAULT_TENANT, Job, Mode, RunId};
use triyoke_model::{CallErrorKind, Model, Models};
use triyoke_runs::{Admission, RunDetail, Runs, RunsError, StepPhase};
use triyoke_runtime::{Node, Queues, Scope, Settings, Signals};

use crate::{
    exit::{CommandError, Result},
    memo::Memo,
    progress,
    terminal::{note, with_spinner},
};

/// How long steps get to stop. It is short, since someone who pressed Ctrl-C is waiting.
const GRACE: Duration = Duration::from_secs(2);
const HANDOVER_POLL: Duration = Duration::from_millis(100);
const INTERRUPTED: &str = "its command was interrupted";

/// The workers that a command runs in its own process.
pub struct LocalWorkers {
    pub node: Node,
}

/// One worker for each role.
pub fn workers(node: &Node) -> Vec<Arc<dyn Worker>> {
    let planner = planner_worker::Planner::new(node.courier.clone());
    vec![
        Arc::new(planner),
        Arc::new(generator_worker::Generator),
        Arc::new(evaluator_worker::Evaluator),
    ]
}

pub fn models(settings: &Settings) -> Result<Models> {
    Ok(Models::new(&settings.models, |name| env::var(name).ok())?)
}

/// Proves the key and the model's name at no cost.
pub async fn verify(model: &Model) -> Result<()> {
    match model.verify().await {
        Err(error) if !matches!(error.kind, CallErrorKind::RateLimited { .. }) => {
            Err(CommandError::refused(error.message))
        }
        _ => Ok(()),
    }
}

/// Whether a step is still at work. After a pause, steps finish their turns,
/// since a model call that is cut off is paid for all the same.
pub async fn has_running_step(runs: &Runs, id: &RunId) -> Result<bool> {
    Ok(runs
        .detail(id)
        .await?
        .steps
        .iter()
        .any(|step| step.phase == StepPhase::Running))
}

/// Ignores the refusal of a change to a run that has ended, as it may at any moment.
pub fn unless_ended(change: std::result::Result<(), RunsError>) -> Result<()> {
    match change {
        Err(RunsError::Illegal(_)) => Ok(()),
        change => Ok(change?),
    }
}

impl LocalWorkers {
    pub async fn open(mut settings: Settings) -> Result<Self> {
        settings.worker.grace = settings.worker.grace.min(GRACE);
        Ok(Self {
            node: Node::connect(settings, Queues::InProcess).await?,
        })
    }

    /// Makes sure of all that `job` needs, cheapest first: keys, models, the engine and the image.
    /// It spends nothing.
    pub async fn prepare(&self, job: &Job) -> Result<()> {
        let models = job
            .models()
            .into_iter()
            .map(|name| Ok(self.node.services.models.get(name)?));
        let models = models.collect::<Result<Vec<_>>>()?;
        self.node.runs().check_models(job, DEFAULT_TENANT)?;
        self.node.courier.check(job, DEFAULT_TENANT).await?;
        with_spinner(
            "Checking the model",
            try_join_all(models.iter().map(verify)),
        )
        .await?;
        if job.mode == Mode::Analyze {
            return Ok(());
        }
        Ok(with_spinner(
            "Preparing the sandbox image",
            self.node.prepare_sandboxes_for(job),
        )
        .await?)
    }

    /// Stores a new run with its memo, and carries it out.
    pub async fn start(&self, admission: Admission, memo: &Memo) -> Result<RunDetail> {
        let runs = self.node.runs();
        let mut signals = Signals::listen()?;
        let unreserve = |_: &_| {
            if let Some(out) = &memo.out {
                _ = std::fs::remove_dir(out.folder());
            }
        };
        let id = runs.create(admission).await.inspect_err(unreserve)?.id;
        memo.save(&self.node.settings, &id)?;
        announce(self, &id).await?;
        self.carry_out(&id, 0, &mut signals).await?;
        Ok(runs.detail(&id).await?)
    }

    /// Has the workers serve `scope` until `shutdown`.
    pub fn spawn(&self, scope: Scope, shutdown: &CancellationToken) -> JoinHandle<()> {
        let node = self.node.clone();
        let stop = shutdown.clone();
        tokio::spawn(async move { node.serve(workers(&node), scope, stop).await })
    }

    /// Works on one run and shows its events from position `from` on, until it ends or needs a
    /// person. The first signal pauses it, and a second stops waiting for its steps to be handed
    /// over.
    pub async fn carry_out(&self, id: &RunId, from: u64, signals: &mut Signals) -> Result<()> {
        let scope = Scope::none_yet();
        let shutdown = CancellationToken::new();
        scope.adopt(id);
        let working = self.spawn(scope, &shutdown);
        let outcome = tokio::select! {
            outcome = self.watch(id, from) => outcome,
            () = signals.next() => self.interrupt(id).await,
        };
        shutdown.cancel();
        let leaving = async {
            let _ = working.await;
            if let Err(error) = self.node.courier.flush(id).await {
                note(format!(
                    "The run's webhook or push is still to be sent: {error}"
                ));
            }
        };
        tokio::select! {
            () = leaving => {}
            () = signals.next() => {}
        }
        outcome
            .map_err(|error| error.at(format!("lost track of the run; try `triyoke resume {id}`")))
    }

    async fn watch(&self, id: &RunId, from: u64) -> Result<()> {
        let runs = self.node.runs();
        progress::follow(runs, id, from).await?;
        let handing_over = async {
            while has_running_step(runs, id).await? {
                tokio::time::sleep(HANDOVER_POLL).await;
            }
            Ok(())
        };
        with_spinner("Letting the steps finish their turns", handing_over).await
    }

    async fn interrupt(&self, id: &RunId) -> Result<()> {
        note("Pausing the run. Its work is kept.");
        unless_ended(self.node.runs().pause(id, INTERRUPTED).await)
    }
}
