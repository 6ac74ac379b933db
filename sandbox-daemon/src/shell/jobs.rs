//! Processes that outlive a call.

use std::{collections::BTreeMap, sync::Arc};

use triyoke_protocol::{Exit, JobId, Reply};

use super::{
    log::Log,
    processes::{Ends, Process},
};

/// Jobs that have ended are forgotten, oldest first, beyond this many.
const REMEMBERED: usize = 128;
const LABEL_CHARACTERS: usize = 60;

#[derive(Clone)]
pub struct Job {
    pub process: Process,
    pub log: Arc<Log>,
    /// Which end is the job's: its shell's, or for what a command left running, its group's.
    pub end: fn(&Ends) -> Option<Exit>,
}

impl Job {
    pub fn exit(&self) -> Option<Exit> {
        (self.end)(&self.process.ends())
    }
}

#[derive(Default)]
pub struct Jobs {
    last: u32,
    jobs: BTreeMap<JobId, Job>,
    /// The labels of jobs whose end the model has not heard of.
    awaited: BTreeMap<JobId, String>,
}

impl Jobs {
    pub fn add(&mut self, job: Job, script: &str) -> JobId {
        if self.jobs.len() >= REMEMBERED
            && let Some((&oldest, _)) = self.jobs.iter().find(|(_, job)| !job.process.has_members())
        {
            self.jobs.remove(&oldest);
            self.awaited.remove(&oldest);
        }
        self.last += 1;
        let id = JobId(self.last);
        job.log.follow_in_background();
        self.jobs.insert(id, job);
        self.awaited.insert(id, label(script));
        id
    }

    pub fn get(&self, id: JobId) -> Reply<Job> {
        self.jobs.get(&id).cloned().ok_or_else(|| {
            let running: Vec<String> = self
                .awaited
                .iter()
                .map(|(id, label)| format!("{id} (`{label}`)"))
                .collect();
            let running = if running.is_empty() {
                "none".to_owned()
            } else {
                running.join(", ")
            };
            format!("There is no background job {id}. Running jobs: {running}.")
        })
    }

    pub fn note_heard(&mut self, id: JobId) {
        self.awaited.remove(&id);
    }

    pub fn note_all_heard(&mut self) {
        self.awaited.clear();
    }

    /// One sentence for each job that has ended since the last time, up to `limit`.
    pub fn take_ended(&mut self, limit: usize) -> Vec<String> {
        let exit = |id: &JobId| self.jobs.get(id).and_then(Job::exit);
        let ended: Vec<(JobId, Exit)> = self
            .awaited
            .keys()
            .filter_map(|id| Some((*id, exit(id)?)))
            .take(limit)
            .collect();
        let mut notices = Vec::new();
        for (id, exit) in ended {
            let label = self.awaited.remove(&id).unwrap_or_default();
            notices.push(format!("Background job {id} (`{label}`) ended: {exit}."));
        }
        notices
    }
}

fn label(script: &str) -> String {
    let script = script.trim();
    let label: String = script
        .chars()
        .take_while(|c| *c != '\n')
        .take(LABEL_CHARACTERS)
        .collect();
    if label.len() < script.len() {
        label + "..."
    } else {
        label
    }
}
