//! How every run begins: the repository, the spec, and its approval.

use super::{
    catch_up,
    flow::{Branch, Flow, Halt, OrHalt, ask, fail},
};
use crate::{Outcome, Spec, Task, proof::Book};

/// The name under which a person's approval is stored among the results.
pub const APPROVAL: &str = "approval";

pub(super) fn import(flow: &mut Flow) -> OrHalt<Branch> {
    let mut branch = Branch::default();
    if flow.job.repo.is_some() || flow.job.continues.is_some() {
        let (app, guidance, heritage) = ask!(
            flow,
            "import",
            Task::Import,
            Outcome::Imported { app, guidance, heritage } => (app, guidance, heritage)
        )?;
        flow.progress.base = Some(app.clone());
        flow.progress.guidance = guidance.clone();
        flow.advance(&mut branch, app);
        if let Some(heritage) = heritage {
            flow.heritage.clone_from(heritage);
            take_on(flow, &mut branch, Spec::default());
            catch_up::at_start(flow, &mut branch)?;
        }
    }
    Ok(branch)
}

/// The job's own spec, if it has one, and the saved checks that fit it.
pub(super) fn given_spec(flow: &mut Flow, branch: &mut Branch) -> OrHalt<Option<Spec>> {
    let Some(markdown) = &flow.job.spec else {
        return Ok(None);
    };
    let has_page = flow.job.page.unwrap_or(
        branch
            .app
            .as_ref()
            .is_none_or(|app| app.launch.start.is_some()),
    );
    let spec = flow
        .known
        .spec
        .clone()
        .map_or_else(|| Spec::from_markdown(markdown, has_page), Ok);
    let spec = spec.map_err(|error| fail(format!("spec: {error}")))?;
    let spec = take_on(flow, branch, spec);
    flow.progress.spec = Some(spec.clone());
    Ok(Some(spec))
}

pub(super) fn plan(flow: &mut Flow, branch: &mut Branch) -> OrHalt<Spec> {
    let spec = match given_spec(flow, branch)? {
        Some(spec) => spec,
        None => {
            let task = || Task::Plan {
                base: branch.app.clone(),
            };
            ask!(flow, "plan", task(), Outcome::Planned(spec) => spec.clone())?
        }
    };
    freeze(flow, branch, spec)
}

/// Fixes the spec for good, once it is approved if the job asks for that.
/// A saved check stays only if its criterion was approved in the same words.
pub(super) fn freeze(flow: &mut Flow, branch: &mut Branch, spec: Spec) -> OrHalt<Spec> {
    let (spec, approved) = match flow.outcome(APPROVAL) {
        Some(Outcome::Approved(edited)) => (edited.clone(), true),
        _ => (spec, !flow.job.approve_spec),
    };
    let spec = take_on(flow, branch, spec);
    flow.progress.spec = Some(spec.clone());
    if approved {
        Ok(spec)
    } else {
        Err(Halt::Approval)
    }
}

/// Gives the branch what the app keeps under `spec`, and the checks that fit. Returns the spec with
/// its ids going on from the app's.
fn take_on(flow: &mut Flow, branch: &mut Branch, spec: Spec) -> Spec {
    let kept = flow.heritage.without(flow.job, &spec.retire);
    let spec = kept.numbered(spec);
    branch.book = Book::new(&kept, &flow.job.checks, &spec.criteria);
    // However the run ends, it hands on the checks that it took over.
    if !kept.checks.is_empty() || !flow.progress.checks.is_empty() {
        flow.deliver_checks(branch);
    }
    branch.settled.clone_from(&kept.criteria);
    branch.open = kept.open;
    branch.previous = kept.previous;
    flow.progress.inherited = kept.criteria;
    flow.progress.retired = kept.retired;
    spec
}
