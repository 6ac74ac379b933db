//! Hands jobs to the workers.

use std::path::{Path, PathBuf};

use clap::Args;
use triyoke_domain::{Job, Origin, RunId, job::Format};
use triyoke_runs::{RunDetail, RunView, Submission, Submitted};

use super::{control::watch, list};
use crate::{
    context::{Context, Service},
    describe,
    exit::{CommandError, Exit, Result},
    input,
    job_flags::{
        Bundles, JobFlags, {self},
    },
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
        let submitted = service.submit(submission).await?;
        report(&context, &service, &submitted, self.wait).await
    }

    async fn send_batch(&self, context: &Context, file: &Path) -> Result {
        let service = context.service().await?;
        let mut ids = Vec::new();
        for (place, submission) in self.read_batch(&service, file).await? {
            submission
                .job
                .criteria_account(None)
                .into_iter()
                .for_each(|account| note(format!("{place}: {account}")));
            let sent = |failure: CommandError| {
                failure.at(format!("{place}, after {} jobs were submitted", ids.len()))
            };
            ids.push(
                service
                    .submit(submission)
                    .await
                    .map_err(CommandError::from)
                    .map_err(sent)?
                    .id,
            );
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
    async fn read_batch(
        &self,
        service: &Service,
        file: &Path,
    ) -> Result<Vec<(String, Submission)>> {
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
                .map_err(|failure| failure.at(&place).at("nothing was submitted"))?;
            batch.push((place, submission));
        }
        Ok(batch)
    }
}

/// Refuses all that can be known to be wrong from here.
pub(super) async fn check(service: &Service, job: &Job, origin: &Origin) -> Result<()> {
    job.validate()?;
    match service {
        Service::Store(node) => {
            let whole = node
                .runs()
                .with_inherited(job.clone(), &origin.tenant)
                .await?;
            Ok(node.check_submission(&whole, &origin.tenant).await?)
        }
        Service::Server(_) if job_flags::local_repo(job).is_some() => Err(CommandError::refused(
            "a server cannot read a repo on this disk; give its URL, or use `triyoke run`",
        )),
        Service::Server(_) => Ok(()),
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
    match submitted.created {
        true => note(describe::terms(&run)),
        false => note(format!(
            "This key already started run {id}, which is {}.",
            run.status
        )),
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

async fn prepare(
    service: &Service,
    job: Job,
    key: Option<String>,
    bundles: &mut Bundles,
) -> Result<Submission> {
    let origin = Origin {
        idempotency_key: key,
        ..Origin::default()
    };
    check(service, &job, &origin).await?;
    Ok(Submission {
        origin,
        ..bundles.submission(job).await?
    })
}
