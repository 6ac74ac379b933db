//! Many runs under one name and one cap. Giving the name again goes on with them, and repeats none
//! that has ended.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio_util::sync::CancellationToken;
use triyoke_domain::{AdmittedJob, DEFAULT_TENANT, Origin, RunId, Status, job::check_usd};
use triyoke_runs::{Filter, MAX_PAGE, NewCaps, RunDetail, RunView, Runs, RunsError, Submission};
use triyoke_runtime::{Node, Queues, Scope, Signals};

use crate::{
    context::Context,
    describe::cost,
    exit::{CommandError, Result},
    local::{LocalWorkers, has_running_step, unless_ended},
    memo::Memo,
    terminal::{note, with_spinner},
};

const POLL: Duration = Duration::from_millis(250);
const MAX_NAME_BYTES: usize = 64;

pub struct Series {
    /// Also the label by which its runs are found, such as `calibration`.
    kind: &'static str,
    pub name: String,
    pub max_usd: f64,
    workers: LocalWorkers,
    /// The runs that this process works on. With a broker, other processes do.
    own_runs: Option<Scope>,
    /// The runs are in this machine's store, though the settings name a server.
    kept_local: bool,
    /// Kept from the first runs on, so that no signal is missed between two lots of them.
    signals: Option<Signals>,
    /// A signal has come, or a person paused a run. From then on no run is started.
    pub interrupted: bool,
}

/// One run of a series.
pub struct Member {
    /// Unique within the series. It is shown to the user and never to a model.
    pub name: String,
    pub submission: Submission,
}

