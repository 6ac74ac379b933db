//! Builds each task under each variant, and has one grader score all the apps.

use std::path::{Path, PathBuf};

use clap::Args;
use triyoke_domain::{Job, Millis, PauseKind, Usd, job::MAX_SPEC_BYTES, text::counted};
use triyoke_report::format::dollars;
use triyoke_runs::{RunDetail, Submission, now};
use triyoke_runtime::PROMPT_NAMES;
use triyoke_tuning::comparison::{Comparison, Experiment, Outcome, Plan, Summary, Trial, is_void};

use crate::{
    context::Context,
    describe::paragraphs,
    exit::{CommandError, Exit, Result},
    files::write_files,
    input,
    job_flags::{Bundles, JobFlags, local_repo},
    out::Out,
    series::{Member, Series},
    terminal::{note, table},
};

const DATA: &str = "comparison.json";
const PAGE: &str = "comparison.html";

#[derive(Args)]
pub struct Compare {
    /// Tasks and variants, in JSON, YAML or TOML. Give the same one again to go on with it
    #[arg(value_name = "EXPERIMENT_FILE")]
    file: PathBuf,
    /// A folder for the chart and the data [default: NAME-comparison]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// One cap in dollars for the whole experiment, counted from its first start [default: the file's, the last, or 50]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_usd: Option<f64>,
}

/// Carries out the trials for as long as this command lasts.
struct TrialRunner {
    series: Series,
    parallel: usize,
    began: Millis,
}

impl Compare {
    pub async fn execute(self, context: Context) -> Result {
        let experiment = read(&self.file)?;
        let mut plans = experiment
            .plans()
            .map_err(|error| CommandError::from(error).at(input::name(&self.file)))?;
        let out = self
            .out
            .unwrap_or_else(|| format!("{}-comparison", experiment.name).into());
        let resumes = [DATA, PAGE].iter().all(|name| out.join(name).is_file());
        if resumes {
            Out::reopen(&out)?;
        } else {
            Out::check(Some(&out))?;
        }
        let name = experiment.name.clone();
        let cap = self.max_usd.or(experiment.max_usd);
        let series = Series::open(&context, "experiment", Some(name), cap).await?;
        let builds = prepare(&series, &mut plans, &self.file).await?;
        if !resumes {
            Out::reserve(Some(&out), "")?;
        }
        announce(&series, &plans, experiment.repeats);

        let mut runner = TrialRunner {
            series,
            parallel: experiment.parallel,
            began: now(),
        };
        let mut trials = Vec::new();
        for repeat in 1..=experiment.repeats {
            trials.extend(runner.repeat(repeat, &plans, &builds).await?);
        }
        let comparison = Comparison::new(&experiment, trials);
        context.answer(&comparison, || text(&comparison, &out))?;
        write_files(
            &out,
            [
                (DATA, format!("{:#}\n", serde_json::json!(comparison))),
                (PAGE, comparison.page()),
            ],
        )?;
        Ok(exit(&comparison))
    }
}

impl TrialRunner {
    /// Each repeat is graded before the next is built, so an experiment that runs out of money has
    /// even results.
    async fn repeat(
        &mut self,
        repeat: usize,
        plans: &[Plan],
        builds: &[Submission],
    ) -> Result<Vec<Trial>> {
        let name =
            |plan: &Plan, what: &str| format!("{}/{}/{repeat}/{what}", plan.task, plan.variant);
        let building = plans
            .iter()
            .zip(builds)
            .map(|(plan, build)| Some((name(plan, "build"), build.clone())));
        let built = self.carry_out(building.collect()).await?;
        let grading = plans.iter().zip(&built).map(|(plan, build)| {
            let has_app = |it: &&RunDetail| {
                it.run.status.is_final() && !is_void(it) && it.artifacts.head.is_some()
            };
            let continues = Some(build.as_ref().filter(has_app)?.run.id.clone());
            Some((
                name(plan, "grade"),
                Job {
                    continues,
                    ..plan.grade.clone()
                }
                .into(),
            ))
        });
        let graded = self.carry_out(grading.collect()).await?;
        let runs = plans.iter().zip(built.iter().zip(&graded));
        Ok(runs
            .map(|(plan, (build, grade))| Trial::of(plan, repeat, build.as_ref(), grade.as_ref()))
            .collect())
    }

    /// Carries out the runs that are given. One that came to nothing before this command began gets
    /// another attempt.
    async fn carry_out(
        &mut self,
        wanted: Vec<Option<(String, Submission)>>,
    ) -> Result<Vec<Option<RunDetail>>> {
        let mut details = vec![None; wanted.len()];
        let mut open: Vec<_> = wanted
            .iter()
            .enumerate()
            .filter_map(|(at, run)| Some((at, run.as_ref()?)))
            .collect();
        let mut attempt = 0;
        while !open.is_empty() {
            attempt += 1;
            let members = open
                .iter()
                .map(|(_, (name, submission))| member(name, submission, attempt))
                .collect();
            let found = self.series.carry_out(members, self.parallel).await?;
            for ((at, run), detail) in std::mem::take(&mut open).into_iter().zip(found) {
                self.series.interrupted |= detail
                    .as_ref()
                    .is_some_and(|it| it.run.paused_for == Some(PauseKind::User));
                if let Some(void) = detail.as_ref().filter(|detail| is_void(detail))
                    && self.series.runs().run(&void.run.id).await?.created_at < self.began
                {
                    open.push((at, run));
                }
                details[at] = detail;
            }
        }
        Ok(details)
    }
}

