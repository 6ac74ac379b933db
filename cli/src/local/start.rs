//! Starts or resumes a run on this machine: check, and work.

use std::path::PathBuf;

use clap::Args;
use triyoke_domain::{DEFAULT_TENANT, Job, RunId, UNPRICED_TOKEN_CAP, job::check_usd};
use triyoke_replay::{ModelServer, Recording};
use triyoke_runs::NewCaps;
use triyoke_runtime::Signals;

use super::{LocalWorkers, conclude};
use crate::{
    context::Context,
    exit::{CommandError, Result},
    job_flags::Bundles,
    memo::{Destination, Memo},
    out::Out,
    replay,
    terminal::note,
};

#[derive(Args, Default)]
#[command(next_help_heading = "On this machine")]
pub struct LocalFlags {
    /// A new or empty folder for the app [default: one named after the prompt]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// A host that sandboxes may reach; repeat it for more. With a repository they reach no others
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',')]
    pub allow_hosts: Vec<String>,
}

/// Starts a run in this machine's own store, whatever service the settings name.
pub async fn run(
    context: Context,
    mut job: Job,
    flags: LocalFlags,
    recording: Option<Recording>,
) -> Result {
    let kept_local = context.is_shared();
    let context = context.on_this_machine();
    if recording.is_some() {
        replay::use_in(&mut job);
    }
    job.validate()?;
    Out::check(flags.out.as_deref())?;
    let (workers, _model) = open(&context, &flags.allow_hosts, recording.clone()).await?;
    let runs = workers.node.runs();
    let mut admission = runs.admit(job.clone().into()).await?;
    workers.node.check_job(admission.job(), DEFAULT_TENANT)?;
    admission.local_repo = Bundles::default().of_job(&job).await?;
    workers.prepare(admission.job()).await?;

    let out = Some(Destination::App(Out::reserve(
        flags.out.as_deref(),
        &admission.job().prompt,
    )?));
    let memo = Memo {
        out,
        allow_hosts: flags.allow_hosts,
        kept_local,
        recording,
    };
    if kept_local {
        note(
            "This run stays on this machine. `triyoke submit` sends a job to the service in your settings.",
        );
    }
    let detail = workers.start(admission, &memo).await?;
    conclude(&context, &workers, detail, memo).await
}

/// Goes on with a run that is paused, queued or was left by a killed process. One that has ended is
/// only delivered: into its folder, and to its remote if that is still to be done.
pub async fn resume(context: Context, id: &RunId, caps: NewCaps, flags: LocalFlags) -> Result {
    caps.max_usd.map(check_usd).transpose()?;
    let Memo {
        out: known,
        mut allow_hosts,
        kept_local,
        recording,
    } = Memo::load(&context.settings, id)?.unwrap_or_default();
    let is_asked = |out: &Destination| {
        flags.out.as_ref().is_none_or(|it| {
            it.canonicalize().ok() == out.folder().canonicalize().ok() && it.exists()
        })
    };
    let known = known.filter(is_asked);
    if known.is_none() {
        Out::check(flags.out.as_deref())?;
    }
    allow_hosts.retain(|host| !flags.allow_hosts.contains(host));
    allow_hosts.extend(flags.allow_hosts);
    let (workers, _model) = open(&context, &allow_hosts, recording.clone()).await?;
    let runs = workers.node.runs();
    let run = runs.run(id).await?;
    if caps.model.is_some() || caps.fresh {
        run.require_unfinished().map_err(CommandError::refused)?;
    }
    let mut signals = None;
    let from = runs.event_count(id).await?;
    if !run.status.is_final() {
        workers
            .prepare(&runs.job_on_resume(id, &caps).await?)
            .await?;
        signals = Some(Signals::listen()?);
        runs.resume(id, caps).await?;
    }
    let out = Some(known.map_or_else(
        || Out::reserve(flags.out.as_deref(), &run.title).map(Destination::App),
        Ok,
    )?);
    let memo = Memo {
        out,
        allow_hosts,
        kept_local,
        recording,
    };
    memo.save(&context.settings, id)?;
    if let Some(signals) = &mut signals {
        announce(&workers, id).await?;
        runs.republish(id).await?;
        workers.carry_out(id, from, signals).await?;
    } else {
        workers.node.courier.flush(id).await?;
    }
    conclude(&context, &workers, runs.detail(id).await?, memo).await
}

async fn open(
    context: &Context,
    allow_hosts: &[String],
    recording: Option<Recording>,
) -> Result<(LocalWorkers, Option<ModelServer>)> {
    let mut settings = context.settings.clone();
    settings.egress.allow_hosts.extend_from_slice(allow_hosts);
    let model = match recording {
        Some(recording) => Some(replay::serve(recording, &mut settings).await?),
        None => None,
    };
    Ok((LocalWorkers::open(settings).await?, model))
}

/// Says what is about to be spent, and on what.
pub async fn announce(LocalWorkers { node }: &LocalWorkers, id: &RunId) -> Result<()> {
    let job_record = node.runs().job_record(id).await?;
    let caps = node.runs().budget(id).await?.caps;
    let mode = job_record.job.mode;
    let models = job_record.job.models();
    let is_unpriced = |model: &&str| {
        node.services
            .models
            .describe(model)
            .is_ok_and(|info| info.price.is_none())
    };
    let unpriced = models.iter().copied().find(is_unpriced);
    let tokens = caps
        .tokens
        .or(unpriced.map(|_| UNPRICED_TOKEN_CAP))
        .map(|tokens| format!("{tokens} tokens"));
    let time = caps
        .time
        .map(|time| humantime::format_duration(time).to_string());
    let limits = [Some(caps.usd.to_string()), tokens, time]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    if models.is_empty() {
        note(format!(
            "Run {id}: mode {mode}. It only replays saved checks, and calls no model."
        ));
    } else if models.iter().copied().all(replay::is_replayed) {
        note(format!(
            "Run {id}: mode {mode}. The model's replies are replayed, and nothing is spent."
        ));
    } else {
        note(format!(
            "Run {id}: mode {mode}, model {}, cap {limits}. Ctrl-C pauses it.",
            models.join(" and ")
        ));
    }
    if let Some(model) = unpriced {
        note(format!(
            "The price of {model} is unknown, so only the cap on tokens bounds what it spends."
        ));
    }
    if let Some(criteria) = node.runs().detail(id).await?.criteria {
        note(criteria);
    }
    if job_record.confidential {
        let (_, egress) = node
            .settings
            .for_profile(job_record.job.profile.as_deref())?;
        let hosts = egress.allow_hosts;
        let hosts = if hosts.is_empty() {
            "none so far".to_owned()
        } else {
            hosts.join(", ")
        };
        note(format!(
            "The run holds your code, so its sandboxes reach only hosts named with --allow-host: {hosts}."
        ));
    }
    Ok(())
}
