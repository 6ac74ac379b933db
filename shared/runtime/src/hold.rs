//! Holds one step: keeps its lease alive while the role works, and settles it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{sync::OwnedSemaphorePermit, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, field::Empty};
use triyoke_broker::Queue;
use triyoke_domain::{Cap, Outcome, Release, Run, Status};
use triyoke_gateway::Gateway;
use triyoke_runs::{CapReached, Lease, RunsError, now};
use triyoke_step::{Interrupt, StepContext, Worker};
use triyoke_telemetry::{metrics, trace};

use crate::Node;

/// How soon a cancel or a pause is noticed.
const WATCH_EVERY: Duration = Duration::from_millis(400);
/// How long a paused run's step has to finish its turn, since a model call that is cut off is paid
/// for all the same.
const PAUSE_GRACE: Duration = Duration::from_secs(300);

/// A step that this worker holds. The role gets only its `context`.
struct HeldStep {
    lease: Arc<Lease>,
    context: Arc<StepContext>,
    gateway: Arc<Gateway>,
    /// Asks the role to hand over at its next checkpoint.
    stopping: CancellationToken,
}

impl HeldStep {
    fn new(node: &Node, lease: Lease, stopping: CancellationToken) -> Self {
        let lease = Arc::new(lease);
        let gateway = Arc::new(Gateway::default());
        let services = node.services.clone();
        let context = StepContext::new(lease.clone(), services, stopping.clone(), gateway.clone());
        Self {
            lease,
            context: Arc::new(context),
            gateway,
            stopping,
        }
    }
}

/// Works on a claimed step, and settles it.
///
/// `quarantine` is a suspect's turn on this worker, which it gives up once it has moved forward.
pub(crate) async fn until_settled(
    node: &Node,
    worker: &dyn Worker,
    lease: Lease,
    quarantine: Option<OwnedSemaphorePermit>,
    shutdown: &CancellationToken,
) {
    let waited = Duration::from_millis((now() - lease.step.queued_at).max(0) as u64);
    let span = span(&lease, waited);
    let _busy = metrics::step_claimed(lease.role(), waited);
    let step = HeldStep::new(node, lease, shutdown.child_token());
    let held = async {
        tracing::info!(attempt = step.lease.step.attempts, "claimed");
        let result = work(node, worker, &step, quarantine, shutdown).await;
        observe(&step.lease, &result);
        let (settled, ()) = tokio::join!(settle(&step, result), step.context.remove_sandboxes());
        match settled {
            Ok(()) => {}
            Err(RunsError::Fenced) => tracing::info!("the step is no longer this worker's"),
            Err(error) => tracing::warn!(%error, "cannot settle the step; its lease will lapse"),
        }
    };
    held.instrument(span).await;
}

/// Has the role work while the lease is renewed and the run is watched.
///
/// Whatever ends first drops the rest, which stops a model call or a command in flight.
async fn work(
    node: &Node,
    worker: &dyn Worker,
    step: &HeldStep,
    quarantine: Option<OwnedSemaphorePermit>,
    shutdown: &CancellationToken,
) -> Result<Outcome, Interrupt> {
    check_time(&step.lease, &step.lease.run).await?;
    step.context.app_model()?;
    let working = AssertUnwindSafe(worker.work(&step.context)).catch_unwind();
    let overdue = |signal: CancellationToken, grace| async move {
        signal.cancelled().await;
        sleep(grace).await;
    };
    let panicked = |_| Err(Interrupt::failure("the worker panicked; see its log"));
    let grace = node.settings.worker.grace;
    tokio::select! {
        result = working => result.unwrap_or_else(panicked),
        () = renew(&step.lease, quarantine) => Err(Interrupt::Fenced),
        interrupt = step.gateway.serve(&step.context) => Err(interrupt),
        interrupt = watch(step) => Err(interrupt),
        () = overdue(shutdown.clone(), grace) => Err(Interrupt::HANDOVER),
        () = overdue(step.stopping.clone(), PAUSE_GRACE.max(grace)) => Err(Interrupt::HANDOVER),
    }
}

