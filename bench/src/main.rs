//! Measures Triyoke beside its peers. `scripts/bench` builds and starts it.
//!
//! Invariant: only the model is scripted, and each subject's work is checked, so a run that does
//! nothing cannot look fast. Whatever goes wrong panics, and a missed target is only reported.

mod browser;
mod conversation;
mod driven_model;
mod parallel;
mod queue;
mod rig;
mod setup;
mod start;
mod stores;
mod table;
mod team;
mod tokens;
mod turns;
mod usage;

use std::{fs, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};
use triyoke_domain::Role;

use crate::{rig::Rig, table::Targets};

#[derive(Parser)]
struct Arguments {
    /// All of them by default
    sections: Vec<Section>,
    /// The Python environment that holds the peers
    #[arg(long, required_unless_present = "empty_worker")]
    peers: Option<PathBuf>,
    /// How often `turns` measures each subject
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// How long a model call takes in `round` and `sprints`
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    model_delay: Duration,
    #[command(flatten)]
    registry: setup::Registry,
    /// Be a worker of `queue`, for this role
    #[arg(long, hide = true, value_parser = queue::role)]
    empty_worker: Option<Role>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// Time and CPU for 200 turns, beside deepagents and mini-swe-agent
    Turns,
    /// Store writes at turn 2,000
    Growth,
    /// Idle workers, and 100 conversations at once
    Memory,
    /// From a submission to the first model request
    Start,
    /// Empty runs a second, beside Celery
    Queue,
    /// The browser tool, beside Playwright MCP
    Browser,
    /// Prompt sizes, cache reads, and the cost of a second round
    Tokens,
    /// A round of 27 criteria, on five evaluator slots and on one
    Round,
    /// Twelve sprints, side by side and one at a time
    Sprints,
    /// A change to a Wagtail site, with set-ups kept and without
    Setup,
    /// Commands, routes and pages on small and large stores
    Stores,
}

fn main() {
    match Arguments::parse() {
        Arguments {
            empty_worker: Some(role),
            ..
        } => queue::work(role),
        arguments => measure(arguments),
    }
}

#[tokio::main]
async fn measure(
    Arguments {
        sections,
        peers,
        repeats,
        model_delay,
        registry,
        ..
    }: Arguments,
) {
    let rig = Rig::start(peers.unwrap_or_default()).await;
    for section in if sections.is_empty() {
        Section::value_variants()
    } else {
        &sections
    } {
        let load = fs::read_to_string("/proc/loadavg").expect("the benchmark needs Linux");
        println!(
            "## {section:?} (load average {})\n",
            load.split(' ').next().unwrap_or_default()
        );
        let mut targets = Targets::default();
        match section {
            Section::Turns => turns::measure(&rig, repeats, &mut targets).await,
            Section::Growth => conversation::growth(&rig, &mut targets).await,
            Section::Memory => conversation::memory(&rig, &mut targets).await,
            Section::Start => start::measure(&rig, &mut targets).await,
            Section::Queue => queue::measure(&rig, &mut targets).await,
            Section::Browser => browser::measure(&rig, &mut targets).await,
            Section::Tokens => tokens::measure(&rig, &mut targets).await,
            Section::Round => parallel::round(&rig, model_delay, &mut targets).await,
            Section::Sprints => parallel::sprints(&rig, model_delay, &mut targets).await,
            Section::Setup => setup::measure(&rig, &registry, &mut targets).await,
            Section::Stores => stores::measure(&mut targets).await,
        }
        targets.print();
    }
}
