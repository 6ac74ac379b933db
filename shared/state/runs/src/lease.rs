//! A worker's hold on one step, through which all of its writes go.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use triyoke_domain::{
    AfterRelease, Budget, Caps, Ending, EventKind, Job, Millis, Outcome, Pause, PauseKind,
    Progress, Release, Role, Run, Status, Step, StepId, Task,
    text::{excerpt, headline, inert},
};
use triyoke_store::{Committed, Require, Score, Version, Write};

use crate::{Batch, JobRecord, Result, Runs, RunsError, edit::Edit, format, keys, now, turns};

/// What a pause's reason may hold of a cause and of a log. Lists read many runs, so their records
/// stay small.
const CAUSE_CHARS: usize = 600;
const LOG_BYTES: usize = 3000;

/// All that a queue carries. A duplicate is harmless, since a step can be claimed only while it is
/// queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepMessage {
    pub step: StepId,
}

/// A worker's hold on one step.
///
/// Guarantee: once the step has been taken over or its run has ended, every write fails with
/// [`RunsError::Fenced`], atomically.
pub struct Lease {
    pub id: StepId,
    /// The step and its run as they were at the claim.
    pub step: Step,
    pub run: Run,
    pub job_record: JobRecord,
    pub progress: Progress,
    pub(crate) runs: Runs,
    /// The budget as this worker last saw it, which saves a read before each write.
    pub(crate) budget: Mutex<(Budget, Version)>,
    caps: Caps,
    token: Version,
    progressed: tokio::sync::OnceCell<()>,
}

/// What comes of trying to claim a step.
pub enum ClaimOutcome {
    Granted(Box<Lease>),
    /// The step is held, over or paused.
    Unavailable,
    /// The step waits, and has failed too often in a row to be held beside others like it.
    Suspect,
}

impl Runs {
    /// Claims a step. None if it is held, over or paused, which makes the message a duplicate.
    pub async fn claim(&self, id: &StepId, worker: &str) -> Result<Option<Lease>> {
        match self.try_claim(id, worker, true).await? {
            ClaimOutcome::Granted(lease) => Ok(Some(*lease)),
            ClaimOutcome::Unavailable | ClaimOutcome::Suspect => Ok(None),
        }
    }

    /// Claims a step, but leaves one as it is that may be what kills its workers.
    pub async fn claim_unless_suspect(&self, id: &StepId, worker: &str) -> Result<ClaimOutcome> {
        self.try_claim(id, worker, false).await
    }

    async fn try_claim(
        &self,
        id: &StepId,
        worker: &str,
        takes_suspect: bool,
    ) -> Result<ClaimOutcome> {
        loop {
            let needed = [
                keys::step(id),
                keys::job_record(&id.run),
                keys::progress(&id.run),
                keys::rounds(&id.run),
                keys::budget(&id.run),
            ];
            let mut edit = match Edit::open_with(self, &id.run, needed).await {
                Err(RunsError::NotFound(_)) => return Ok(ClaimOutcome::Unavailable),
                other => other?,
            };
            let Some((mut step, _)) = edit
                .step(&id.name)
                .await?
                .filter(|(step, _)| step.is_queued())
            else {
                return Ok(ClaimOutcome::Unavailable);
            };
            if !edit.run.counts_as_running {
                return Ok(ClaimOutcome::Unavailable);
            }
            if step.is_suspect() && !takes_suspect {
                return Ok(ClaimOutcome::Suspect);
            }
            let job_record: JobRecord = edit.of_run(keys::job_record).await?.0;
            let runs = Self {
                mask: job_record.job.masking_env(&self.mask),
                ..self.clone()
            };
            let progress = edit.progress().await?;
            let budget = edit.of_run::<Budget>(keys::budget).await?;
            step.claim(worker, edit.now);
            edit.run.start(edit.now);
            let role = step.task.role();
            let token = edit.put(keys::step(id), &step);
            edit.writes.extend(self.renewal(role, id));
            edit.writes
                .extend(turns::take(role, &edit.run.origin.tenant, id));
            edit.event(EventKind::StepStarted {
                step: id.name.clone(),
                role,
                worker: worker.to_owned(),
            });
            let run = edit.run.clone();
            if edit.commit().await? {
                return Ok(ClaimOutcome::Granted(Box::new(Lease {
                    id: id.clone(),
                    step,
                    run,
                    job_record,
                    progress,
                    runs,
                    caps: budget.0.caps,
                    budget: Mutex::new(budget),
                    token,
                    progressed: Default::default(),
                })));
            }
        }
    }

    /// Keeps a step's lease for its whole term, and the run's clock going until the next renewal is
    /// due.
    fn renewal(&self, role: Role, step: &StepId) -> [Write; 2] {
        let until = now() + self.timing.renew_every.as_millis() as Millis;
        let key = keys::at_work_until(&step.run);
        let at_work = Write::Put {
            key,
            version: Version::new(),
            value: format::encode(&until),
        };
        [due_after(role, step, self.timing.ttl), at_work]
    }
}

impl Lease {
    pub fn task(&self) -> &Task {
        &self.step.task
    }

    pub fn role(&self) -> Role {
        self.step.task.role()
    }

    pub fn job(&self) -> &Job {
        &self.job_record.job
    }

    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    /// The run's caps, as they were at the claim.
    pub fn caps(&self) -> Caps {
        self.caps
    }

    pub fn token(&self) -> String {
        self.token.to_string()
    }

    pub async fn renew(&self) -> Result<()> {
        self.write(self.runs.renewal(self.role(), &self.id).into())
            .await
    }

    pub async fn store(&self, batch: Batch) -> Result<()> {
        unless_fenced(
            self.commit_work(&[self.fence()], batch.into_writes(&self.id))
                .await?,
        )
    }

