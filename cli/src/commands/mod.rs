//! The commands. Each file holds one command or group: its flags, and what it does.

mod analyze;
mod apps;
mod calibrate;
mod compare;
mod control;
mod correct;
mod dead;
mod deliver;
mod doctor;
mod evaluate;
mod export;
mod fetch;
mod list;
mod preview;
mod record;
mod run;
mod serve;
mod setup;
mod show;
mod submit;
mod terminal;
mod token;

use clap::Subcommand;

use crate::{context::Context, exit::Result, terminal::log_as_notes};

#[derive(Subcommand)]
pub enum Command {
    /// Build an app on this machine
    Run(run::Run),
    /// Watch a small run with replayed model replies; needs Docker and no key
    Demo(run::Demo),
    /// Go on with a run that is paused, or whose process was killed
    Resume(run::Resume),
    /// Start a new run on a finished run's app
    Continue(run::Continue),
    /// Go on from a failed run with more rounds, money or another model, and plan nothing again
    Retry(run::Retry),
    /// Start a run's app in a sandbox, and forward a local port to it
    Preview(preview::Preview),
    /// Serve the HTTP API and the dashboard; with no broker set, work on the runs too
    Serve(serve::Serve),
    /// Hand a job, or a batch of them, to the workers
    Submit(submit::Submit),
    /// List runs, newest first
    List(list::List),
    /// List named apps, or show one's versions and what each promises
    Apps(apps::Apps),
    /// Show a run, or its spec, a verdict or a step's transcript
    Show(show::Show),
    /// Follow a run until it ends or needs a person
    Watch(control::Watch),
    /// Pause a run, and keep its work
    Pause(control::Pause),
    /// End a run for good
    Cancel(control::Cancel),
    /// Send a message to a run's agents
    Steer(control::Steer),
    /// Approve a run's spec, as it is or edited
    Approve(control::Approve),
    /// Put a run's app and report into a folder
    Fetch(fetch::Fetch),
    /// Push an ended run's app again, and open or update its pull request
    Deliver(deliver::Deliver),
    /// Free all that an ended run holds in the store
    Delete(control::Delete),
    /// Write a run's model replies as a recording for `run --replay`
    Record(record::Record),
    /// Judge an existing app against a spec, as a gate in CI
    Evaluate(evaluate::Evaluate),
    /// Measure the evaluator on apps with known defects
    Calibrate(calibrate::Calibrate),
    /// Turn a verdict that you disagree with into a worked example for the evaluator
    Correct(correct::Correct),
    /// Build tasks under several variants of the harness, and grade them all alike
    Compare(compare::Compare),
    /// Count what went wrong in runs, and have agents rank the causes
    Analyze(analyze::Analyze),
    /// Write a run's conversations as trajectories, or its checks as Playwright tests
    Export(export::Export),
    /// Do a task in a running container, for the Harbor adapter
    #[command(hide = true)]
    Terminal(terminal::Terminal),
    /// Check Docker, the image, the key, git and the services
    Doctor(doctor::Doctor),
    /// Manage the sandbox image
    #[command(subcommand)]
    Image(setup::Image),
    /// Manage the server's tokens
    #[command(subcommand)]
    Token(token::Token),
    /// Manage the messages that no worker could use
    #[command(subcommand)]
    Dead(dead::Dead),
    /// Print the JSON Schema of a job
    Schema(setup::Schema),
    /// Print a shell's completion script
    Completions(setup::Completions),
}

impl Command {
    /// Such a command is cheapest on one thread, as the worker programs are.
    pub fn is_a_worker(&self) -> bool {
        matches!(
            self,
            Self::Run(_) | Self::Demo(_) | Self::Resume(_) | Self::Continue(_) | Self::Retry(_)
        )
    }

    pub async fn execute(self, context: Context) -> Result {
        match self {
            Self::Serve(_) => triyoke_runtime::telemetry::log_as_service(),
            _ => log_as_notes(),
        }
        match self {
            Self::Run(command) => command.execute(context).await,
            Self::Demo(command) => command.execute(context).await,
            Self::Resume(command) => command.execute(context).await,
            Self::Continue(command) => command.execute(context).await,
            Self::Retry(command) => command.execute(context).await,
            Self::Apps(command) => command.execute(context).await,
            Self::Preview(command) => command.execute(context).await,
            Self::Serve(command) => command.execute(context).await,
            Self::Submit(command) => command.execute(context).await,
            Self::List(command) => command.execute(context).await,
            Self::Show(command) => command.execute(context).await,
            Self::Watch(command) => command.execute(context).await,
            Self::Pause(command) => command.execute(context).await,
            Self::Cancel(command) => command.execute(context).await,
            Self::Steer(command) => command.execute(context).await,
            Self::Approve(command) => command.execute(context).await,
            Self::Fetch(command) => command.execute(context).await,
            Self::Deliver(command) => command.execute(context).await,
            Self::Delete(command) => command.execute(context).await,
            Self::Record(command) => command.execute(context).await,
            Self::Evaluate(command) => command.execute(context).await,
            Self::Calibrate(command) => command.execute(context).await,
            Self::Correct(command) => command.execute(context).await,
            Self::Compare(command) => command.execute(context).await,
            Self::Analyze(command) => command.execute(context).await,
            Self::Export(command) => command.execute(context).await,
            Self::Terminal(command) => command.execute(context).await,
            Self::Doctor(command) => command.execute(context).await,
            Self::Image(command) => command.execute(context).await,
            Self::Token(command) => command.execute(context).await,
            Self::Dead(command) => command.execute(context).await,
            Self::Schema(command) => command.execute(),
            Self::Completions(command) => command.execute(&context),
        }
    }
}
