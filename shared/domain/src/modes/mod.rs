//! One pure function for each mode, from the steps that have ended to the steps that should be
//! live.
//!
//! A mode reads like a script. Asking for a step that has not ended notes it as wanted and halts
//! the script, which runs again from the top whenever a step ends. Steps are known by name, so
//! neither the order in which results arrive nor a repeated result can change what a run does.

mod analyze;
mod catch_up;
mod continuous;
mod design;
mod flow;
mod format_1;
mod incremental;
mod judge;
mod opening;
mod prove;
mod retry;
mod scope;
mod shares;
mod sprints;
mod unchanged;
mod waves;

use flow::{Flow, Halt};
pub use opening::APPROVAL;

use crate::{Ending, Finished, Job, Mode, Progress, Task};

/// What a run does next, and what it has produced.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// Steps that can be worked on now, most pressing first. Some may be live already.
    pub wanted: Vec<(String, Task)>,
    pub awaits_approval: bool,
    pub ending: Option<Ending>,
    pub progress: Progress,
}

pub fn decide(job: &Job, finished: &[Finished]) -> Decision {
    decide_after(job, finished, &Progress::default())
}

/// The decision for a run that has made the `known` progress.
///
/// Its spec is not read again, so that a release which reads specs in another way cannot change the
/// criteria of a run that is under way.
pub fn decide_after(job: &Job, finished: &[Finished], known: &Progress) -> Decision {
    let mut flow = Flow::new(job, finished, known);
    let script = match job.mode {
        _ if job.retry => retry::retry,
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
