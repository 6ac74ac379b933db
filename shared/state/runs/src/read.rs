//! Typed reads.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use triyoke_domain::{Budget, Commit, Event, Job, Role, Run, RunId, Step, StepId};
use triyoke_store::{Record, Require, Version, Write};

use crate::{JobRecord, Result, Runs, RunsError, format, keys};

const FOLLOW_EVERY: Duration = Duration::from_millis(100);
const EVENTS_AT_ONCE: usize = 1000;

impl Runs {
    pub async fn run(&self, id: &RunId) -> Result<Run> {
        Ok(self.of_run(id, &keys::run(id)).await?.0)
    }

    pub async fn job_record(&self, id: &RunId) -> Result<JobRecord> {
        Ok(self.of_run(id, &keys::job_record(id)).await?.0)
    }

    /// The job with what it takes over from the run that it continues. A job that names a missing
    /// run, or another tenant's, stays as it is, and is refused when its run is created.
    pub(crate) async fn with_inherited(&self, job: Job, tenant: &str) -> Result<Job> {
        let Some(id) = job.inherits_from() else {
            return Ok(job);
        };
        match tokio::try_join!(self.run(id), self.job_record(id), self.budget(id)) {
            Ok((run, job_record, budget)) if run.origin.tenant == tenant => Ok(match job.retry {
                true => job.retrying(job_record.job, budget.caps)?,
                false => job.inheriting(job_record.job, budget.caps)?,
            }),
            Ok(_) | Err(RunsError::NotFound(_)) => Ok(job),
            Err(error) => Err(error),
        }
    }

    pub async fn budget(&self, id: &RunId) -> Result<Budget> {
        Ok(self.of_run(id, &keys::budget(id)).await?.0)
    }

    /// An event's position in its run never changes. The first is 0.
    pub async fn events(&self, id: &RunId, from: u64, limit: usize) -> Result<Vec<Event>> {
        self.log(&keys::events(id), from, limit).await
    }

    pub async fn event_count(&self, id: &RunId) -> Result<u64> {
        Ok(self.store.log_length(&keys::events(id)).await?)
    }

    /// Events with their positions, as they happen. It ends after the last event of a run for which
    /// `done` holds.
    pub fn follow(
        &self,
        id: RunId,
        from: u64,
        done: fn(&Run) -> bool,
    ) -> impl Stream<Item = Result<(u64, Event)>> + use<> {
        let batches = stream::try_unfold(
            (self.clone(), id, from),
            move |(runs, id, from)| async move {
                loop {
                    // Read before the events, so that none stored with the last status is missed.
                    let over = done(&runs.run(&id).await?);
                    let events = runs.events(&id, from, EVENTS_AT_ONCE).await?;
                    if !events.is_empty() {
                        let next = from + events.len() as u64;
                        return Ok(Some((
                            stream::iter((from..).zip(events).map(Ok)),
                            (runs, id, next),
                        )));
                    }
                    if over {
                        return Result::<_>::Ok(None);
                    }
                    tokio::time::sleep(FOLLOW_EVERY).await;
                }
            },
        );
        batches.try_flatten()
    }

    /// The entries of a step's conversations, in the type that the agent stored them in.
    pub async fn transcript<T: DeserializeOwned>(
        &self,
        step: &StepId,
        from: u64,
        limit: usize,
    ) -> Result<Vec<T>> {
        self.log(&keys::transcript(step), from, limit).await
    }

    pub async fn transcript_length(&self, step: &StepId) -> Result<u64> {
        Ok(self.store.log_length(&keys::transcript(step)).await?)
    }

    /// The messages that people have sent to a run, from position `from` on.
    pub async fn steering(&self, id: &RunId, from: u64) -> Result<Vec<String>> {
        self.log(&keys::steering(id), from, usize::MAX).await
    }

    /// Looks among the run's own blobs, its checkpoints' files and its history.
    pub async fn find_blob(&self, id: &RunId, hash: &str) -> Result<Option<Bytes>> {
        for scope in [id.to_string(), keys::checkpoints(id)] {
            if let Some(bytes) = self.store.blob(&scope, hash).await? {
                return Ok(Some(bytes));
            }
        }
        let mut found = [None];
        self.fill_from_history(id, &[hash], &mut found).await?;
        Ok(found[0].take())
    }

