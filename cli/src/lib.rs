//! The `triyoke` command.
//!
//! Invariant: whatever can be checked is checked before any money is spent. Results go to stdout,
//! as one value with `--json`, and all else to stderr; both pass through [`terminal`], which lets
//! no text act on the terminal.

mod commands;
pub mod context;
pub mod demo;
pub mod describe;
pub mod exit;
mod files;
mod folder_claim;
pub mod input;
pub mod job_flags;
pub mod local;
mod memo;
pub mod out;
pub mod playwright;
mod progress;
mod reader;
mod replay;
mod rounds;
mod sandboxes;
pub mod series;
pub mod terminal;
pub mod transcript;
pub mod unfinished;
mod verdict_text;

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use serde_json::json;
use tokio::runtime::Builder;

use crate::{commands::Command, context::Context, exit::Result};

/// One sentence in, a browser-verified app out
#[derive(Parser)]
#[command(
    name = "triyoke",
    version,
    after_help = "Try `triyoke demo` first. It needs Docker, and no key."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON value on stdout
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// The settings file [default: TRIYOKE_CONFIG, or triyoke.toml in TRIYOKE_HOME]
    #[arg(long, global = true, value_name = "FILE", help_heading = "General")]
    config: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    triyoke_runtime::raise_open_file_limit();
    let mut runtime = if cli.command.is_a_worker() {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let json = cli.json;
    let runtime = runtime
        .enable_all()
        .build()
        .expect("the system gives a process its threads");
    let exit = runtime.block_on(execute(cli)).unwrap_or_else(|error| {
        terminal::note(format!("error: {error}"));
        if json {
            let _ = terminal::say_json(&json!({"error": error.message}));
        }
        error.exit
    });
    triyoke_runtime::telemetry::trace::flush();
    ExitCode::from(exit as u8)
}

async fn execute(cli: Cli) -> Result {
    cli.command
        .execute(Context::load(cli.config.as_deref(), cli.json)?)
        .await
}
