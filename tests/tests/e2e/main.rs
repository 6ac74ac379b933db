//! Whole runs through the worker binaries.

mod ai_features;
mod context;
mod conversation;
mod downloads;
mod extensions;
mod fixtures;
mod main_job;
mod modes;
mod observability;
mod postgres;
mod repositories;
mod verdicts;

use triyoke_domain::{Job, Middleware, Mode};
use triyoke_runs::RunDetail;

/// A `solo` job whose first `submit` is taken.
fn solo() -> Job {
    Job {
        mode: Mode::Solo,
        middleware: Middleware { checklist: false, ..Middleware::default() },
        ..Job::new("Anything")
    }
}

fn step_names(run: &RunDetail) -> Vec<&str> {
    run.steps.iter().map(|step| step.name.as_str()).collect()
}

fn git(folder: &std::path::Path, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"];
    let output = std::process::Command::new("git").args(identity).args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
