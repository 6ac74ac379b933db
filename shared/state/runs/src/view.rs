//! Runs as users see them, in the CLI's JSON and the HTTP API alike.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::{
    Budget, Cap, Delivery, Finished, Job, Millis, Mode, Outcome, PauseKind, Progress, Role, Run,
    RunId, Spend, Status, Step, StepState,
};

use crate::{Result, Runs, RunsError, now};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub id: RunId,
    pub status: Status,
    pub reason: Option<String>,
    pub mode: Mode,
    pub rounds: u32,
    /// What providers have reported. Null if a model's price is unknown.
    pub cost_usd: Option<f64>,
    pub commit: Option<String>,
    pub title: String,
    pub tenant: String,
    pub model: String,
    pub labels: BTreeMap<String, String>,
    pub paused_for: Option<PauseKind>,
    /// When a paused run goes on by itself. Times are RFC 3339.
    pub wakes_at: Option<String>,
    pub max_usd: f64,
    /// The worst case of calls that ended with no usage reported. It counts against the cap too.
    pub unconfirmed_usd: f64,
    pub turns: u64,
    pub tokens: Tokens,
    pub live_steps: Vec<String>,
    pub created_at: String,
    pub finished_at: Option<String>,
    pub running_seconds: f64,
    /// How the push stands, once a job with `deliver` has ended with an app to push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// The name of its app, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// The share of prompt tokens that were read from the cache, from 0 to 1.
    pub cache_share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    pub name: String,
    pub role: Option<Role>,
    pub phase: StepPhase,
    pub worker: Option<String>,
    pub summary: Option<String>,
    pub started_at: Option<String>,
    pub seconds: f64,
    pub turns: u64,
    pub cost_usd: Option<f64>,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepPhase {
    Queued,
    Running,
    Ended,
    /// The run ended before the step did.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: RunView,
    /// Its `webhook` is only the host.
    pub job: Job,
    /// How many criteria the run has, and where they came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub criteria: Option<String>,
    /// The cap that the run is paused at, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cap_reached: Option<Cap>,
    pub steps: Vec<StepView>,
    pub artifacts: Progress,
}

impl Runs {
    pub async fn view(&self, id: &RunId) -> Result<RunView> {
        let (run, budget) = self.run_with_budget(id).await?;
        Ok(RunView::of(&run, &budget, now()))
    }

    pub async fn detail(&self, id: &RunId) -> Result<RunDetail> {
        let (run, budget) = self.run_with_budget(id).await?;
        let (job_record, artifacts, results) =
            tokio::try_join!(self.job_record(id), self.progress(id), self.results(id))?;
        let mut steps: Vec<StepView> = results.iter().map(StepView::ended).collect();
        for name in run
            .live_steps
            .iter()
            .filter(|name| results.iter().all(|ended| ended.name != **name))
        {
            let spend = budget.by_step.get(name).copied().unwrap_or_default();
            steps.extend(
                self.step(&id.step(name))
                    .await?
                    .map(|(step, _)| StepView::live(name, &step, spend)),
            );
        }
        let criteria = job_record.job.criteria_account(artifacts.spec.as_ref());
        Ok(RunDetail {
            run: RunView::of(&run, &budget, now()),
            job: job_record.job.shown(),
            criteria,
            cap_reached: run.pause.and_then(|pause| pause.cap),
            steps,
            artifacts,
        })
    }

    /// Who holds each of a run's live steps, without their spend.
    pub async fn live_steps(&self, run: &RunView) -> Result<Vec<StepView>> {
        let mut steps = Vec::new();
        for name in &run.live_steps {
            let step = self.step(&run.id.step(name)).await?;
            steps.extend(step.map(|(step, _)| StepView::live(name, &step, Spend::default())));
        }
        Ok(steps)
    }

    async fn run_with_budget(&self, id: &RunId) -> Result<(Run, Budget)> {
        self.runs_with_budgets(std::slice::from_ref(id))
            .await?
            .pop()
            .ok_or_else(|| RunsError::NotFound(id.clone()))
    }
}

impl RunView {
    pub(crate) fn of(run: &Run, budget: &Budget, now: Millis) -> Self {
        Self {
            id: run.id.clone(),
            status: run.status,
            reason: run.reason.clone(),
            mode: run.mode,
            rounds: run.rounds,
            cost_usd: budget.spent.dollars(),
            commit: run.commit.clone(),
            title: run.title.clone(),
            tenant: run.origin.tenant.clone(),
            model: run.model.clone(),
            labels: run.labels.clone(),
            paused_for: run.pause.as_ref().map(|pause| pause.kind),
            wakes_at: run
                .pause
                .as_ref()
                .and_then(|pause| pause.wake_at)
                .map(rfc3339),
            max_usd: budget.caps.usd.dollars(),
            unconfirmed_usd: budget.unconfirmed.usd.dollars(),
            turns: budget.spent.calls,
            tokens: Tokens::of(budget.spent),
            live_steps: run.live_steps.clone(),
            created_at: rfc3339(run.created_at),
            finished_at: run.finished_at.map(rfc3339),
            running_seconds: run.running_time(now).as_secs_f64(),
            delivery: run.delivery.clone(),
            app: run.app.as_ref().map(|app| app.name.clone()),
        }
    }
}

impl StepView {
    fn ended(step: &Finished) -> Self {
        let phase = if step.outcome == Outcome::Stopped {
            StepPhase::Stopped
        } else {
            StepPhase::Ended
        };
        let summary = Some(step.outcome.gist());
        Self {
            phase,
            summary,
            ..Self::of(
                &step.name,
                step.role,
                step.started_at,
                step.finished_at,
                step.spend,
            )
        }
    }

    fn live(name: &str, step: &Step, spend: Spend) -> Self {
        let (phase, worker) = match &step.state {
            StepState::Queued { .. } => (StepPhase::Queued, None),
            StepState::Leased { worker } => (StepPhase::Running, Some(worker.clone())),
        };
        Self {
            phase,
            worker,
            ..Self::of(name, Some(step.task.role()), step.started_at, now(), spend)
        }
    }

    fn of(
        name: &str,
        role: Option<Role>,
        started_at: Option<Millis>,
        until: Millis,
        spend: Spend,
    ) -> Self {
        Self {
            name: name.to_owned(),
            role,
            phase: StepPhase::Ended,
            worker: None,
            summary: None,
            started_at: started_at.map(rfc3339),
            seconds: started_at.map_or(0.0, |since| (until - since).max(0) as f64 / 1e3),
            turns: spend.calls,
            cost_usd: spend.dollars(),
            tokens: Tokens::of(spend),
        }
    }
}

impl Tokens {
    fn of(
        Spend {
            input,
            cache_read,
            cache_write,
            output,
            ..
        }: Spend,
    ) -> Self {
        let prompt = input as f64 + cache_read as f64 + cache_write as f64;
        Self {
            input,
            cache_read,
            cache_write,
            output,
            cache_share: cache_read as f64 / prompt.max(1.0),
        }
    }
}

pub(crate) fn rfc3339(at: Millis) -> String {
    jiff::Timestamp::from_millisecond(at)
        .unwrap_or_default()
        .to_string()
}
