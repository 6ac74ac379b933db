//! Counts what went wrong in runs, and then has agents find the causes.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use triyoke_client::RunService;
use triyoke_domain::{Cause, Citation, Job, Mode, Origin, RunId, Status, text::headline};
use triyoke_report::format::{counted, dollars, duration};
use triyoke_runs::{RunDetail, RunView, Submission};
use triyoke_runtime::Signals;
use triyoke_tuning::counts::Counts;

use crate::{
    context::{Context, Reader},
    describe::{self, paragraphs},
    exit::{Exit, Failure, Result},
    job_flags::CapFlags,
    local::{self, Workshop},
    out::{Out, write_files},
    progress,
    terminal::{note, table},
    transcript,
};

const QUESTION: &str = "What went wrong in these runs, and what in the harness should change?";
const SHOWN_TURNS: usize = 3;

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

#[derive(Serialize)]
struct Report {
    counts: Vec<Counts>,
    /// The run in which the agents worked.
    analysis: Option<RunView>,
    causes: Vec<Ranked>,
}

#[derive(Serialize)]
struct Ranked {
    rank: usize,
    #[serde(flatten)]
    cause: Cause,
    variant_file: Option<PathBuf>,
}

impl Analyze {
    pub async fn execute(mut self, context: Context) -> Result {
        Out::check(self.out.as_deref())?;
        let context = context.for_run(&self.runs[0])?;
        let reader = context.reader().await?;
        let earlier = Some(reader.detail(&self.runs[0]).await?);
        let earlier = earlier.filter(|it| it.run.mode == Mode::Analyze && self.runs.len() == 1);
        self.runs = earlier.as_ref().map_or(self.runs, |earlier| earlier.job.analyzes.clone());
        let (mut subjects, mut counts) = (Vec::<RunView>::new(), Vec::new());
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
        let mut report = Report::new(counts, analysis);
        let saved = report.save(self.out.as_deref());
        context.answer(&report, || report.text())?;
        saved.map(|()| report.analysis.map_or(Exit::Success, |run| run.status.into()))
    }

    fn submission(&self, subjects: &[RunView]) -> Option<Submission> {
        let went_wrong = |run: &&RunView| self.all || matches!(run.status, Status::Failed | Status::Error);
        let chosen: Vec<&RunView> = subjects.iter().filter(went_wrong).collect();
        match subjects.len() - chosen.len() {
            0 => {}
            _ if chosen.is_empty() => note("None of these runs failed, so no agent reads them. --all has them read."),
            others => {
                note(format!("The agents leave out {} that did not fail; see --all.", counted(others as u64, "run")))
            }
        }
        let CapFlags { max_usd, max_tokens, max_time } = self.caps;
        let (analyzes, model) = (chosen.iter().map(|run| run.id.clone()).collect(), self.model.clone());
        let job = Job { mode: Mode::Analyze, analyzes, model, max_usd, max_tokens, max_time, ..Job::new(QUESTION) };
        Some(Submission { job, origin: Origin::of_tenant(&chosen.first()?.tenant), local_repo: None })
    }