    /// Clears the count of failed attempts, once the step has shown that it can move forward.
    pub async fn note_progress(&self) -> Result<()> {
        let note = || async {
            let mut step = self.step.clone();
            if !step.note_progress() {
                return Ok(());
            }
            self.write(vec![Write::Put {
                key: keys::step(&self.id),
                version: self.token,
                value: format::encode(&step),
            }])
            .await
        };
        self.progressed.get_or_try_init(note).await.copied()
    }

    pub fn has_progressed(&self) -> bool {
        self.progressed.initialized()
    }

    /// Stores the outcome together with the steps that follow from it, and then publishes those.
    pub async fn finish(&self, outcome: Outcome) -> Result<()> {
        loop {
            let (mut edit, step) = self.edit().await?;
            let mut results = self.runs.results(&self.id.run).await?;
            let progress = edit.progress().await?;
            results.push(
                edit.finish_step(&self.id.name, Some(&step), outcome.clone())
                    .await?,
            );
            edit.advance(self.job(), &results, &progress).await?;
            let verdicts: Vec<bool> = edit
                .changes
                .iter()
                .filter_map(crate::Change::verdict)
                .collect();
            if edit.commit().await? {
                verdicts
                    .into_iter()
                    .for_each(triyoke_telemetry::metrics::verdict);
                return Ok(());
            }
        }
    }

    pub async fn release(&self, release: Release) -> Result<()> {
        Edit::until_committed(|| async {
            let (mut edit, step) = self.edit().await?;
            edit.release(&self.id.name, step, release.clone()).await?;
            Ok(edit)
        })
        .await
    }

    /// Pauses the run, with all work kept, and hands the step back.
    pub async fn pause_run(
        &self,
        kind: PauseKind,
        reason: &str,
        wake_after: Option<Duration>,
    ) -> Result<()> {
        Edit::until_committed(|| async {
            let (mut edit, step) = self.edit().await?;
            edit.pause(kind, reason, wake_after)?;
            edit.release(&self.id.name, step, Release::Handover).await?;
            Ok(edit)
        })
        .await
    }

    /// Ends the run as `error`, for a fault that no further attempt can mend.
    pub async fn abandon(&self, reason: &str) -> Result<()> {
        Edit::until_committed(|| async {
            let (mut edit, _) = self.edit().await?;
            edit.give_up(&self.id.name, reason).await?;
            Ok(edit)
        })
        .await
    }

    pub(crate) fn fence(&self) -> Require {
        Require::Version {
            key: keys::step(&self.id),
            version: self.token,
        }
    }

    /// Commits the lease's own upkeep, which takes no further room.
    async fn write(&self, writes: Vec<Write>) -> Result<()> {
        unless_fenced(
            self.runs
                .store
                .commit_even_if_full(&[self.fence()], writes)
                .await?,
        )
    }

    pub(crate) async fn edit(&self) -> Result<(Edit<'_>, Step)> {
        let run = &self.id.run;
        let needed = [
            keys::step(&self.id),
            keys::progress(run),
            keys::rounds(run),
            keys::budget(run),
            keys::downloads(run),
        ];
        let mut edit = match Edit::open_with(&self.runs, run, needed).await {
            Err(RunsError::NotFound(_)) => return Err(RunsError::Fenced),
            other => other?,
        };
        match edit.step(&self.id.name).await? {
            Some((step, version)) if version == self.token => Ok((edit, step)),
            _ => Err(RunsError::Fenced),
        }
    }
}

impl Edit<'_> {
    pub(crate) async fn release(
        &mut self,
        name: &str,
        mut step: Step,
        release: Release,
    ) -> Result<()> {
        self.forfeit_calls(name).await?;
        if let Release::Failure(cause)
        | Release::Outage { cause, .. }
        | Release::HostDown { cause, .. } = &release
        {
            self.notice(name, cause);
        }
        match step.release(release, self.now) {
            AfterRelease::Retry(delay) => self.queue(name, &step, delay),
            AfterRelease::Sleep(wait, reason) => {
                self.pause(PauseKind::Outage, &reason, Some(wait))?;
                self.queue(name, &step, Duration::ZERO);
            }
            AfterRelease::Block { cause, advice, log } => {
                self.block(cause, &advice, log)?;
                self.queue(name, &step, Duration::ZERO);
            }
            AfterRelease::GiveUp(reason) => self.give_up(name, &reason).await?,
        }
        Ok(())
    }

    /// Pauses until a person resumes. Unlike other reasons this one has several lines, since it
    /// ends with the log.
    fn block(&mut self, cause: String, advice: &str, log: String) -> Result<()> {
        let cause = headline(&self.runs.mask.apply(cause), CAUSE_CHARS);
        let log = excerpt(&inert(&self.runs.mask.apply(log)), LOG_BYTES);
        let reason = format!("{cause}\n{advice}\n\n{log}").trim_end().to_owned();
        let pause = Pause::new(PauseKind::Blocked, None);
        Ok(self.run.pause(pause, reason, self.now)?)
    }

    async fn give_up(&mut self, name: &str, reason: &str) -> Result<()> {
        self.end(Ending::because(
            Status::Error,
            format!("step {name}: {reason}"),
        ))
        .await
    }
}

pub(crate) fn unless_fenced(committed: Committed) -> Result<()> {
    match committed {
        Committed::Yes => Ok(()),
        Committed::Refused { .. } => Err(RunsError::Fenced),
    }
}

pub(crate) fn due_after(role: Role, step: &StepId, wait: Duration) -> Write {
    Write::Index {
        index: keys::due(role),
        member: step.to_string(),
        score: Score::After(wait),
    }
}
