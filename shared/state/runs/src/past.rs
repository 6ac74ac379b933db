//! A run's results and rounds, which only grow, read so that each reaches a process once.
//!
//! Every claim and every finish needs all of them. So each round is a record of its own, named by
//! its hash, and a process remembers what it has read. What it remembers is checked against the
//! store on every use, and forgetting it costs only a read.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use bytes::Bytes;
use triyoke_domain::{Finished, Progress, RunId};
use triyoke_store::{Record, Write};

use crate::{Result, Runs, RunsError, edit::Edit, format, keys};

/// For all runs together.
const MOST_BYTES: usize = 96 << 20;
/// Less is read again, so that ordinary runs cost no memory.
const FEWEST_BYTES: usize = 32 << 10;

/// Stored values that this process has read, by the key of their list. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Remembered(Arc<Mutex<HashMap<String, List>>>);

struct List {
    /// Each value with its hash, or with nothing if it is known by its position.
    values: Vec<(String, Bytes)>,
    bytes: usize,
    used: Instant,
}

impl Remembered {
    fn recall(&self, key: &str) -> Vec<(String, Bytes)> {
        let lists = self.0.lock().expect("no holder panics");
        lists
            .get(key)
            .map_or(Vec::new(), |list| list.values.clone())
    }

    /// Keeps as many of `values` as one list may hold, and forgets the lists that were used longest ago.
    fn remember(&self, key: String, mut values: Vec<(String, Bytes)>) {
        let mut bytes: usize = values.iter().map(|(_, value)| value.len()).sum();
        while bytes > MOST_BYTES / 2 {
            bytes -= values.pop().map_or(bytes, |(_, value)| value.len());
        }
        let mut lists = self.0.lock().expect("no holder panics");
        lists.remove(&key);
        if bytes < FEWEST_BYTES {
            return;
        }
        while lists.values().map(|list| list.bytes).sum::<usize>() + bytes > MOST_BYTES {
            let oldest = lists.values().map(|list| list.used).min();
            lists.retain(|_, list| Some(list.used) != oldest);
        }
        let used = Instant::now();
        lists.insert(
            key,
            List {
                values,
                bytes,
                used,
            },
        );
    }
}

impl Runs {
    /// The steps that have ended, in that order.
    pub async fn results(&self, id: &RunId) -> Result<Vec<Finished>> {
        let log = keys::results(id);
        let mut known = self.remembered.recall(&log);
        // The last one is read again. It holds its time, so it differs if the log was begun anew.
        let last = known.pop().map(|(_, value)| value);
        let from = known.len() as u64;
        let mut new = self.store.read_log(&log, from, usize::MAX).await?;
        if from > 0 && new.first() != last.as_ref() {
            known.clear();
            new = self.store.read_log(&log, 0, usize::MAX).await?;
        }
        known.extend(new.into_iter().map(|value| (String::new(), value)));
        let results = known.iter().map(|(_, value)| format::decode(&log, value));
        let results = results.collect();
        self.remembered.remember(log, known);
        results
    }

    pub async fn progress(&self, id: &RunId) -> Result<Progress> {
        let keys = [keys::progress(id), keys::rounds(id)];
        let mut before = None;
        loop {
            let records = self.store.get_many(&keys).await?;
            let [Some(progress), hashes] = &records[..] else {
                return Err(RunsError::NotFound(id.clone()));
            };
            let progress = format::decode(&keys[0], &progress.value)?;
            let decoded = |list: &Record| format::decode(&keys[1], &list.value);
            let hashes: Vec<String> = hashes.as_ref().map_or(Ok(Vec::new()), decoded)?;
            match self.with_rounds(id, progress, &hashes).await? {
                Some(progress) => return Ok(progress),
                None if before.as_ref() == Some(&hashes) => return Err(lost_round(id)),
                None => before = Some(hashes),
            }
        }
    }

    /// What deletes the run's rounds.
    pub(crate) async fn deleting_rounds(&self, id: &RunId) -> Result<Vec<Write>> {
        let list: Option<(Vec<String>, _)> = self.record(&keys::rounds(id)).await?;
        let hashes = list.into_iter().flat_map(|(hashes, _)| hashes);
        let keys = hashes.map(|hash| keys::round(id, &hash));
        let keys = keys.chain([keys::rounds(id)]);
        Ok(keys.map(|key| Write::Delete { key }).collect())
    }

    /// Adds the rounds to a stored `progress`. Format 1 has them there already, and lists none. None
    /// if one has been replaced or deleted since `hashes` was read.
    async fn with_rounds(
        &self,
        id: &RunId,
        mut progress: Progress,
        hashes: &[String],
    ) -> Result<Option<Progress>> {
        let list = keys::rounds(id);
        let mut known: HashMap<_, _> = self.remembered.recall(&list).into_iter().collect();
        let unknown = Vec::from_iter(hashes.iter().filter(|hash| !known.contains_key(*hash)));
        let keys = Vec::from_iter(unknown.iter().map(|hash| keys::round(id, hash)));
        for (hash, record) in unknown.into_iter().zip(self.store.get_many(&keys).await?) {
            known.extend(record.map(|record| (hash.clone(), record.value)));
        }
        let mut rounds = Vec::new();
        for hash in hashes {
            let Some(value) = known.get(hash) else {
                return Ok(None);
            };
            progress.rounds.push(format::decode(&list, value)?);
            rounds.push((hash.clone(), value.clone()));
        }
        self.remembered.remember(list, rounds);
        Ok(Some(progress))
    }
}

impl Edit<'_> {
    /// The progress as it was when the edit was opened, or else later, and then the commit is refused.
    /// Open it with [`keys::progress`] and [`keys::rounds`].
    pub(crate) async fn progress(&self) -> Result<Progress> {
        let (id, hashes) = (&self.run.id, self.stored_rounds().await?);
        let (progress, _) = self.of_run(keys::progress).await?;
        match self.runs.with_rounds(id, progress, &hashes).await? {
            Some(progress) => Ok(progress),
            None => self.runs.progress(id).await,
        }
    }

    /// Stores `progress`, and of its rounds only those that are new.
    pub(crate) async fn put_progress(&mut self, progress: &Progress) -> Result<()> {
        let id = self.run.id.clone();
        let stored = self.stored_rounds().await?;
        let mut hashes = Vec::new();
        for round in &progress.rounds {
            let hash = format::digest(round)[..32].to_owned();
            if !stored.contains(&hash) {
                self.put(keys::round(&id, &hash), round);
            }
            hashes.push(hash);
        }
        for replaced in stored.iter().filter(|hash| !hashes.contains(hash)) {
            let key = keys::round(&id, replaced);
            self.writes.push(Write::Delete { key });
        }
        if hashes != stored {
            self.put(keys::rounds(&id), &hashes);
        }
        let rounds = Vec::new();
        self.put(
            keys::progress(&id),
            &Progress {
                rounds,
                ..progress.clone()
            },
        );
        Ok(())
    }

    async fn stored_rounds(&self) -> Result<Vec<String>> {
        if self.before.is_none() {
            return Ok(Vec::new());
        }
        let list = self.record(&keys::rounds(&self.run.id)).await?;
        Ok(list.map_or(Vec::new(), |(hashes, _)| hashes))
    }
}

fn lost_round(id: &RunId) -> RunsError {
    RunsError::Unreadable {
        what: format!("a round of run {id}"),
        problem: "it is missing".into(),
    }
}