/// One attempt as a member of the series. Its name holds a hash of the job,
/// so a task or a variant that was edited is run afresh, and no other is.
fn member(name: &str, submission: &Submission, attempt: u32) -> Member {
    let commit = submission.local_repo.as_ref().map(|(commit, _)| commit);
    let hash = triyoke_runs::format::digest(&(&submission.job, commit));
    Member {
        name: format!("{name}-{attempt}-{}", &hash[..10]),
        submission: submission.clone(),
    }
}

/// Reads the experiment, and the files that it names. Their paths are relative to it.
fn read(file: &Path) -> Result<Experiment> {
    let mut experiment: Experiment = input::structured(file)?;
    let folder = file.parent().unwrap_or(file);
    for task in &mut experiment.tasks {
        let Some(path) = &task.spec_file else {
            continue;
        };
        let spec = input::text(&folder.join(path), MAX_SPEC_BYTES)?;
        if task.spec.is_some() {
            return Err(CommandError::refused(format!(
                "task {}: give either spec or spec_file",
                task.name
            )));
        }
        task.spec = Some(spec);
    }
    for variant in &mut experiment.variants {
        if let Some(path) = &variant.file {
            variant.from_file = input::structured(&folder.join(path))?;
        }
    }
    Ok(experiment)
}

/// Fills in the operator's defaults, so that one experiment never mixes two, and proves each model
/// once.
async fn prepare(series: &Series, plans: &mut [Plan], file: &Path) -> Result<Vec<Submission>> {
    let mut proven = Vec::new();
    let mut builds = Vec::new();
    let mut bundles = Bundles::default();
    for plan in plans {
        plan.build = JobFlags::default().over(plan.build.clone(), file)?;
        // The path is part of what tells one trial from another, so how it was typed must not
        // matter.
        if let Some(Ok(folder)) = local_repo(&plan.build).map(Path::canonicalize) {
            plan.build.repo = Some(folder.to_string_lossy().into_owned());
        }
        plan.build
            .check_prompt_names(&PROMPT_NAMES)
            .map_err(|error| CommandError::from(error).at(format!("variant {}", plan.variant)))?;
        for job in [&mut plan.build, &mut plan.grade] {
            let admitted = series.runs().policy().admit(job.clone())?;
            let needs = (admitted.models().join(" "), admitted.ai_features);
            if !proven.contains(&needs) {
                series.prepare(&admitted).await?;
                proven.push(needs);
            }
            *job = admitted.into_job();
        }
        builds.push(bundles.submission(plan.build.clone()).await?);
    }
    Ok(builds)
}

fn announce(series: &Series, plans: &[Plan], repeats: usize) {
    let mut models: Vec<&str> = plans
        .iter()
        .flat_map(|plan| [plan.build.models(), plan.grade.models()])
        .flatten()
        .collect();
    models.sort_unstable();
    models.dedup();
    let trials = counted(plans.len() * repeats, "trial");
    let cap = Usd::from_dollars(series.max_usd);
    let name = &series.name;
    let models = models.join(" and ");
    note(format!(
        "Experiment {name}: {trials}, model {models}, cap {cap} in all. Ctrl-C pauses it."
    ));
}

/// Which variant wins is the measurement, and no failure of the command.
fn exit(comparison: &Comparison) -> Exit {
    if comparison
        .trials
        .iter()
        .any(|trial| trial.outcome == Outcome::Error)
    {
        return Exit::Error;
    }
    if comparison.is_complete() {
        Exit::Success
    } else {
        Exit::NotPassed
    }
}

fn text(comparison: &Comparison, out: &Path) -> String {
    let headings = std::iter::once(Comparison::HEADINGS.map(str::to_uppercase));
    let rows: Vec<_> = headings
        .chain(comparison.variants.iter().map(Summary::cells))
        .collect();
    let list = |heading: &str, lines: Vec<String>| {
        if lines.is_empty() {
            String::new()
        } else {
            format!("{heading}:\n  {}", lines.join("\n  "))
        }
    };
    let sum = |part: fn(&Trial) -> Option<f64>| dollars(comparison.trials.iter().map(part).sum());
    let building = sum(|trial| trial.cost_usd);
    let grading = sum(|trial| trial.grading_usd);
    let advice = "To go on, and to try errors again, repeat the command, with a higher --max-usd if that ran out.";
    paragraphs([
        table(&rows),
        format!(
            "In brackets are 95% intervals. Building cost {building} in all, and grading {grading}."
        ),
        list(
            "Tasks that got worse",
            comparison
                .worse
                .iter()
                .map(|it| it.description.clone())
                .collect(),
        ),
        list("In no figure", comparison.left_out()),
        if comparison.is_complete() {
            String::new()
        } else {
            advice.to_owned()
        },
        format!("Chart: {}", out.join(PAGE).display()),
    ])
}