/// Keeps renewing the lease. Returns when the lease is lost.
async fn renew(lease: &Lease, mut quarantine: Option<OwnedSemaphorePermit>) {
    loop {
        sleep(lease.runs().timing().renew_every).await;
        if lease.has_progressed() {
            drop(quarantine.take());
        }
        match lease.renew().await {
            Ok(()) => {}
            Err(RunsError::Fenced) => return,
            Err(error) => tracing::warn!(%error, "cannot renew the lease"),
        }
    }
}

/// Reads the run again and again, until it gives a reason to stop.
async fn watch(step: &HeldStep) -> Interrupt {
    let lease = &step.lease;
    loop {
        sleep(WATCH_EVERY).await;
        match lease.runs().run(&lease.id.run).await {
            Ok(run) if run.status.is_final() => return Interrupt::Fenced,
            Ok(run) if run.status == Status::Paused || run.revision != lease.run.revision => {
                step.stopping.cancel()
            }
            Ok(run) => match check_time(lease, &run).await {
                Ok(()) => {}
                Err(interrupt) => return interrupt,
            },
            Err(RunsError::NotFound(_)) => return Interrupt::Fenced,
            Err(error) => tracing::warn!(%error, "cannot read the run"),
        }
    }
}

async fn check_time(lease: &Lease, run: &Run) -> Result<(), Interrupt> {
    let reached = |cap: Option<Duration>| cap.is_some_and(|cap| run.running_time(now()) >= cap);
    // The cap may have been raised since this step last saw it.
    if reached(lease.caps().time) && reached(lease.runs().budget(&run.id).await?.caps.time) {
        let reason =
            "the run has reached its cap on time; resume it with a higher --max-time".to_owned();
        return Err(Interrupt::Capped(CapReached {
            cap: Cap::Time,
            reason,
            wake_after: None,
        }));
    }
    Ok(())
}

async fn settle(step: &HeldStep, result: Result<Outcome, Interrupt>) -> Result<(), RunsError> {
    let lease = &step.lease;
    match &result {
        Ok(_) => tracing::info!("finished"),
        Err(interrupt) => tracing::info!(
            why = step.context.mask(format!("{interrupt:?}")),
            "interrupted"
        ),
    }
    match result {
        Ok(outcome) => lease.finish(outcome).await,
        Err(Interrupt::Release(release)) => lease.release(release).await,
        Err(Interrupt::Pause {
            kind,
            reason,
            wake_after,
        }) => lease.pause_run(kind, &reason, wake_after).await,
        Err(Interrupt::Capped(reached)) => lease.pause_at_cap(&reached).await,
        Err(Interrupt::NoRoom(bytes)) => lease.pause_for_room(bytes).await,
        Err(Interrupt::Abandon(reason)) => lease.abandon(&reason).await,
        Err(Interrupt::Fenced) => Err(RunsError::Fenced),
    }
}

fn span(lease: &Lease, waited: Duration) -> Span {
    let role = lease.role();
    let traceparent = lease.run.origin.traceparent.as_deref().unwrap_or_default();
    let span = tracing::info_span!(
        "step",
        otel.name = format!("invoke_agent {role}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = role.as_str(),
        gen_ai.conversation.id = %lease.id,
        run = %lease.id.run,
        step = lease.id.name,
        trace_id = trace::id(traceparent),
        triyoke.outcome = Empty,
    );
    trace::continue_after_queue(&span, traceparent, &Queue::steps(role).to_string(), waited);
    span
}

fn observe(lease: &Lease, result: &Result<Outcome, Interrupt>) {
    let (outcome, failed) = match result {
        Ok(_) => ("finished", false),
        Err(Interrupt::Release(Release::Handover)) => ("handover", false),
        Err(Interrupt::Pause { .. } | Interrupt::Capped(_) | Interrupt::NoRoom(_)) => {
            ("paused", false)
        }
        Err(Interrupt::Fenced) => ("fenced", false),
        Err(Interrupt::Release(Release::Outage { .. } | Release::HostDown { .. })) => {
            ("outage", true)
        }
        Err(Interrupt::Release(Release::Failure(_))) => ("failure", true),
        Err(Interrupt::Abandon(_)) => ("abandoned", true),
    };
    Span::current()
        .record("triyoke.outcome", outcome)
        .record("otel.status_code", failed.then_some("error"));
    metrics::step_ended(lease.role(), outcome);
}