    /// A blob that one of the run's records names, and that must therefore exist.
    pub async fn blob(&self, id: &RunId, hash: &str) -> Result<Bytes> {
        let found = self.find_blob(id, hash).await?;
        found.ok_or_else(|| missing(id, hash))
    }

    /// The same, for a piece of a checkpoint's file. Format 1 has those among the run's own blobs.
    pub async fn file(&self, id: &RunId, hash: &str) -> Result<Bytes> {
        match self.store.blob(&keys::checkpoints(id), hash).await? {
            Some(bytes) => Ok(bytes),
            None => self.blob(id, hash).await,
        }
    }

    /// The files that came with the job, by name.
    pub async fn attached_files(
        &self,
        id: &RunId,
        record: &JobRecord,
    ) -> Result<Vec<(String, Bytes)>> {
        let mut files = Vec::new();
        for file in &record.attachments {
            files.push((file.name.clone(), self.blob(id, &file.blob).await?));
        }
        Ok(files)
    }

    /// The git bundles that hold `commits` and their history: each once, in the order in which they
    /// are unpacked.
    pub async fn bundles(&self, id: &RunId, commits: &[&Commit]) -> Result<Vec<Bytes>> {
        let mut hashes = Vec::new();
        for hash in commits.iter().flat_map(|commit| &commit.bundles) {
            if !hashes.contains(&hash.as_str()) {
                hashes.push(hash.as_str());
            }
        }
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let mut found = self.store.blobs(id.as_str(), &hashes).await?;
        self.fill_from_history(id, &hashes, &mut found).await?;
        let required = |(bytes, hash): (Option<Bytes>, _)| bytes.ok_or_else(|| missing(id, hash));
        found.into_iter().zip(hashes).map(required).collect()
    }

    /// A role's steps that wait for a worker or have one.
    pub async fn demand(&self, role: Role) -> Result<u64> {
        Ok(self.store.index_len(&keys::due(role)).await?)
    }

    /// Whether `token` is the token of the step's current lease, or of its run's preview.
    pub async fn is_held(&self, step: &StepId, token: &str) -> Result<bool> {
        if step.name == crate::PREVIEW_STEP {
            return self.is_preview_held(&step.run, token).await;
        }
        Ok(self
            .store
            .get(&keys::step(step))
            .await?
            .is_some_and(|record| record.version.to_string() == token))
    }

    /// Tells this store's sandboxes from those of other installations on the same engine.
    pub async fn installation(&self) -> Result<String> {
        let key = keys::INSTALLATION.to_owned();
        loop {
            if let Some((id, _)) = self.record(&key).await? {
                return Ok(id);
            }
            let first = Write::Put {
                key: key.clone(),
                version: Version::new(),
                value: format::encode(&Version::new()),
            };
            self.store
                .commit(&[Require::Absent { key: key.clone() }], vec![first])
                .await?;
        }
    }

    pub(crate) async fn step(&self, id: &StepId) -> Result<Option<(Step, Version)>> {
        self.record(&keys::step(id)).await
    }

    pub(crate) async fn of_run<T: DeserializeOwned>(
        &self,
        id: &RunId,
        key: &str,
    ) -> Result<(T, Version)> {
        self.record(key)
            .await?
            .ok_or_else(|| RunsError::NotFound(id.clone()))
    }

    pub(crate) async fn record<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Option<(T, Version)>> {
        let decoded = |Record { version, value }| Ok((format::decode(key, &value)?, version));
        self.store.get(key).await?.map(decoded).transpose()
    }

    pub(crate) async fn log<T: DeserializeOwned>(
        &self,
        log: &str,
        from: u64,
        limit: usize,
    ) -> Result<Vec<T>> {
        self.store
            .read_log(log, from, limit)
            .await?
            .iter()
            .map(|entry| format::decode(log, entry))
            .collect()
    }
}

fn missing(id: &RunId, hash: &str) -> RunsError {
    RunsError::Unreadable {
        what: format!("blob {hash} of run {id}"),
        problem: "it is missing".into(),
    }
}

/// A record that may not be stored yet, and what must hold for it to be still true.
pub(crate) fn or_default<T: Default>(found: Option<(T, Version)>, key: String) -> (T, Require) {
    match found {
        Some((value, version)) => (value, Require::Version { key, version }),
        None => (T::default(), Require::Absent { key }),
    }
}
