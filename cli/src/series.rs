//! Many runs under one name and one cap. Giving the name again goes on with them, and repeats none that has ended.

use std::{sync::Mutex, time::Duration};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio_util::sync::CancellationToken;
use triyoke_domain::{Job, Origin, RunId, Status, job::check_usd};
use triyoke_runs::{NewCaps, RunDetail, Runs, RunsError, StepPhase, Submission};
use triyoke_runtime::{Node, Queues, Scope, Signals};

use crate::{
    context::Context,
    describe::cost,
    exit::{Failure, Result},
    local::{self, Workshop},
    terminal::{note, with_spinner},
};

const POLL: Duration = Duration::from_millis(250);
const MAX_NAME_BYTES: usize = 64;

pub struct Series {
    /// Also the label by which its runs are found, such as `calibration`.
    kind: &'static str,
    pub name: String,
    pub max_usd: f64,
    workshop: Workshop,
    /// The runs that this process works on. With a broker, other processes do.
    own: Option<Scope>,
}

/// One run of a series.
pub struct Member {
    /// Unique within the series. It is shown to the user and never to a model.
    pub name: String,
    pub submission: Submission,
}

impl Series {
    /// Without a name it makes a new one, and without a cap it takes the usual cap of one run.
    pub async fn open(context: &Context, kind: &'static str, name: Option<String>, cap: Option<f64>) -> Result<Self> {
        let name = name.unwrap_or_else(|| format!("{kind}-{}", triyoke_runs::now()));
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(Failure::refused(format!("--name must be 1 to {MAX_NAME_BYTES} letters, digits or -_.")));
        }
        let settings = context.settings.clone();
        let max_usd = cap.unwrap_or(settings.policy.default_max_usd);
        check_usd(max_usd)?;
        if settings.broker.amqp_url.is_some() {
            let workshop = Workshop { node: Node::connect(settings, Queues::Broker).await? };
            return Ok(Self { kind, name, max_usd, workshop, own: None });
        }
        if context.url.is_some() {
            note("These runs stay on this machine. To use a service's workers, set its Redis and RabbitMQ addresses.");
        }
        Ok(Self { kind, name, max_usd, workshop: Workshop::open(settings).await?, own: Some(Scope::none_yet()) })
    }

    pub fn runs(&self) -> &Runs {
        self.workshop.node.runs()
    }

    /// Makes sure of all that `job` needs. It spends nothing, and returns the job with its defaults filled in.
    pub async fn prepare(&self, job: &Job) -> Result<Job> {
        self.workshop.node.check_job(job)?;
        let job = self.runs().policy().admit(job.clone())?;
        if self.own.is_some() {
            self.workshop.prepare(&job).await?;
        }
        Ok(job)
    }

    /// Works on `parallel` members at a time, until each has ended or needs a person. A signal pauses them.
    /// The result is in the members' order, with `None` for those that a signal kept from starting.
    pub async fn carry_out(&self, members: Vec<Member>, parallel: usize) -> Result<Vec<Option<RunDetail>>> {
        let (mut signals, shutdown) = (Signals::listen()?, CancellationToken::new());
        let working = self.own.clone().map(|scope| {
            let (node, stop) = (self.workshop.node.clone(), shutdown.clone());
            tokio::spawn(async move { node.serve(local::workers(&node), scope, stop).await })
        });
        let ids: Vec<Mutex<Option<RunId>>> = members.iter().map(|_| Mutex::default()).collect();
        let attending = stream::iter(members.into_iter().zip(&ids)).map(|(member, id)| self.attend(member, id));
        let outcome = tokio::select! {
            outcome = attending.buffer_unordered(parallel).try_collect::<()>() => outcome,
            () = signals.next() => {
                note("Pausing the runs. Their work is kept.");
                Ok(())
            }
        };
        let ids: Vec<Option<RunId>> = ids.into_iter().map(|id| id.into_inner().expect("no holder panics")).collect();
        let paused = try_join_all(ids.iter().flatten().map(|id| self.pause(id))).await;
        shutdown.cancel();
        if let Some(working) = working {
            tokio::select! {
                _ = with_spinner("Removing the sandboxes", working) => {}
                () = signals.next() => {}
            }
        }
        outcome.and(paused)?;
        let mut details = Vec::new();
        for id in ids {
            details.push(if let Some(id) = id { Some(self.runs().detail(&id).await?) } else { None });
        }
        Ok(details)
    }

    async fn attend(&self, Member { name, submission }: Member, known: &Mutex<Option<RunId>>) -> Result<()> {
        let (runs, id) = (self.runs(), self.submit(&name, submission).await?);
        *known.lock().expect("no holder panics") = Some(id.clone());
        if !runs.run(&id).await?.status.is_final() {
            note(format!("{name}: run {id} starts"));
            self.own.iter().for_each(|scope| scope.adopt(&id));
            unless_ended(runs.set_shared_cap(&id, self.max_usd).await)?;
            unless_ended(runs.resume(&id, NewCaps::default()).await)?;
            runs.republish(&id).await?;
        }
        while !self.is_at_rest(&id).await? {
            tokio::time::sleep(POLL).await;
        }
        let run = runs.view(&id).await?;
        let reason = run.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        note(format!("{name}: run {id} {}, {}{reason}", run.status, cost(&run.model, run.cost_usd)));
        Ok(())
    }

    async fn submit(&self, member: &str, mut submission: Submission) -> Result<RunId> {
        let whole = format!("{}/{}", self.kind, self.name);
        let idempotency_key = Some(format!("{whole}/{member}"));
        submission.origin = Origin { idempotency_key, shared_cap: Some((whole, self.max_usd)), ..submission.origin };
        submission.job.labels.insert(self.kind.to_owned(), self.name.clone());
        match self.runs().submit(submission).await {
            Err(RunsError::KeyReused(_)) => Err(Failure::refused(format!(
                "{} ran {member} with another model, prompt or app; give those again, or choose a new --name",
                self.name
            ))),
            submitted => Ok(submitted?.id),
        }
    }

    /// After a pause, steps finish their turns: a model call that is cut off is paid for all the same.
    async fn is_at_rest(&self, id: &RunId) -> Result<bool> {
        let run = self.runs().view(id).await?;
        if run.status != Status::Paused || run.wakes_at.is_some() {
            return Ok(run.status.is_final());
        }
        Ok(self.runs().detail(id).await?.steps.iter().all(|step| step.phase != StepPhase::Running))
    }

    async fn pause(&self, id: &RunId) -> Result<()> {
        if self.is_at_rest(id).await? { Ok(()) } else { unless_ended(self.runs().pause(id, "interrupted").await) }
    }
}

/// A run may end at any moment, which leaves nothing to change.
fn unless_ended(change: std::result::Result<(), RunsError>) -> Result<()> {
    match change {
        Err(RunsError::Illegal(_)) => Ok(()),
        change => Ok(change?),
    }
}
