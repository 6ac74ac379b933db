//! Whole runs through the worker binaries.

mod ai_features;
mod app_life;
mod attachments;
mod commits;
mod confinement;
mod context;
mod conversation;
mod downloads;
mod extensions;
mod fixtures;
mod hosts;
mod kept_setups;
mod main_job;
mod modes;
mod observability;
mod postgres;
mod prompt_cache;
mod proof;
mod repositories;
mod verdicts;

use triyoke_domain::{Job, Middleware, Mode};
use triyoke_runs::RunDetail;

/// A `solo` job whose first `submit` is taken.
fn solo() -> Job {
    Job {
        mode: Mode::Solo,
        middleware: Middleware {
            checklist: false,
            ..Middleware::default()
        },
        ..Job::new("Anything")
    }
}

fn step_names(run: &RunDetail) -> Vec<&str> {
    run.steps.iter().map(|step| step.name.as_str()).collect()
}