    async fn work(&self, context: &Context, start: Start) -> Result<RunDetail> {
        if context.has_workers() {
            let service = context.service().await?;
            let id = self.begin(&*service, start).await?;
            note(describe::terms(&service.view(&id).await?));
            progress::follow(&*service, &id, 0).await?;
            return Ok(service.detail(&id).await?);
        }
        let workshop = Workshop::open(context.settings.clone()).await?;
        let runs = workshop.node.runs();
        workshop.prepare(&runs.policy().admit(start.job().clone())?).await?;
        let mut signals = Signals::listen()?;
        let id = self.begin(runs, start).await?;
        local::announce(&workshop, &id).await?;
        runs.republish(&id).await?;
        workshop.carry_out(&id, 0, &mut signals).await?;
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

impl Start {
    fn job(&self) -> &Job {
        match self {
            Self::New(submission) => &submission.job,
            Self::Earlier(detail) => &detail.job,
        }
    }
}

impl Report {
    fn new(counts: Vec<Counts>, analysis: Option<RunDetail>) -> Self {
        let (analysis, causes) = analysis.map(|detail| (detail.run, detail.artifacts.causes)).unzip();
        let ranked = |(rank, cause)| Ranked { rank, cause, variant_file: None };
        Self { counts, analysis, causes: (1..).zip(causes.unwrap_or_default()).map(ranked).collect() }
    }

    fn save(&mut self, asked: Option<&Path>) -> Result<()> {
        if asked.is_none() && self.causes.iter().all(|ranked| ranked.cause.variant.is_none()) {
            return Ok(());
        }
        let (folder, mut files) = (Out::reserve(asked, "analysis")?.folder, Vec::new());
        for Ranked { rank, cause, variant_file } in &mut self.causes {
            let Some(variant) = &cause.variant else { continue };
            let (name, yaml) =
                (format!("variant-{rank}.yaml"), serde_yaml_ng::to_string(variant).map_err(Failure::error)?);
            *variant_file = Some(folder.join(&name));
            files.push((
                name,
                format!("# {}\n# {}\n{yaml}", headline(&cause.title, 200), headline(&cause.change, 1000)),
            ));
        }
        files.push(("analysis.json".to_owned(), format!("{:#}\n", serde_json::json!(self))));
        write_files(&folder, files)
    }

    fn text(&self) -> String {
        let ending = self.analysis.iter().map(|run| match (run.status, &run.reason) {
            (Status::Unverified, reason) => {
                let (causes, gap) = (counted(self.causes.len() as u64, "cause"), reason.as_deref().unwrap_or_default());
                format!("Analysis {}: {causes}, {}. {gap}", run.id, dollars(run.cost_usd))
            }
            (Status::Paused, reason) => {
                format!("Paused: {}\nGo on with `triyoke analyze {}`.", reason.as_deref().unwrap_or_default(), run.id)
            }
            _ => describe::status(run),
        });
        paragraphs(self.counts.iter().map(counts_text).chain(self.causes.iter().map(Ranked::text)).chain(ending))
    }
}

impl Ranked {
    fn text(&self) -> String {
        let Cause { title, explanation, turns, change, .. } = &self.cause;
        let turns: Vec<String> = turns.iter().map(Citation::to_string).collect();
        let file = self.variant_file.as_ref().map(|file| format!("\n   Variant: {}", file.display()));
        let [title, explanation, change] = [title, explanation, change].map(|text| headline(text, 2000));
        let (rank, turns, file) = (self.rank, turns.join(", "), file.unwrap_or_default());
        format!("{rank}. {title}\n   {explanation}\n   Seen in: {turns}\n   Change: {change}{file}")
    }
}

async fn count(reader: &Reader, detail: &RunDetail) -> Result<Counts> {
    let mut counts = Counts::new(detail);
    for step in &detail.steps {
        counts.add_step(step, &transcript::whole(reader, &detail.run.id.step(&step.name)).await?);
    }
    Ok(counts)
}

fn counts_text(counts: &Counts) -> String {
    let mut roles = vec![["ROLE", "TURNS", "COST", "MODEL", "TOOLS", "OTHER"].map(str::to_owned)];
    roles.extend(counts.roles.iter().map(|(role, it)| {
        let [model, tools, other] = [it.model_seconds, it.tool_seconds, it.other_seconds].map(duration);
        [role.to_string(), it.turns.to_string(), dollars(it.cost_usd), model, tools, other]
    }));
    let mut tools = vec![["TOOL", "CALLS", "TIME", "ERRORS", "FIRST ERROR"].map(str::to_owned)];
    tools.extend(counts.tools.iter().map(|(name, it)| {
        let first = it.first_error.as_ref().map(|(at, text)| format!("{} turn {}: {text}", at.step, at.turn));
        [name.clone(), it.calls.to_string(), duration(it.seconds), it.errors.to_string(), first.unwrap_or_default()]
    }));
    let Counts { run, status, compactions, takeovers, .. } = counts;
    let (loops, misses) = (places(&counts.loops), places(&counts.cache_misses));
    let rest =
        format!("Loop warnings: {loops}. Cache misses: {misses}. Compactions: {compactions}. Takeovers: {takeovers}.");
    paragraphs([format!("Run {run}: {status}\n{}", table(&roles)), table(&tools), rest])
}

/// Such as `2 (build-1 turn 4, build-1 turn 6)`.
fn places(turns: &[Citation]) -> String {
    let first: Vec<String> = turns.iter().take(SHOWN_TURNS).map(|at| format!("{} turn {}", at.step, at.turn)).collect();
    let more = if turns.len() > SHOWN_TURNS { ", …" } else { "" };
    if turns.is_empty() { "0".to_owned() } else { format!("{} ({}{more})", turns.len(), first.join(", ")) }
}
