//! Hands jobs to the workers.

use std::path::{Path, PathBuf};

use clap::Args;
use triyoke_client::{Client, RunService};
use triyoke_domain::{Job, Origin, RunId, job::Format};
use triyoke_runs::{Admission, RunDetail, RunView, Runs, Submission, Submitted};
use triyoke_runtime::PROMPT_NAMES;

use super::{control::watch, list};
use crate::{
    context::{Context, Service},
    describe,
    exit::{CommandError, Exit, Result},
    input,
    job_flags::{self, Bundles, JobFlags},
    progress::follow_to_delivery,
    terminal::note,
};

const MAX_BATCH_BYTES: usize = 64 << 20;
const MAX_BATCH_JOBS: usize = 10_000;

#[derive(Args)]
pub struct Submit {
    /// Follow the run until it ends, and exit as `triyoke run` does
    #[arg(long)]
    wait: bool,
    /// Submitting again with this key starts no second run. A batch adds each job's line number to it
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// A JSON Lines file with one job on each line, as is a JOB that ends in .jsonl
    #[arg(long, value_name = "FILE", conflicts_with_all = ["file", "prompt"])]
    batch: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

impl Submit {
    pub async fn execute(self, context: Context) -> Result {
        let is_lines = |file: &&PathBuf| {
            file.extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("jsonl"))
        };
        if let Some(file) = self
            .batch
            .as_ref()
            .or(self.job.file.as_ref().filter(is_lines))
        {
            return self.send_batch(&context, file).await;
        }
        let job = self.job.job()?;
        job.validate()?;
        let service = context.service().await?;
        let submission =
            prepare(&service, job, self.idempotency_key, &mut Bundles::default()).await?;
        let submitted = submission.send().await?;
        report(&context, &service, &submitted, self.wait).await
    }

    async fn send_batch(&self, context: &Context, file: &Path) -> Result {
        let service = context.service().await?;
        let mut ids = Vec::new();
        for (place, submission) in self.read_batch(&service, file).await? {
            submission
                .job()
                .criteria_account(None)
                .into_iter()
                .for_each(|account| note(format!("{place}: {account}")));
            let sent = |error: CommandError| {
                error.at(format!("{place}, after {} jobs were submitted", ids.len()))
            };
            ids.push(submission.send().await.map_err(sent)?.id);
        }
        let mut runs: Vec<RunView> = Vec::new();
        for id in &ids {
            runs.push(if self.wait {
                follow_to_delivery(&*service, id).await?
            } else {
                service.view(id).await?
            });
        }
        context.answer(&runs, || list::table(&runs))?;
        let exits = runs.iter().filter(|_| self.wait).map(Exit::from);
        Ok(exits
            .max_by_key(|exit| *exit as u8)
            .unwrap_or(Exit::Success))
    }

    /// Every job of the file with its place, or else the first fault.
    async fn read_batch<'a>(
        &self,
        service: &'a Service,
        file: &Path,
    ) -> Result<Vec<(String, Checked<'a>)>> {
        let text = input::text(file, MAX_BATCH_BYTES)?;
        let lines: Vec<(usize, &str)> = (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.trim().is_empty())
            .collect();
        if !(1..=MAX_BATCH_JOBS).contains(&lines.len()) {
            let problem = format!(
                "a batch holds 1 to {MAX_BATCH_JOBS} jobs, and this has {}",
                lines.len()
            );
            return Err(CommandError::refused(problem).at(input::name(file)));
        }
        let mut batch = Vec::new();
        let mut bundles = Bundles::default();
        for (number, line) in lines {
            let place = format!("{} line {number}", input::name(file));
            let key = self
                .idempotency_key
                .as_ref()
                .map(|key| format!("{key}-{number}"));
            let read = async {
                let job = self
                    .job
                    .over(Job::parse(line.as_bytes(), Format::Json)?, file)?;
                prepare(service, job, key, &mut bundles).await
            };
            let submission = read
                .await
                .map_err(|error| error.at(&place).at("nothing was submitted"))?;
            batch.push((place, submission));
        }
        Ok(batch)
    }
}

/// A job that has passed every check that can be made from here, and where it goes.
pub(super) enum Checked<'a> {
    ForStore(&'a Runs, Admission),
    /// The server admits it.
    ForServer(&'a Client, Submission),
}

impl Checked<'_> {
    fn job(&self) -> &Job {
        match self {
            Self::ForStore(_, admission) => admission.job(),
            Self::ForServer(_, submission) => &submission.job,
        }
    }

    async fn send(self) -> Result<Submitted> {
        match self {
            Self::ForStore(runs, admission) => Ok(runs.create(admission).await?),
            Self::ForServer(client, submission) => Ok(client.submit(submission).await?),
        }
    }
}

/// Refuses all that can be known to be wrong from here.
pub(super) async fn check(service: &Service, job: Job, origin: Origin) -> Result<Checked<'_>> {
    job.validate()?;
    job.check_prompt_names(&PROMPT_NAMES)?;
    let submission = Submission {
        job,
        origin,
        local_repo: None,
    };
    match service {
        Service::Store(node) => {
            let admission = node.runs().admit(submission).await?;
            node.check_submission(admission.job(), &admission.origin().tenant)
                .await?;
            Ok(Checked::ForStore(node.runs(), admission))
        }
        Service::Server(_) if job_flags::local_repo(&submission.job).is_some() => {
            Err(CommandError::refused(
                "a server cannot read a repo on this disk; give its URL, or use `triyoke run`",
            ))
        }
        Service::Server(client) => Ok(Checked::ForServer(client, submission)),
    }
}

/// Prints the id alone on stdout, so that a script can keep it.
pub(super) async fn report(
    context: &Context,
    service: &Service,
    submitted: &Submitted,
    wait: bool,
) -> Result {
    let id: &RunId = &submitted.id;
    let RunDetail { run, criteria, .. } = service.detail(id).await?;
    if submitted.created {
        note(describe::terms(&run))
    } else {
        note(format!(
            "This key already started run {id}, which is {}.",
            run.status
        ))
    }
    criteria.into_iter().for_each(note);
    if !context.has_workers() && run.status.is_active() {
        note(format!(
            "No broker is set, so it is up to `triyoke serve` or `triyoke resume {id}` to work on it."
        ));
    }
    if wait {
        watch(context, &**service, id).await
    } else {
        context.answer(&run, || id.to_string())
    }
}

async fn prepare<'a>(
    service: &'a Service,
    job: Job,
    key: Option<String>,
    bundles: &mut Bundles,
) -> Result<Checked<'a>> {
    let origin = Origin {
        idempotency_key: key,
        ..Origin::default()
    };
    let mut checked = check(service, job, origin).await?;
    if let Checked::ForStore(_, admission) = &mut checked {
        admission.local_repo = bundles.of_job(admission.job()).await?;
    }
    Ok(checked)
}
