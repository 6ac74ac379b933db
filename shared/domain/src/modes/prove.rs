//! The steps that judge one commit: evaluators make checks, and replays run them.

use super::{
    flow::{Branch, Flow, OrHalt},
    scope::Scope,
    shares::{Panel, Pass},
};
use crate::{App, Assessment, Check, Evaluation, Mode, Task, Verdict, proof::Ledger};

/// Judges `app`. What is green already costs no evaluator.
pub(super) fn prove(
    flow: &mut Flow,
    name: &str,
    scope: &Scope,
    branch: &mut Branch,
    app: &App,
    last: Option<&Verdict>,
) -> OrHalt<Verdict> {
    let job = flow.job;
    let mut ledger = Ledger::new(
        &app.commit.id,
        scope.criteria,
        branch.book.clone(),
        job.counts_defects(),
    );
    let runs_tests = scope.sprint.is_none() && !job.tests.is_empty();
    if let Some(replayed) = replay(flow, name, app, ledger.unreplayed(), runs_tests)? {
        ledger.take_replay(replayed);
    }
    let mut panel = Panel::new(job, name, app, scope, last);
    for pass in Pass::ALL {
        if ledger.is_blocked() {
            break;
        }
        for assessment in evaluate(flow, panel.steps(pass, &ledger))? {
            ledger.take_evaluation(assessment);
        }
        if !ledger.is_blocked() {
            confirm(
                flow,
                &format!("{name}{}-new", pass.suffix()),
                app,
                &mut ledger,
            )?;
        }
    }
    let previous = branch
        .previous
        .as_ref()
        .filter(|_| scope.sprint.is_none() && !ledger.is_blocked());
    match previous.map(|it| it.for_upgrade(&ledger.proven_checks())) {
        Some(Some(upgrade)) => {
            let task = || Task::Upgrade {
                upgrade,
                to: app.clone(),
            };
            ledger.take_upgrade(flow.assess(&format!("upgrade-{name}"), task)?);
        }
        Some(None) => ledger.take_upgrade(&Assessment::of_no_upgrade(
            "no check of the last version can serve",
        )),
        None => {}
    }
    let verdict = Verdict {
        retired: flow.progress.retired.clone(),
        ..ledger.verdict(&scope.rubric)
    };
    branch.book = ledger.close();
    Ok(verdict)
}

/// Asks for a step that runs `checks` with no model. None if there is nothing to run.
pub(super) fn replay<'a>(
    flow: &mut Flow<'a>,
    name: &str,
    app: &App,
    checks: Vec<&Check>,
    runs_tests: bool,
) -> OrHalt<Option<&'a Assessment>> {
    if checks.is_empty() && !runs_tests {
        return Ok(None);
    }
    let task = || Task::Replay {
        app: app.clone(),
        checks: checks.into_iter().cloned().collect(),
        partial: !runs_tests,
    };
    flow.assess(&format!("replay-{name}"), task).map(Some)
}

/// Replays what the evaluators have just brought, and settles the defects that they reported.
fn confirm<'a: 'b, 'b>(
    flow: &mut Flow<'a>,
    name: &str,
    app: &App,
    ledger: &mut Ledger<'b>,
) -> OrHalt<()> {
    if let Some(replayed) = replay(flow, name, app, ledger.unreplayed(), false)? {
        ledger.take_replay(replayed);
    }
    // A change is not held to blame for what its repository had wrong already. What a failed run
    // left is no such thing.
    let base = match flow.heritage.follows_failure {
        true => flow.heritage.previous.as_ref().map(|it| it.app.clone()),
        false => flow.progress.base.clone(),
    };
    let before = match base.filter(|_| flow.job.mode != Mode::Evaluate) {
        Some(base) => replay(
            flow,
            &format!("{name}-before"),
            &base,
            ledger.confirmed(),
            false,
        )?,
        None => None,
    };
    ledger.admit_defects(before);
    Ok(())
}

/// The assessments of these evaluator steps. It asks for all of them before it waits for any.
fn evaluate<'a>(
    flow: &mut Flow<'a>,
    evaluations: Vec<(String, Evaluation)>,
) -> OrHalt<Vec<&'a Assessment>> {
    let mut answers = Vec::new();
    for (name, evaluation) in evaluations {
        answers.push(flow.assess(&name, || Task::Evaluate(Box::new(evaluation))));
    }
    let mut assessments = answers.into_iter().collect::<OrHalt<Vec<_>>>()?;
    // An app that started for one evaluator was not at fault where it did not start for another.
    if assessments.iter().any(|it| it.blocker.is_none()) {
        assessments.retain(|it| it.blocker.is_none());
    }
    Ok(assessments)
}
