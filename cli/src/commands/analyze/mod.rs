//! Counts what went wrong in runs, and then has agents find the causes.

mod report;

use std::path::PathBuf;

use clap::Args;
use triyoke_client::RunService;
use triyoke_domain::{Job, Mode, Origin, RunId, Status, text::counted};
use triyoke_runs::{RunDetail, RunView, Submission};
use triyoke_runtime::Signals;
use triyoke_tuning::counts::Counts;

use self::report::AnalysisReport;
use crate::{
    context::Context,
    describe,
    exit::{Exit, Result},
    job_flags::CapFlags,
    local::{self, LocalWorkers},
    memo::Memo,
    out::Out,
    progress,
    reader::Reader,
    terminal::note,
    transcript,
};

const QUESTION: &str = "What went wrong in these runs, and what in the harness should change?";

#[derive(Args)]
pub struct Analyze {
    /// The runs to study, or one earlier analysis to go on with or to see again
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<RunId>,
    /// Only count; it needs no key and spends nothing
    #[arg(long)]
    no_model: bool,
    /// Have the agents read the runs that did not fail too
    #[arg(long, conflicts_with = "no_model")]
    all: bool,
    /// The agents' model [default: anthropic/claude-opus-5-5]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    #[command(flatten)]
    caps: CapFlags,
    /// A new or empty folder for the report and the variants [default: a fresh one, if there are variants]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Analyze {
    pub async fn execute(mut self, context: Context) -> Result {
        Out::check(self.out.as_deref())?;
        let context = context.for_run(&self.runs[0])?;
        let reader = context.reader().await?;
        let earlier = Some(reader.detail(&self.runs[0]).await?);
        let earlier = earlier.filter(|it| it.run.mode == Mode::Analyze && self.runs.len() == 1);
        self.runs = earlier
            .as_ref()
            .map_or(self.runs, |earlier| earlier.job.analyzes.clone());
        let mut subjects = Vec::<RunView>::new();
        let mut counts = Vec::new();
        for id in &self.runs {
            if subjects.iter().all(|known| known.id != *id) {
                let detail = reader.detail(id).await?;
                counts.push(count(&reader, &detail).await?);
                subjects.push(detail.run);
            }
        }
        let analysis = match earlier {
            _ if self.no_model => None,
            Some(earlier) if earlier.run.status.is_final() => Some(earlier),
            Some(earlier) => Some(self.work(&context, Start::Earlier(earlier.into())).await?),
            None => match self.submission(&subjects) {
                Some(submission) => Some(self.work(&context, Start::New(submission.into())).await?),
                None => None,
            },
        };
        let mut report = AnalysisReport::new(counts, analysis);
        let saved = report.save(self.out.as_deref());
        context.answer(&report, || report.text())?;
        saved.map(|()| {
            report
                .analysis
                .map_or(Exit::Success, |run| run.status.into())
        })
    }

    fn submission(&self, subjects: &[RunView]) -> Option<Submission> {
        let went_wrong =
            |run: &&RunView| self.all || matches!(run.status, Status::Failed | Status::Error);
        let chosen: Vec<&RunView> = subjects.iter().filter(went_wrong).collect();
        match subjects.len() - chosen.len() {
            0 => {}
            _ if chosen.is_empty() => {
                note("None of these runs failed, so no agent reads them. --all has them read.")
            }
            others => note(format!(
                "The agents leave out {} that did not fail; see --all.",
                counted(others, "run")
            )),
        }
        let CapFlags {
            max_usd,
            max_tokens,
            max_time,
        } = self.caps;
        let analyzes = chosen.iter().map(|run| run.id.clone()).collect();
        let model = self.model.clone();
        let job = Job {
            mode: Mode::Analyze,
            analyzes,
            model,
            max_usd,
            max_tokens,
            max_time,
            ..Job::new(QUESTION)
        };
        Some(Submission {
            job,
            origin: Origin::of_tenant(&chosen.first()?.tenant),
            local_repo: None,
        })
    }

    async fn work(&self, context: &Context, start: Start) -> Result<RunDetail> {
        if context.has_workers() {
            let service = context.service().await?;
            let id = self.begin(&*service, start).await?;
            note(describe::terms(&service.view(&id).await?));
            progress::follow(&*service, &id, 0).await?;
            return Ok(service.detail(&id).await?);
        }
        let workers = LocalWorkers::open(context.settings.clone()).await?;
        let runs = workers.node.runs();
        let mut signals;
        let id = match start {
            Start::New(submission) => {
                let admission = runs.admit(*submission).await?;
                workers.prepare(admission.job()).await?;
                signals = Signals::listen()?;
                runs.create(admission).await?.id
            }
            Start::Earlier(detail) => {
                let job = runs.policy().admit(detail.job)?;
                workers.prepare(&job).await?;
                signals = Signals::listen()?;
                runs.resume(&detail.run.id, self.caps.into()).await?;
                detail.run.id
            }
        };
        // An analysis is kept wherever its runs are.
        if let Some(Memo { kept_local, .. }) = Memo::load(&context.settings, &self.runs[0])? {
            Memo {
                kept_local,
                ..Memo::default()
            }
            .save(&context.settings, &id)?;
        }
        local::announce(&workers, &id).await?;
        runs.republish(&id).await?;
        workers.carry_out(&id, 0, &mut signals).await?;
        Ok(runs.detail(&id).await?)
    }

    async fn begin(&self, service: &dyn RunService, start: Start) -> Result<RunId> {
        Ok(match start {
            Start::New(submission) => service.submit(*submission).await?.id,
            Start::Earlier(detail) => service.resume(&detail.run.id, self.caps.into()).await?.id,
        })
    }
}

enum Start {
    New(Box<Submission>),
    Earlier(Box<RunDetail>),
}

async fn count(reader: &Reader, detail: &RunDetail) -> Result<Counts> {
    let mut counts = Counts::new(detail);
    for step in &detail.steps {
        counts.add_step(
            step,
            &transcript::whole(reader, &detail.run.id.step(&step.name)).await?,
        );
    }
    Ok(counts)
}
