//! An experiment as it is written, and the jobs that it stands for.

use std::{collections::HashSet, path::PathBuf};

use serde::Deserialize;
use triyoke_domain::{
    Effort, Job, JobError, Middleware, Mode, RubricLine, RunId, Variant,
    job::{RoleOptions, check_usd},
    text::headline,
};

const MAX_TRIALS: usize = 5000;
const MAX_PARALLEL: usize = 64;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Experiment {
    /// Giving the same name again goes on with the same runs and cap.
    pub name: String,
    pub repeats: usize,
    /// For all builds and all grading together.
    pub max_usd: Option<f64>,
    /// Trials that are under way at once.
    pub parallel: usize,
    /// What all variants start from.
    pub base: Variant,
    pub grader: Grader,
    pub tasks: Vec<Task>,
    /// The others are measured against the first.
    pub variants: Vec<VariantEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grader {
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub rubric: Option<Vec<RubricLine>>,
    pub threshold: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Task {
    pub name: String,
    pub prompt: String,
    /// Only the grader sees it.
    pub spec: Option<String>,
    /// The caller reads it into `spec`.
    pub spec_file: Option<PathBuf>,
    pub page: Option<bool>,
    pub repo: Option<String>,
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
    pub setup: Option<String>,
    pub start: Option<String>,
    pub url: Option<String>,
    /// Only the grader runs them.
    pub tests: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct VariantEntry {
    pub name: String,
    /// The caller reads it into `from_file`.
    pub file: Option<PathBuf>,
    #[serde(skip)]
    pub from_file: Variant,
    /// Overrules the file.
    #[serde(flatten)]
    pub inline: Variant,
}

/// One task under one variant.
#[derive(Clone, Debug)]
pub struct Plan {
    pub task: String,
    pub variant: String,
    pub build: Job,
    /// The grader's job. Its `continues` is a placeholder until the build has an id.
    pub grade: Job,
}

impl Experiment {
    /// Task by task, with every job checked.
    pub fn plans(&self) -> Result<Vec<Plan>, JobError> {
        self.check()?;
        let mut plans = Vec::new();
        for task in &self.tasks {
            let request = task.request();
            request.validate().map_err(at("task", &task.name))?;
            let base = self
                .base
                .apply(&request)
                .map_err(|error| JobError(format!("base: {error}")))?;
            let grade = self
                .grading(task, &base)
                .map_err(at("the grading of task", &task.name))?;
            for entry in &self.variants {
                let varied = entry
                    .from_file
                    .apply(&base)
                    .and_then(|job| entry.inline.apply(&job));
                let mut build = varied.map_err(at("variant", &entry.name))?;
                let labels = [("task", &task.name), ("variant", &entry.name)];
                build.labels = labels
                    .map(|(key, value)| (key.to_owned(), value.clone()))
                    .into();
                plans.push(Plan {
                    task: task.name.clone(),
                    variant: entry.name.clone(),
                    build,
                    grade: grade.clone(),
                });
            }
        }
        Ok(plans)
    }

    fn check(&self) -> Result<(), JobError> {
        check_names("the experiment", [&self.name])?;
        check_names("each task", self.tasks.iter().map(|task| &task.name))?;
        check_names(
            "each variant",
            self.variants.iter().map(|variant| &variant.name),
        )?;
        self.max_usd.map(check_usd).transpose()?;
        let trials = self
            .repeats
            .saturating_mul(self.tasks.len())
            .saturating_mul(self.variants.len());
        let problem = if trials == 0 {
            "an experiment needs at least one each of tasks, variants and repeats".to_owned()
        } else if trials > MAX_TRIALS {
            format!("tasks × variants × repeats is {trials}; the limit is {MAX_TRIALS}")
        } else if !(1..=MAX_PARALLEL).contains(&self.parallel) {
            format!("parallel must be from 1 to {MAX_PARALLEL}")
        } else {
            return Ok(());
        };
        Err(JobError(problem))
    }

    /// The job that grades a task's builds. It holds nothing of any variant's.
    /// It gets no local context either, since commit subjects give a mode away.
    fn grading(&self, task: &Task, base: &Job) -> Result<Job, JobError> {
        let spec = task
            .spec
            .as_ref()
            .ok_or_else(|| JobError("give a `spec` or `spec_file` to grade by".to_owned()))?;
        let Grader {
            model,
            effort,
            rubric,
            threshold,
        } = self.grader.clone();
        let job = Job {
            mode: Mode::Evaluate,
            model: model.or_else(|| base.model.clone()),
            evaluator: RoleOptions {
                effort,
                ..RoleOptions::default()
            },
            middleware: Middleware {
                local_context: false,
                ..Middleware::default()
            },
            continues: "unbuilt".parse::<RunId>().ok(),
            inherit: Some(false),
            spec: Some(spec.clone()),
            page: Some(task.page.unwrap_or(true)),
            tests: task.tests.clone(),
            labels: [("grades".to_owned(), task.name.clone())].into(),
            repo: None,
            git_ref: None,
            rubric,
            threshold,
            ..task.request()
        };
        job.validate().map(|()| job)
    }
}

impl Task {
    fn request(&self) -> Job {
        let Self {
            prompt,
            repo,
            git_ref,
            setup,
            start,
            url,
            ..
        } = self.clone();
        Job {
            prompt,
            repo,
            git_ref,
            setup,
            start,
            url,
            ..Job::default()
        }
    }
}

impl Default for Experiment {
    fn default() -> Self {
        Self {
            name: String::new(),
            repeats: 3,
            max_usd: None,
            parallel: 4,
            base: Variant::default(),
            grader: Grader::default(),
            tasks: Vec::new(),
            variants: Vec::new(),
        }
    }
}

/// Refuses names that repeat or are not plain, since they go into keys, labels and file names.
fn check_names<'a>(
    whose: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), JobError> {
    let mut seen = HashSet::new();
    for name in names {
        let plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let is_new = seen.insert(name);
        if !plain || !(1..=40).contains(&name.len()) || !is_new {
            let name = headline(name, 60);
            return Err(JobError(format!(
                "{whose} needs its own `name` of 1 to 40 letters, digits, - or _, not `{name}`"
            )));
        }
    }
    Ok(())
}

fn at(kind: &str, name: &str) -> impl FnOnce(JobError) -> JobError {
    move |error| JobError(format!("{kind} {name}: {error}"))
}
