//! What a mode's script runs on.

use std::collections::HashMap;

use crate::{
    App, Assessment, Build, Built, Criterion, Ending, Finished, Heritage, Job, Outcome, Progress,
    Rubric, Status, Task, Version, proof::Book,
};

/// A script's value, or why the script stops before it has one.
pub(super) type OrHalt<T> = Result<T, Halt>;

/// Why a script stops.
pub(super) enum Halt {
    /// It needs a step that has not ended.
    Waiting,
    /// It needs a person to approve the spec.
    Approval,
    End(Ending),
}

/// One pass through a mode's script: the outcomes that it reads, and the steps and progress that it
/// notes.
pub(super) struct Flow<'a> {
    pub job: &'a Job,
    /// What the run had produced before this pass.
    pub known: &'a Progress,
    pub finished: &'a [Finished],
    /// What the run takes over, once it is imported. Empty for a new app.
    pub heritage: Heritage,
    pub wanted: Vec<(String, Task)>,
    pub progress: Progress,
    outcomes: HashMap<&'a str, &'a Outcome>,
    /// The id of the files of each commit that was built.
    trees: HashMap<&'a str, &'a str>,
}

/// A line of development: the main one, or a sprint's own until it is merged.
#[derive(Clone, Default)]
pub(super) struct Branch {
    pub app: Option<App>,
    /// Criteria that have passed on this line, and must go on passing.
    pub settled: Vec<Criterion>,
    /// The ids of those among them that a failed run left unmet.
    pub open: Vec<String>,
    /// The version whose data must outlive the change.
    pub previous: Option<Version>,
    pub book: Book,
    pub judged: Vec<Judged>,
}

/// A round of a branch.
#[derive(Clone)]
pub(super) struct Judged {
    /// The prefix of its series of rounds, which all judge the same things.
    pub series: String,
    /// Its place among the run's rounds.
    pub index: usize,
}

/// Asks a flow for a step, and takes from its outcome what the pattern binds.
macro_rules! ask {
    ($flow:expr, $name:expr, $task:expr, $pattern:pat => $value:expr) => {
        $flow.step(
            $name,
            || $task,
            |outcome| {
                if let $pattern = outcome {
                    Some($value)
                } else {
                    None
                }
            },
        )
    };
}
pub(super) use ask;

impl<'a> Flow<'a> {
    pub fn new(job: &'a Job, finished: &'a [Finished], known: &'a Progress) -> Self {
        // Reversed, so that a step keeps its first outcome.
        let outcomes = finished
            .iter()
            .rev()
            .map(|step| (step.name.as_str(), &step.outcome))
            .collect();
        let trees = finished.iter().filter_map(|step| match &step.outcome {
            Outcome::Built(built) | Outcome::Merged { built, .. } => {
                Some((built.app.commit.id.as_str(), built.tree.as_deref()?))
            }
            _ => None,
        });
        Self {
            job,
            known,
            finished,
            heritage: Heritage::default(),
            wanted: Vec::new(),
            progress: Progress::default(),
            outcomes,
            trees: trees.collect(),
        }
    }

    pub fn tree_of(&self, commit: &str) -> Option<&'a str> {
        self.trees.get(commit).copied()
    }

    pub fn outcome(&self, name: &str) -> Option<&'a Outcome> {
        self.outcomes.get(name).copied()
    }

    /// What `take` finds in the outcome of the step `name`. A step that has not ended is noted as
    /// wanted.
    pub fn step<T>(
        &mut self,
        name: &str,
        task: impl FnOnce() -> Task,
        take: impl FnOnce(&'a Outcome) -> Option<T>,
    ) -> OrHalt<T> {
        match self.outcome(name) {
            None => {
                self.wanted.push((name.to_owned(), task()));
                Err(Halt::Waiting)
            }
            Some(Outcome::Stalled(reason)) => Err(fail(format!("step {name}: {reason}"))),
            Some(Outcome::Unfinished { app, reason }) => {
                self.progress.head = Some(app.clone());
                Err(fail(format!("step {name}: {reason}")))
            }
            Some(outcome) => take(outcome).ok_or_else(|| {
                Halt::End(Ending::because(
                    Status::Error,
                    format!("step {name} ended with the wrong kind of result"),
                ))
            }),
        }
    }

    pub fn build(
        &mut self,
        round: &str,
        branch: &mut Branch,
        build: impl FnOnce(&Branch) -> Build,
    ) -> OrHalt<&'a Built> {
        let name = format!("build-{round}");
        let task = || Task::Build(Box::new(build(branch)));
        let built = ask!(self, &name, task(), Outcome::Built(built) => built)?;
        self.advance(branch, &built.app);
        Ok(built)
    }

    pub fn assess(&mut self, name: &str, task: impl FnOnce() -> Task) -> OrHalt<&'a Assessment> {
        ask!(self, name, task(), Outcome::Assessed(assessment) => assessment)
    }

    /// Makes `app` the branch's latest, and the one that the run delivers.
    pub fn advance(&mut self, branch: &mut Branch, app: &App) {
        branch.app = Some(app.clone());
        self.progress.head = Some(app.clone());
    }

    pub fn deliver_checks(&mut self, branch: &Branch) {
        self.progress.checks = branch.book.checks();
    }

    /// The rubric for work on `criteria`.
    pub fn rubric(&self, criteria: &[Criterion]) -> Rubric {
        Rubric::of_job(self.job, Criterion::need_page(criteria))
    }
}

impl Branch {
    pub fn settle(&mut self, criteria: &[Criterion]) {
        for criterion in criteria {
            if !self.settled.contains(criterion) {
                self.settled.push(criterion.clone());
            }
        }
    }
}

pub(super) fn fail(reason: String) -> Halt {
    Halt::End(Ending::because(Status::Failed, reason))
}