impl Series {
    /// Opens a series. Without a name it makes a new one.
    /// Without a cap it keeps its earlier one, or takes the usual cap of one run.
    pub async fn open(
        context: &Context,
        kind: &'static str,
        name: Option<String>,
        cap: Option<f64>,
    ) -> Result<Self> {
        let name = name.unwrap_or_else(|| format!("{kind}-{}", triyoke_runs::now()));
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(CommandError::refused(format!(
                "--name must be 1 to {MAX_NAME_BYTES} letters, digits or -_."
            )));
        }
        cap.map(check_usd).transpose()?;
        let settings = context.settings.clone();
        let max_usd = settings.policy.default_max_usd;
        let kept_local = context.url.is_some() && settings.store.redis_url.is_none();
        let (workers, own_runs) = match settings.broker.amqp_url {
            Some(_) => (
                LocalWorkers {
                    node: Node::connect(settings, Queues::Broker).await?,
                },
                None,
            ),
            None => (LocalWorkers::open(settings).await?, Some(Scope::none_yet())),
        };
        if own_runs.is_some() && context.url.is_some() {
            note(
                "These runs stay on this machine. To use a service's workers, set its Redis and RabbitMQ addresses.",
            );
        }
        let series = Self {
            kind,
            name,
            max_usd,
            workers,
            own_runs,
            kept_local,
            signals: None,
            interrupted: false,
        };
        let max_usd = cap.or(series.last_cap().await?).unwrap_or(max_usd);
        Ok(Self { max_usd, ..series })
    }

    pub fn runs(&self) -> &Runs {
        self.workers.node.runs()
    }

    /// Makes sure of all that `job` needs. It spends nothing.
    pub async fn prepare(&self, job: &AdmittedJob) -> Result<()> {
        self.workers.node.check_job(job, DEFAULT_TENANT)?;
        if self.own_runs.is_some() {
            self.workers.prepare(job).await?;
        }
        Ok(())
    }

    /// Works on `parallel` members at a time, until each has ended or needs a person. A signal
    /// pauses them. The result is in the members' order, with `None` for those that have never
    /// started.
    pub async fn carry_out(
        &mut self,
        members: Vec<Member>,
        parallel: usize,
    ) -> Result<Vec<Option<RunDetail>>> {
        let members: Vec<Member> = members
            .into_iter()
            .map(|member| self.with_series_origin(member))
            .collect();
        let origins: Vec<Origin> = members
            .iter()
            .map(|member| member.submission.origin.clone())
            .collect();
        if !self.interrupted {
            if self.signals.is_none() {
                self.adopt_earlier_runs().await?;
            }
            let mut signals = self.signals.take().map_or_else(Signals::listen, Ok)?;
            self.interrupted = self.work(members, parallel, &origins, &mut signals).await?;
            self.signals = Some(signals);
        }
        let mut details = Vec::new();
        for id in self.started(&origins).await? {
            details.push(if let Some(id) = id {
                Some(self.runs().detail(&id).await?)
            } else {
                None
            });
        }
        Ok(details)
    }

    /// Runs the members, and returns whether a signal came.
    async fn work(
        &self,
        members: Vec<Member>,
        parallel: usize,
        origins: &[Origin],
        signals: &mut Signals,
    ) -> Result<bool> {
        let shutdown = CancellationToken::new();
        let working = self
            .own_runs
            .clone()
            .map(|scope| self.workers.spawn(scope, &shutdown));
        let running = stream::iter(members)
            .map(|member| self.run_member(member))
            .buffer_unordered(parallel);
        let mut interrupted = tokio::select! {
            biased;
            () = signals.next() => {
                note("Pausing the runs. Their work is kept.");
                Ok(true)
            }
            outcome = running.try_collect::<()>() => outcome.map(|()| false),
        };
        let pausing = async {
            try_join_all(
                self.started(origins)
                    .await?
                    .iter()
                    .flatten()
                    .map(|id| self.pause(id)),
            )
            .await
        };
        let paused = pausing.await;
        shutdown.cancel();
        if let Some(working) = working {
            tokio::select! {
                _ = with_spinner("Removing the sandboxes", working) => {}
                () = signals.next() => interrupted = interrupted.map(|_| true),
            }
        }
        interrupted.and_then(|interrupted| paused.map(|_| interrupted))
    }

    async fn started(&self, origins: &[Origin]) -> Result<Vec<Option<RunId>>> {
        Ok(try_join_all(origins.iter().map(|origin| self.runs().started_by(origin))).await?)
    }

    async fn earlier_runs(&self) -> Result<Vec<RunView>> {
        let labels = [(self.kind.to_owned(), self.name.clone())].into();
        let filter = Filter {
            tenant: Some(DEFAULT_TENANT.to_owned()),
            labels,
            ..Filter::default()
        };
        let mut runs = Vec::new();
        let mut cursor = None;
        loop {
            let page = self
                .runs()
                .list(&filter, cursor.as_deref(), MAX_PAGE)
                .await?;
            runs.extend(page.runs);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(runs);
            }
        }
    }

    /// Gives earlier runs that have not ended the cap, and pauses and adopts those of this machine.
    ///
    /// A killed command leaves steps that hold part of the cap, also of runs that are no longer
    /// wanted. The sweep frees those once it has adopted their runs, and the pause keeps them from
    /// being worked on.
    async fn adopt_earlier_runs(&self) -> Result<()> {
        for run in self
            .earlier_runs()
            .await?
            .iter()
            .filter(|run| !run.status.is_final())
        {
            self.runs().set_shared_cap(&run.id, self.max_usd).await?;
            if let Some(scope) = &self.own_runs {
                self.pause(&run.id).await?;
                scope.adopt(&run.id);
            }
        }
        Ok(())
    }

    /// The cap of the last command under this name. Each tells its cap to the runs that have not
    /// ended.
    async fn last_cap(&self) -> Result<Option<f64>> {
        let runs = self.earlier_runs().await?.into_iter();
        let Some(last) =
            runs.max_by_key(|run| (run.finished_at.is_none(), run.finished_at.clone()))
        else {
            return Ok(None);
        };
        Ok(self
            .runs()
            .run(&last.id)
            .await?
            .origin
            .shared_cap
            .map(|(_, cap)| cap))
    }

    fn with_series_origin(
        &self,
        Member {
            name,
            mut submission,
        }: Member,
    ) -> Member {
        let whole = format!("{}/{}", self.kind, self.name);
        let idempotency_key = Some(format!("{whole}/{name}"));
        submission.origin = Origin {
            idempotency_key,
            shared_cap: Some((whole, self.max_usd)),
            ..submission.origin
        };
        submission
            .job
            .labels
            .insert(self.kind.to_owned(), self.name.clone());
        Member { name, submission }
    }

    async fn run_member(&self, Member { name, submission }: Member) -> Result<()> {
        let runs = self.runs();
        let id = self.submit(&name, submission).await?;
        if self.kept_local {
            Memo {
                kept_local: true,
                ..Memo::default()
            }
            .save(&self.workers.node.settings, &id)?;
        }
        if !runs.run(&id).await?.status.is_final() {
            note(format!("{name}: run {id} starts"));
            if let Some(scope) = &self.own_runs {
                scope.adopt(&id);
            }
            unless_ended(runs.resume(&id, NewCaps::default()).await)?;
            runs.republish(&id).await?;
        }
        while !self.has_stopped(&id).await? {
            tokio::time::sleep(POLL).await;
        }
        let run = runs.view(&id).await?;
        let reason = run
            .reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        note(format!(
            "{name}: run {id} {}, {}{reason}",
            run.status,
            cost(&run.model, run.cost_usd)
        ));
        Ok(())
    }

    async fn submit(&self, member: &str, submission: Submission) -> Result<RunId> {
        match self.runs().submit(submission).await {
            Err(RunsError::KeyReused(_)) => Err(CommandError::refused(format!(
                "{} ran {member} with another model, prompt or app; give those again, or choose a new --name",
                self.name
            ))),
            submitted => Ok(submitted?.id),
        }
    }

    async fn has_stopped(&self, id: &RunId) -> Result<bool> {
        let run = self.runs().view(id).await?;
        if run.status != Status::Paused || run.wakes_at.is_some() {
            return Ok(run.status.is_final());
        }
        Ok(!has_running_step(self.runs(), id).await?)
    }

    async fn pause(&self, id: &RunId) -> Result<()> {
        if self.has_stopped(id).await? {
            Ok(())
        } else {
            unless_ended(self.runs().pause(id, "interrupted").await)
        }
    }
}
