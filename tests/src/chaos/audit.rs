//! Checks the guarantees against the store, the model's own record and the Docker engine.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use triyoke_domain::{EventKind, Status};
use triyoke_replay::{Request, Usage};
use triyoke_runs::{Filter, RunDetail};
use triyoke_testbed::git;
use triyoke_transcript::Entry;

use super::{ChaosSummary, Kind, workload};
use crate::Fleet;

/// How a run turned out, in all that a fault must not change.
#[derive(Debug, PartialEq)]
pub(super) struct Reference {
    status: Status,
    tree: Option<String>,
    failed_rounds: usize,
}

impl Reference {
    /// Runs one job of each kind undisturbed.
    pub async fn of_each(fleet: &Fleet, kinds: impl Iterator<Item = Kind>) -> BTreeMap<Kind, Self> {
        let undisturbed = async |kind: Kind| {
            let run = fleet.run(kind.job(&format!("{kind:?}"))).await.run;
            if kind == Kind::Capped {
                fleet.runs.cancel(&run.id).await.unwrap();
            } else {
                assert!(
                    matches!(run.status, Status::Passed | Status::Unverified),
                    "{kind:?} does not work: {run:?}"
                );
            }
            (
                kind,
                Self::of(fleet, &fleet.runs.detail(&run.id).await.unwrap()).await,
            )
        };
        join_all(kinds.collect::<BTreeSet<_>>().into_iter().map(undisturbed))
            .await
            .into_iter()
            .collect()
    }

    async fn of(fleet: &Fleet, run: &RunDetail) -> Self {
        let mut tree = None;
        if run.artifacts.head.is_some() {
            tree = Some(git(
                &fleet.delivered(run).await,
                &["rev-parse", "HEAD^{tree}"],
            ));
        }
        let failed_rounds = run
            .artifacts
            .rounds
            .iter()
            .filter(|round| !round.verdict.passed)
            .count();
        Self {
            status: run.run.status,
            tree,
            failed_rounds,
        }
    }
}

pub(super) async fn all(
    fleet: &Fleet,
    jobs: usize,
    references: &BTreeMap<Kind, Reference>,
    report: &mut ChaosSummary,
) {
    report.violations.extend(leftovers(fleet).await);
    let mut requests: BTreeMap<String, Vec<Arc<Request>>> = BTreeMap::new();
    for request in fleet.model.requests() {
        requests
            .entry(workload::job_of(&request))
            .or_default()
            .push(request);
    }
    for number in 0..jobs {
        let name = number.to_string();
        let reference = &references[&Kind::of(number)];
        let problems = job(
            fleet,
            &name,
            reference,
            &requests.remove(&name).unwrap_or_default(),
            report,
        )
        .await;
        report.violations.extend(
            problems
                .into_iter()
                .map(|problem| format!("job {name}: {problem}")),
        );
    }
    if report.calls_repeated > report.calls_in_flight {
        report
            .violations
            .push("more model calls were repeated than were in flight at the faults".to_owned());
    }
    report.violations.extend(
        fleet
            .model
            .refusals()
            .iter()
            .map(|why| format!("the model refused a request: {why}")),
    );
}

async fn job(
    fleet: &Fleet,
    name: &str,
    reference: &Reference,
    requests: &[Arc<Request>],
    report: &mut ChaosSummary,
) -> Vec<String> {
    let filter = Filter {
        labels: [("job".to_owned(), name.to_owned())].into(),
        ..Filter::default()
    };
    let found = fleet.runs.list(&filter, None, 10).await.unwrap().runs;
    let [view] = &found[..] else {
        return vec![format!("it has {} runs", found.len())];
    };
    let run = fleet.runs.detail(&view.id).await.unwrap();
    let distinct: BTreeSet<_> = requests
        .iter()
        .map(|request| (request.step(), request.turn()))
        .collect();
    report.calls += requests.len();
    report.calls_repeated += requests.len() - distinct.len();
    report.refusals += requests
        .iter()
        .filter(|request| workload::is_refused(request))
        .count();
    report.takeovers += fleet
        .notices(&view.id)
        .await
        .iter()
        .filter(|text| text.contains("stopped answering"))
        .count();
    *report.endings.entry(view.status.to_string()).or_default() += 1;

    let mut problems = history(fleet, &run).await;
    let outcome = Reference::of(fleet, &run).await;
    if outcome != *reference {
        problems.push(format!(
            "it ended as {outcome:?} ({:?}), and undisturbed as {reference:?}",
            view.reason
        ));
    }
    let billed: f64 = requests
        .iter()
        .filter_map(|request| request.usage())
        .map(dollars)
        .sum();
    let counted = view.cost_usd.unwrap_or_default() + view.unconfirmed_usd;
    if billed > counted + 1e-6 || counted > view.max_usd {
        problems.push(format!(
            "${billed} was billed and ${counted} counted, with a cap of ${}",
            view.max_usd
        ));
    }
    problems
}

/// What two writers on one step would leave in the store.
async fn history(fleet: &Fleet, run: &RunDetail) -> Vec<String> {
    let id = &run.run.id;
    let mut problems = Vec::new();
    let is_final =
        |kind: &EventKind| matches!(kind, EventKind::Status { status, .. } if status.is_final());
    let events = fleet.events(id).await;
    if events.iter().position(|event| is_final(&event.kind)) != Some(events.len() - 1) {
        problems.push("its events do not end with their only final status".to_owned());
    }
    if run
        .steps
        .iter()
        .map(|step| &step.name)
        .collect::<BTreeSet<_>>()
        .len()
        != run.steps.len()
    {
        problems.push("a step has two results".to_owned());
    }
    for step in &run.steps {
        let is_torn = |pair: &[Entry]| match pair {
            [Entry::Replied(_), Entry::Replied(_)] => true,
            [Entry::Answered(_), Entry::Answered(answer)] => !answer.results.is_empty(),
            _ => false,
        };
        if fleet
            .transcript(id, &step.name)
            .await
            .windows(2)
            .any(is_torn)
        {
            problems.push(format!(
                "replies and results do not alternate in the transcript of {}",
                step.name
            ));
        }
    }
    problems
}

async fn leftovers(fleet: &Fleet) -> Option<String> {
    let mut left = Vec::new();
    for _ in 0..60 {
        left = [fleet.sandboxes(), fleet.volumes().await].concat();
        if left.is_empty() {
            return None;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Some(format!("containers or volumes are left: {left:?}"))
}

/// At the default model's list prices.
pub fn dollars(
    Usage {
        input,
        cache_read,
        cache_write,
        output,
    }: Usage,
) -> f64 {
    (input as f64 * 4.0 + cache_read as f64 * 0.2 + cache_write as f64 * 5.0 + output as f64 * 20.0)
        / 1e6
}
