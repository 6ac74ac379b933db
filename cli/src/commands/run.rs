//! The commands that can work on a run in this process.

use std::path::PathBuf;

use clap::Args;
use triyoke_domain::{Job, Origin, RunId, job};
use triyoke_replay::Recording;
use triyoke_runs::{NewCaps, Submission};

use super::submit::{Checked, check, report};
use crate::{
    context::Context,
    demo, describe,
    exit::{CommandError, Result},
    input,
    job_flags::{CapFlags, JobFlags},
    local::{self, LocalFlags},
    terminal::note,
};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    local: LocalFlags,
    /// Take the model's replies from a file that `triyoke record` wrote
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
}

#[derive(Args)]
pub struct Demo {
    /// A new or empty folder for the app [default: a fresh one in the current folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Resume {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    #[command(flatten)]
    caps: CapFlags,
    /// Go on with this model in every role
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Drop the history of each unfinished step. Its task, its files and what it has recorded stay
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    local: LocalFlags,
}

#[derive(Args)]
pub struct Continue {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// With a server or a broker, follow the new run until it ends
    #[arg(long)]
    wait: bool,
    /// Take over none of that run's models, caps, tests, labels, commands, delivery, variables, workdir and profile
    #[arg(long)]
    no_inherit: bool,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    local: LocalFlags,
}

#[derive(Args)]
pub struct Retry {
    /// The id of a failed run
    run: RunId,
    /// The most rounds of the retry [default: as in that run]
    #[arg(long, value_name = "N")]
    max_rounds: Option<u32>,
    #[command(flatten)]
    caps: CapFlags,
    /// Use this model in every role
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// With a server or a broker, follow the new run until it ends
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    local: LocalFlags,
}

impl Run {
    pub async fn execute(self, context: Context) -> Result {
        let job = self.job.job()?;
        let read = |file: PathBuf| {
            let json = input::text(&file, Recording::MAX_BYTES)?;
            Recording::from_json(&json)
                .map_err(|error| CommandError::refused(error).at(input::name(&file)))
        };
        local::run(context, job, self.local, self.replay.map(read).transpose()?).await
    }
}

impl Demo {
    pub async fn execute(self, context: Context) -> Result {
        note(
            "In this demo the model's replies are replayed from a script that a model wrote beforehand.",
        );
        note("The sandbox, the commands, the browser and the verdict's rules all run for real.");
        let flags = LocalFlags {
            out: self.out,
            ..LocalFlags::default()
        };
        local::run(context, demo::job(), flags, Some(demo::recording())).await
    }
}

impl Resume {
    pub async fn execute(self, context: Context) -> Result {
        let context = context.for_run(&self.run)?;
        let new = NewCaps {
            model: self.model,
            fresh: self.fresh,
            ..self.caps.into()
        };
        if !context.has_workers() {
            return local::resume(context, &self.run, new, self.local).await;
        }
        refuse_local_flags(&self.local)?;
        let run = context.service().await?.resume(&self.run, new).await?;
        context.answer(&run, || describe::status(&run))
    }
}

impl Continue {
    pub async fn execute(self, context: Context) -> Result {
        let mut job = self.job.job()?;
        if job.continues.as_ref().is_some_and(|id| *id != self.run) {
            return Err(CommandError::refused(
                "the job's `continues` names another run than the command; leave it out",
            ));
        }
        job.continues = Some(self.run.clone());
        if self.no_inherit {
            job.inherit = Some(false);
        }
        go_on(context, &self.run, job, self.local, self.wait).await
    }
}

impl Retry {
    pub async fn execute(self, context: Context) -> Result {
        let CapFlags {
            max_usd,
            max_tokens,
            max_time,
        } = self.caps;
        let more = job::Retry {
            max_rounds: self.max_rounds,
            max_usd,
            max_tokens,
            max_time,
            model: self.model,
        };
        go_on(
            context,
            &self.run,
            more.of_run(self.run.clone()),
            self.local,
            self.wait,
        )
        .await
    }
}

/// Starts `job` where the run `id` is, which it continues.
async fn go_on(context: Context, id: &RunId, job: Job, flags: LocalFlags, wait: bool) -> Result {
    job.validate()?;
    let own = context.clone().for_run(id)?;
    let earlier = own.reader().await?.view(id).await?;
    if !own.is_shared() {
        return local::run(context, job, flags, None).await;
    }
    refuse_local_flags(&flags)?;
    let service = own.service().await?;
    let origin = Origin::of_tenant(&earlier.tenant);
    let submitted = match check(&service, job, origin).await? {
        Checked::ForServer(client, Submission { job, origin, .. }) => {
            client.continue_run(id, &job, &origin).await?
        }
        Checked::ForStore(runs, admission) => runs.create(admission).await?,
    };
    report(&own, &service, &submitted, wait).await
}

fn refuse_local_flags(flags: &LocalFlags) -> Result<()> {
    let problem = match flags {
        LocalFlags { out: Some(_), .. } => {
            "--out does not apply, since workers carry this run out; use `triyoke fetch`"
        }
        _ if !flags.allow_hosts.is_empty() => {
            "--allow-host does not reach the workers; set their egress.allow_hosts"
        }
        _ => return Ok(()),
    };
    Err(CommandError::refused(problem))
}
