//! One pure function for each mode, from the steps that have ended to the steps that should be live.
//!
//! A mode reads like a script. Asking for a step that has not ended notes it as wanted and halts the script,
//! which runs again from the top whenever a step ends. Steps are known by name, so neither the order in which
//! results arrive nor a repeated result can change what a run does.

mod analyze;
mod continuous;
mod design;
mod flow;
mod incremental;
mod judge;
mod opening;
mod sprints;
mod unchanged;
mod waves;

use std::collections::BTreeMap;

use flow::{Flow, Halt};
pub use opening::APPROVAL;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    App, Cause, Check, Contract, Direction, Finished, Job, Mode, Spec, Status, Task, Verdict,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// Steps that can be worked on now, most pressing first. Some may be live already.
    pub wanted: Vec<(String, Task)>,
    pub awaits_approval: bool,
    pub ending: Option<Ending>,
    pub progress: Progress,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub status: Status,
    pub reason: Option<String>,
}

/// The artifacts that a run has produced so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// The app that the run started from, if it brought one.
    pub base: Option<App>,
    /// The repository's own instructions for agents, as they were at the start.
    pub guidance: Option<String>,
    pub spec: Option<Spec>,
    /// Frozen contracts, by sprint.
    pub contracts: BTreeMap<String, Contract>,
    pub rounds: Vec<Round>,
    /// The app that is delivered.
    pub head: Option<App>,
    /// What sprints have built on branches of their own that is not in `head`, by sprint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unmerged: BTreeMap<String, App>,
    pub checks: Vec<Check>,
    /// What mode `analyze` found, gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub name: String,
    pub app: App,
    /// The generator's account of its build.
    pub summary: String,
    pub direction: Option<Direction>,
    pub verdict: Verdict,
}

pub fn decide(job: &Job, finished: &[Finished]) -> Decision {
    decide_after(job, finished, &Progress::default())
}

/// For a run that has made the `known` progress. Its spec is not read again, so that a release which reads specs in
/// another way cannot change the criteria of a run that is under way.
pub fn decide_after(job: &Job, finished: &[Finished], known: &Progress) -> Decision {
    let mut flow = Flow::new(job, finished, known.spec.as_ref());
    let script = match job.mode {
        Mode::Continuous => continuous::continuous,
        Mode::Solo => continuous::solo,
        Mode::Evaluate => continuous::evaluate,
        Mode::Sprints => sprints::sprints,
        Mode::Incremental => incremental::incremental,
        Mode::Design => design::design,
        Mode::Analyze => analyze::analyze,
        Mode::Terminal => continuous::terminal,
    };
    let result = script(&mut flow);
    let Flow {
        wanted, progress, ..
    } = flow;
    match result {
        Ok(ending) | Err(Halt::End(ending)) => Decision {
            wanted: Vec::new(),
            awaits_approval: false,
            ending: Some(ending),
            progress,
        },
        Err(halt) => Decision {
            wanted,
            awaits_approval: matches!(halt, Halt::Approval),
            ending: None,
            progress,
        },
    }
}

impl Ending {
    pub fn because(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: Some(reason.into()),
        }
    }

    fn of(status: Status) -> Self {
        Self {
            status,
            reason: None,
        }
    }
}

impl Progress {
    /// The app of a round, or of a sprint that is not merged.
    pub fn app_named(&self, name: &str) -> Option<&App> {
        self.rounds
            .iter()
            .find(|round| round.name == name)
            .map(|round| &round.app)
            .or(self.unmerged.get(name))
    }

    /// The latest verdict on the app that is delivered.
    pub fn verdict(&self) -> Option<&Verdict> {
        let head = self.head.as_ref()?;
        self.rounds
            .iter()
            .map(|round| &round.verdict)
            .rfind(|verdict| verdict.commit == head.commit.id)
    }
}
