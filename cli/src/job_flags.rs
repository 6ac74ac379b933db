//! Makes a job of a file and the flags that overrule it.

use std::{
    collections::{HashMap, hash_map::Entry},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use triyoke_domain::{
    Job, Mode,
    job::{MAX_PROMPT_BYTES, MAX_SPEC_BYTES},
};
use triyoke_git::{LocalRepo, bundle_local};
use triyoke_runs::{BundledCommit, NewCaps, Submission};

use crate::{
    exit::{CommandError, Result},
    input,
    terminal::note,
};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Job")]
pub struct JobFlags {
    /// What to build, or what to change
    #[arg(help_heading = None)]
    pub prompt: Option<String>,
    /// A job in JSON, YAML or TOML, or - for standard input. Flags overrule it
    #[arg(short, long, value_name = "JOB")]
    pub file: Option<PathBuf>,
    /// continuous, sprints, incremental, design or solo [default: continuous]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The model of every role that names none [default: anthropic/claude-opus-5-5]
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// A git repository to work on. Only what is committed is used, and it is never changed
    #[arg(long, value_name = "PATH_OR_URL")]
    pub repo: Option<String>,
    /// The app's name. Its jobs run in order, each from the last version, and keep its criteria
    #[arg(long, value_name = "NAME")]
    pub app: Option<String>,
    /// One of the app's criteria that this change ends; repeat it for more
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub retire: Vec<String>,
    /// The branch, tag or commit to start from
    #[arg(long = "ref", value_name = "REF")]
    pub git_ref: Option<String>,
    #[command(flatten)]
    pub caps: CapFlags,
    /// The most rounds of building and judging [default: 5, or 15 in design]
    #[arg(long, value_name = "N")]
    pub max_rounds: Option<u32>,
    /// The technologies to build with, in plain words
    #[arg(long)]
    pub stack: Option<String>,
    /// A spec in Markdown that takes the planner's place
    #[arg(long, value_name = "FILE")]
    pub spec: Option<PathBuf>,
    #[command(flatten)]
    pub materials: MaterialFlags,
    /// The command that installs what the app needs
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// The command that starts the app
    #[arg(long, value_name = "COMMAND")]
    pub start: Option<String>,
    /// Where the started app answers
    #[arg(long)]
    pub url: Option<String>,
    /// A command that must pass before a model judges; repeat it for more
    #[arg(long = "test", value_name = "COMMAND")]
    pub tests: Vec<String>,
    /// A label to find the run by; repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = input::pair)]
    pub labels: Vec<(String, String)>,
    /// Pause after planning until `triyoke approve`
    #[arg(long)]
    pub approve_spec: bool,
    /// Let the planner propose AI features, and give the app a model endpoint
    #[arg(long)]
    pub ai_features: bool,
    /// Replace a built-in prompt; repeat it for more
    #[arg(long = "prompt-file", value_name = "NAME=FILE", value_parser = input::pair)]
    pub prompt_files: Vec<(String, String)>,
}

#[derive(Args, Clone, Default)]
pub struct MaterialFlags {
    /// A file for the agents, such as a mock-up or sample data; repeat it for more
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// A variable for the app; repeat it for more. With no value, it takes yours
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    variables: Vec<String>,
    /// The one folder of the repository that holds the app
    #[arg(long, value_name = "FOLDER")]
    workdir: Option<String>,
    /// One of the sandbox profiles in the settings
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

#[derive(Args, Clone, Copy, Default)]
pub struct CapFlags {
    /// Pause rather than spend more dollars than this in the whole run [a new run's default: 50]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_usd: Option<f64>,
    /// Pause rather than use more tokens than this
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// Pause after running this long, such as 4h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub max_time: Option<Duration>,
}

/// The repositories on this disk that jobs have named, by path and ref, so that a batch holds each once.
#[derive(Default)]
pub struct Bundles(HashMap<(PathBuf, Option<String>), LocalRepo>);

impl JobFlags {
    /// The job is not validated yet, so that a command can add to it.
    pub fn job(&self) -> Result<Job> {
        match &self.file {
            Some(file) => self.over(input::structured(file)?, file),
            None => self.over(Job::default(), Path::new("")),
        }
    }

    /// Applies the flags to a job that was read from `file`.
    pub fn over(&self, mut job: Job, file: &Path) -> Result<Job> {
        let flags = self.clone();
        let beside_file =
            |repo: String| match file.parent().filter(|_| !is_url(&repo) && !repo.is_empty()) {
                Some(folder) => folder.join(repo).to_string_lossy().into_owned(),
                None => repo,
            };
        job.prompt = flags.prompt.unwrap_or(job.prompt);
        job.mode = flags.mode.unwrap_or(job.mode);
        job.model = flags.model.or(job.model);
        job.repo = flags.repo.or(job.repo.map(beside_file));
        job.git_ref = flags.git_ref.or(job.git_ref);
        job.max_usd = flags.caps.max_usd.or(job.max_usd);
        job.max_tokens = flags.caps.max_tokens.or(job.max_tokens);
        job.max_time = flags.caps.max_time.or(job.max_time);
        job.max_rounds = flags.max_rounds.or(job.max_rounds);
        job.stack = flags.stack.or(job.stack);
        job.spec = flags
            .spec
            .map(|file| input::text(&file, MAX_SPEC_BYTES))
            .transpose()?
            .or(job.spec);
        job.setup = flags.setup.or(job.setup);
        job.start = flags.start.or(job.start);
        job.url = flags.url.or(job.url);
        job.tests = if flags.tests.is_empty() {
            job.tests
        } else {
            flags.tests
        };
        flags.materials.add_to(&mut job)?;
        job.app = flags.app.or(job.app);
        job.retire.extend(flags.retire);
        job.labels.extend(flags.labels);
        job.approve_spec |= flags.approve_spec;
        job.ai_features |= flags.ai_features;
        for (name, file) in flags.prompt_files {
            job.prompts
                .insert(name, input::text(Path::new(&file), MAX_PROMPT_BYTES)?);
        }
        Ok(job)
    }
}

impl MaterialFlags {
    fn add_to(self, job: &mut Job) -> Result<()> {
        for file in &self.attachments {
            job.attachments.push(input::attachment(file)?);
        }
        job.env.extend(input::variables(&self.variables)?);
        job.workdir = self.workdir.or(job.workdir.take());
        job.profile = self.profile.or(job.profile.take());
        Ok(())
    }
}

impl Bundles {
    /// The job, with its `repo` if that is on this disk.
    pub async fn submission(&mut self, job: Job) -> Result<Submission> {
        Ok(Submission {
            local_repo: self.of_job(&job).await?,
            ..job.into()
        })
    }

    /// The commit and the bundle of the job's `repo`, if that is on this disk.
    pub async fn of_job(&mut self, job: &Job) -> Result<Option<BundledCommit>> {
        let Some(path) = local_repo(job) else {
            return Ok(None);
        };
        let repo = match self.0.entry((path.to_owned(), job.git_ref.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(bundle(path, job.git_ref.as_deref()).await?),
        };
        Ok(Some((repo.commit.clone(), repo.bundle.clone())))
    }
}

impl From<CapFlags> for NewCaps {
    fn from(
        CapFlags {
            max_usd,
            max_tokens,
            max_time,
        }: CapFlags,
    ) -> Self {
        Self {
            max_usd,
            max_tokens,
            max_time,
            ..Self::default()
        }
    }
}

/// The job's `repo`, unless that is a URL.
pub fn local_repo(job: &Job) -> Option<&Path> {
    job.repo
        .as_deref()
        .filter(|repo| !is_url(repo))
        .map(Path::new)
}

/// Says what the bundle leaves out.
async fn bundle(path: &Path, git_ref: Option<&str>) -> Result<LocalRepo> {
    if !path.is_dir() {
        return Err(CommandError::refused(format!(
            "repo {} is neither a folder nor an http(s) URL",
            path.display()
        )));
    }
    let repo = bundle_local(path, git_ref).await?;
    if repo.dirty {
        let path = path.display();
        let commit = &repo.commit;
        note(format!(
            "{path} has uncommitted changes. They are left out: the run starts from commit {commit:.12}."
        ));
    }
    repo.notices.iter().for_each(note);
    Ok(repo)
}

fn is_url(repo: &str) -> bool {
    repo.contains("://")
}
