//! `analyze`: one reader for each run, side by side, and then one step that merges what they found.

use super::flow::{Flow, Halt, OrHalt, ask, fail};
use crate::{Ending, Outcome, Status, Task};

/// A reader that stalls costs the analysis one run, and not the findings of the others.
pub(super) fn analyze(flow: &mut Flow) -> OrHalt<Ending> {
    let mut findings = Vec::new();
    let mut unread = Vec::new();
    for (number, run) in (1..).zip(&flow.job.analyzes) {
        let name = format!("read-{number}");
        match flow.outcome(&name) {
            None => flow.wanted.push((name, Task::Read { run: run.clone() })),
            Some(Outcome::Found(found)) => findings.extend_from_slice(found),
            Some(_) => unread.push(run.as_str()),
        }
    }
    if !flow.wanted.is_empty() {
        return Err(Halt::Waiting);
    }
    let gap = format!("no reader got through {}", unread.join(", "));
    if unread.len() == flow.job.analyzes.len() {
        return Err(fail(gap));
    }
    if !findings.is_empty() {
        flow.progress.causes =
            ask!(flow, "rank", Task::Rank { findings }, Outcome::Ranked(causes) => causes.clone())?;
    }
    Ok(Ending {
        status: Status::Unverified,
        reason: (!unread.is_empty()).then_some(gap),
    })
}
