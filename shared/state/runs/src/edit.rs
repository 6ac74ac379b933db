//! One atomic change to a run: read, decide, commit, and then publish.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use triyoke_domain::{
    Budget, Cap, Charge, Ending, Event, EventKind, Finished, Job, Millis, Outcome, Pause,
    PauseKind, Progress, Role, Run, RunId, Step, decide_after, text::headline,
};
use triyoke_store::{Committed, Record, Require, Score, Version, Write};

use crate::{
    Change, Result, Runs, RunsError, apps::AppRecord, format, keys, list, now, pools, turns,
};

/// A change to one run that is being drafted. All that it reads is required unchanged at the
/// commit.
pub(crate) struct Edit<'a> {
    pub runs: &'a Runs,
    pub run: Run,
    pub now: Millis,
    pub requires: Vec<Require>,
    pub writes: Vec<Write>,
    /// What to announce besides a change of status.
    pub changes: Vec<Change>,
    /// The run as it was read. None for one that is being created.
    pub before: Option<Run>,
    pub budget: Option<Budget>,
    pub app: Option<AppRecord>,
    /// Steps that this edit leaves queued, with their role and how long each must wait.
    pub queued: BTreeMap<String, (Role, Duration)>,
    /// Records that were read together with the run.
    fetched: HashMap<String, Option<Record>>,
}

impl<'a> Edit<'a> {
    /// Commits what `draft` makes, and drafts it afresh for as long as others get there first.
    pub async fn until_committed<F: Future<Output = Result<Self>>>(
        draft: impl Fn() -> F,
    ) -> Result<()> {
        while !draft().await?.commit().await? {}
        Ok(())
    }

    pub async fn open(runs: &'a Runs, id: &RunId) -> Result<Self> {
        Self::open_with(runs, id, []).await
    }

    /// Also fetches records that the edit is about to read, which saves a trip to the store for
    /// each.
    pub async fn open_with(
        runs: &'a Runs,
        id: &RunId,
        more: impl IntoIterator<Item = String>,
    ) -> Result<Self> {
        let key = keys::run(id);
        let mut wanted = Vec::from_iter(more);
        wanted.extend([keys::at_work_until(id), key.clone()]);
        let mut records = runs.store.get_many(&wanted).await?;
        let Record { version, value } = records
            .pop()
            .flatten()
            .ok_or_else(|| RunsError::NotFound(id.clone()))?;
        let run: Run = format::decode(&key, &value)?;
        let fetched = wanted.into_iter().zip(records).collect();
        let mut edit = Self {
            fetched,
            ..Self::of(
                runs,
                run.clone(),
                Some(run),
                Require::Version { key, version },
            )
        };
        if let Some((at_work_until, _)) = edit.record(&keys::at_work_until(id)).await? {
            edit.run.skip_idle_time(at_work_until, edit.now);
        }
        Ok(edit)
    }

