//! Runs many jobs on a fleet while breaking it, and then checks the guarantees.

mod audit;
mod injector;
mod one_app;
mod takeover;
mod workload;

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use audit::Reference;
pub use audit::dollars;
use injector::{Fault, Injector};
pub use takeover::time_takeover;
use triyoke_broker::{Message, Queue};
use triyoke_domain::{Job, PauseKind, Status};
use triyoke_runs::{Filter, NewCaps, RunView};
use triyoke_testbed::{PATIENCE, RabbitServer};
use workload::Kind;

use crate::{Fleet, Setup};

/// Leases are short, so that a freeze or a partition of a few seconds outlasts them.
const SETTINGS: &str = "
    lease = { ttl = '5s', renew_every = '500ms', republish_after = '2s' }
    worker = { slots = 3, grace = '3s', collect_every = '3s' }
    agent.max_reply_tokens = 2048";
const JOBS_AT_ONCE: u64 = 8;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Options {
    /// Decides the faults, their order and their lengths. What each one hits also depends on timing.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[arg(long, default_value_t = 200)]
    pub jobs: usize,
    /// The first eight are one of each kind.
    #[arg(long, default_value_t = 100)]
    pub faults: usize,
}

#[derive(Debug, Default)]
pub struct ChaosSummary {
    /// Broken guarantees, in words.
    pub violations: Vec<String>,
    /// How often the provider refused a history.
    pub refusals: usize,
    endings: BTreeMap<String, usize>,
    faults: BTreeMap<Fault, usize>,
    takeovers: usize,
    calls: usize,
    calls_in_flight: usize,
    calls_repeated: usize,
    took: Duration,
}

pub async fn run(options: Options) -> ChaosSummary {
    let began = Instant::now();
    let rabbit = RabbitServer::start().await;
    let setup = Setup {
        roles: Vec::new(),
        amqp_url: Some(rabbit.url()),
        ..Setup::generator(SETTINGS)
    };
    let mut fleet = setup.start(workload::script).await;
    let mut injector = Injector::new(options.seed, rabbit, &mut fleet).await;
    let references = Reference::of_each(&fleet, (0..options.jobs).map(Kind::of)).await;

    let mut report = ChaosSummary::default();
    one_app::publish(&fleet).await;
    for number in 0..options.jobs {
        let earlier = ((references.len() + number) as u64).saturating_sub(JOBS_AT_ONCE - 1);
        if !until_ended(&fleet, earlier + one_app::ended(&fleet).await).await {
            break;
        }
        let name = number.to_string();
        publish(&fleet, &name, &Kind::of(number).job(&name)).await;
        while report.faults.values().sum::<usize>() < (number + 1) * options.faults / options.jobs {
            let (fault, in_flight) = injector.inject(&mut fleet).await;
            eprintln!(
                "{:>5.0} s  job {number}: {fault:?}, {in_flight} calls in flight",
                began.elapsed().as_secs_f64()
            );
            *report.faults.entry(fault).or_default() += 1;
            report.calls_in_flight += in_flight;
        }
    }
    let all = references.len() + options.jobs + one_app::CHANGES;
    until_ended(&fleet, all as u64).await;
    injector.until_healed().await;
    audit::all(&fleet, options.jobs, &references, &mut report).await;
    report.violations.extend(one_app::violation(&fleet).await);
    ChaosSummary {
        took: began.elapsed(),
        ..report
    }
}

/// A job counts as accepted once RabbitMQ has confirmed it.
async fn publish(fleet: &Fleet, name: &str, job: &Job) {
    let body = serde_json::to_vec(job).unwrap();
    let message = Message {
        message_id: Some(name.to_owned()),
        ..Message::json(body)
    };
    fleet
        .runs
        .broker()
        .publish(&Queue::Jobs, message)
        .await
        .unwrap();
}

/// Cancels runs as they reach their caps, and resumes those whose history was refused. Returns
/// false if no run ends for too long.
async fn until_ended(fleet: &Fleet, wanted: u64) -> bool {
    let mut ended = 0;
    let mut moved = Instant::now();
    while moved.elapsed() < PATIENCE {
        for run in with_status(fleet, Status::Paused).await {
            let kind = run.labels["job"].parse().map(Kind::of);
            if run.paused_for == Some(PauseKind::Cap) {
                fleet.runs.cancel(&run.id).await.unwrap();
            } else if kind == Ok(Kind::Refused) && run.wakes_at.is_none() {
                fleet
                    .runs
                    .resume(&run.id, NewCaps::default())
                    .await
                    .unwrap();
            }
        }
        match fleet.runs.store().index_len("ended").await.unwrap() {
            now if now >= wanted => return true,
            now if now > ended => (ended, moved) = (now, Instant::now()),
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    false
}

async fn with_status(fleet: &Fleet, status: Status) -> Vec<RunView> {
    fleet
        .runs
        .list(
            &Filter {
                status: Some(status),
                ..Filter::default()
            },
            None,
            usize::MAX,
        )
        .await
        .unwrap()
        .runs
}

impl fmt::Display for ChaosSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            endings,
            faults,
            takeovers,
            refusals,
            calls,
            calls_in_flight,
            calls_repeated,
            took,
            violations,
        } = self;
        writeln!(
            f,
            "runs:        {} {endings:?}",
            endings.values().sum::<usize>()
        )?;
        writeln!(
            f,
            "faults:      {} {faults:?}",
            faults.values().sum::<usize>()
        )?;
        writeln!(f, "takeovers:   {takeovers}")?;
        writeln!(f, "refusals:    {refusals}")?;
        writeln!(
            f,
            "model calls: {calls}, {calls_repeated} of them repeated, {calls_in_flight} in flight at faults"
        )?;
        writeln!(f, "time:        {} s", took.as_secs())?;
        write!(f, "violations:  {}", violations.len())?;
        violations
            .iter()
            .try_for_each(|violation| write!(f, "\n  {violation}"))
    }
}