    /// Reads a record. The caller requires it unchanged, if that matters.
    pub async fn record<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, Version)>> {
        match self.fetched.get(key) {
            Some(found) => found
                .as_ref()
                .map(|it| Ok((format::decode(key, &it.value)?, it.version)))
                .transpose(),
            None => self.runs.record(key).await,
        }
    }

    /// A record that exists for as long as the run does.
    pub async fn of_run<T: DeserializeOwned>(
        &self,
        key: fn(&RunId) -> String,
    ) -> Result<(T, Version)> {
        self.record(&key(&self.run.id))
            .await?
            .ok_or_else(|| RunsError::NotFound(self.run.id.clone()))
    }

    pub fn create(runs: &'a Runs, run: Run, budget: Budget) -> Self {
        let absent = Require::Absent {
            key: keys::run(&run.id),
        };
        Self {
            budget: Some(budget),
            ..Self::of(runs, run, None, absent)
        }
    }

    fn of(runs: &'a Runs, run: Run, before: Option<Run>, require: Require) -> Self {
        Self {
            runs,
            run,
            now: now(),
            requires: vec![require],
            writes: Vec::new(),
            changes: Vec::new(),
            before,
            budget: None,
            app: None,
            queued: BTreeMap::new(),
            fetched: HashMap::new(),
        }
    }

    pub fn put(&mut self, key: String, value: &impl Serialize) -> Version {
        let version = Version::new();
        self.writes.push(Write::Put {
            key,
            version,
            value: format::encode(value),
        });
        version
    }

    pub fn event(&mut self, kind: EventKind) {
        let value = format::encode(&Event { at: self.now, kind });
        self.writes.push(Write::Append {
            log: keys::events(&self.run.id),
            value,
        });
    }

    pub async fn step(&mut self, name: &str) -> Result<Option<(Step, Version)>> {
        let id = self.run.id.step(name);
        let found = self.record(&keys::step(&id)).await?;
        self.requires
            .extend(found.iter().map(|&(_, version)| Require::Version {
                key: keys::step(&id),
                version,
            }));
        Ok(found)
    }

    pub async fn budget(&mut self) -> Result<&mut Budget> {
        let budget = match self.budget.take() {
            Some(budget) => budget,
            None => {
                let (budget, version) = self.of_run(keys::budget).await?;
                self.requires.push(Require::Version {
                    key: keys::budget(&self.run.id),
                    version,
                });
                budget
            }
        };
        Ok(self.budget.insert(budget))
    }

    /// Leaves a step queued. Its new version fences out whoever held the step.
    pub fn queue(&mut self, name: &str, step: &Step, delay: Duration) {
        self.put(keys::step(&self.run.id.step(name)), step);
        self.queued
            .insert(name.to_owned(), (step.task.role(), delay));
    }

    /// Counts the step's calls in flight in full, since nobody is left to report them.
    pub async fn forfeit_calls(&mut self, name: &str) -> Result<()> {
        let budget = self.budget().await?;
        let mut writes = Vec::new();
        for ticket in budget.held_by(name) {
            writes.extend(pools::settle(budget, &ticket, Charge::Unknown));
        }
        self.writes.extend(writes);
        Ok(())
    }

    pub async fn finish_step(
        &mut self,
        name: &str,
        step: Option<&Step>,
        outcome: Outcome,
    ) -> Result<Finished> {
        self.forfeit_calls(name).await?;
        let id = self.run.id.step(name);
        let finished = Finished {
            name: name.to_owned(),
            role: step.map(|step| step.task.role()),
            started_at: step.and_then(|step| step.started_at),
            finished_at: self.now,
            spend: self
                .budget()
                .await?
                .by_step
                .remove(name)
                .unwrap_or_default(),
            outcome,
        };
        self.run.live_steps.retain(|live| live != name);
        self.queued.remove(name);
        self.writes.push(Write::Delete {
            key: keys::step(&id),
        });
        self.writes.extend(finished.role.map(|role| Write::Unindex {
            index: keys::due(role),
            member: id.to_string(),
        }));
        self.writes.extend(
            finished
                .role
                .map(|role| turns::leave(role, &self.run.origin.tenant, &id)),
        );
        self.writes.push(Write::Append {
            log: keys::results(&id.run),
            value: format::encode(&finished),
        });
        self.event(EventKind::StepFinished {
            step: id.name,
            summary: finished.outcome.gist(),
        });
        Ok(finished)
    }

    /// Does what the run's mode makes of `results`. `known` is the progress before the last of
    /// them.
    pub async fn advance(
        &mut self,
        job: &Job,
        results: &[Finished],
        known: &Progress,
    ) -> Result<()> {
        let decision = decide_after(job, results, known);
        for round in decision
            .progress
            .rounds
            .iter()
            .filter(|new| known.rounds.iter().all(|old| old.name != new.name))
        {
            let passed = round.verdict.passed;
            let commit = round.verdict.commit.clone();
            self.changes.push(Change::judged(round));
            self.event(EventKind::Round {
                round: round.name.clone(),
                passed,
                commit,
                summary: round.verdict.gist(),
            });
        }
        self.run.note_progress(&decision.progress);
        if self.before.is_none() || decision.progress != *known {
            self.put_progress(&decision.progress).await?;
        }
        for (name, task) in decision.wanted {
            if self.run.live_steps.len() < job.parallel_limit()
                && !self.run.live_steps.contains(&name)
            {
                self.queue(&name, &Step::new(task, self.now), Duration::ZERO);
                self.run.live_steps.push(name);
            }
        }
        if decision.awaits_approval {
            self.pause(PauseKind::Approval, "the spec waits for approval", None)?;
        }
        match decision.ending {
            Some(ending) => {
                self.end(ending).await?;
                self.add_version(&decision.progress).await
            }
            None => Ok(()),
        }
    }

    /// Pauses the run. Workers see that, and hand their steps back at the next checkpoint.
    pub fn pause(
        &mut self,
        kind: PauseKind,
        reason: &str,
        wake_after: Option<Duration>,
    ) -> Result<()> {
        let pause = Pause::new(kind, self.time_after(wake_after));
        Ok(self.run.pause(pause, self.presentable(reason), self.now)?)
    }

    pub fn pause_at_cap(
        &mut self,
        cap: Cap,
        reason: &str,
        wake_after: Option<Duration>,
    ) -> Result<()> {
        let pause = Pause {
            cap: Some(cap),
            ..Pause::new(PauseKind::Cap, self.time_after(wake_after))
        };
        Ok(self.run.pause(pause, self.presentable(reason), self.now)?)
    }

    fn time_after(&self, wait: Option<Duration>) -> Option<Millis> {
        wait.map(|wait| self.now + wait.as_millis() as Millis)
    }

    /// Ends the run, and fences out every step that is still live.
    pub async fn end(&mut self, ending: Ending) -> Result<()> {
        let reason = ending.reason.map(|reason| self.presentable(&reason));
        self.run.end(Ending { reason, ..ending }, self.now)?;
        // Only a step that is stopped leaves work that no commit holds.
        if self.run.live_steps.is_empty() && self.run.mode.builds() {
            self.writes.push(Write::DeleteBlobs {
                scope: keys::checkpoints(&self.run.id),
            });
        }
        for name in self.run.live_steps.clone() {
            let step = self
                .runs
                .step(&self.run.id.step(&name))
                .await?
                .map(|(step, _)| step);
            self.finish_step(&name, step.as_ref(), Outcome::Stopped)
                .await?;
        }
        self.leave_app().await?;
        self.free_downloads().await
    }

    pub fn notice(&mut self, step: &str, text: &str) {
        self.event(EventKind::Notice {
            step: step.to_owned(),
            text: self.presentable(text),
        });
    }

    /// Stores the edit, or returns false if something that was read has changed since.
    ///
    /// A full store refuses only a new run, so that
    /// the others can still pause, say why, and end.
    pub async fn commit(mut self) -> Result<bool> {
        let is_new = self.before.is_none();
        self.update_running_count().await?;
        let ready = self.schedule().await?;
        let posted = self.announce().await?;
        self.write_app();
        self.write_run();
        if let Some(budget) = self.budget.take() {
            self.put(keys::budget(&self.run.id), &budget);
        }
        let store = &self.runs.store;
        let committed = if is_new {
            store.commit(&self.requires, self.writes).await?
        } else {
            store
                .commit_even_if_full(&self.requires, self.writes)
                .await?
        };
        if committed != Committed::Yes {
            return Ok(false);
        }
        if posted {
            self.runs.posted.send_replace(());
        }
        let publish = |(role, step)| {
            self.runs
                .publish(role, step, self.run.origin.traceparent.as_deref())
        };
        futures::future::join_all(ready.into_iter().map(publish)).await;
        Ok(true)
    }

    /// The text as one short line with no secrets.
    fn presentable(&self, text: &str) -> String {
        headline(&self.runs.mask.apply(text.to_owned()), 1000)
    }

    fn write_run(&mut self) {
        let run = self.run.clone();
        let before = self.before.take();
        if before.as_ref() == Some(&run) {
            return;
        }
        self.put(keys::run(&run.id), &run);
        self.writes
            .extend(list::reindex(before.as_ref(), Some(&run)));
        if before
            .as_ref()
            .is_none_or(|before| (before.status, &before.reason) != (run.status, &run.reason))
        {
            self.event(EventKind::Status {
                status: run.status,
                reason: run.reason.clone(),
            });
        }
        let member = run.id.to_string();
        if before.and_then(|before| before.pause) != run.pause {
            let index = keys::SLEEPING.to_owned();
            let member = member.clone();
            self.writes
                .push(match run.pause.and_then(|pause| pause.wake_at) {
                    Some(at) => Write::Index {
                        index,
                        member,
                        score: Score::After(Duration::from_millis((at - self.now) as u64)),
                    },
                    None => Write::Unindex { index, member },
                });
        }
        if run.status.is_final() {
            self.writes.push(Write::Index {
                index: keys::ENDED.to_owned(),
                member,
                score: Score::After(Duration::ZERO),
            });
        }
    }
}
