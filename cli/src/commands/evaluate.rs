//! Judges an existing app against a spec, as a gate in CI.

use std::{
    fs,
    path::{self, PathBuf},
};

use clap::Args;
use triyoke_domain::{Check, Criterion, DEFAULT_TENANT, Job, Mode, Spec};

use crate::{
    context::Context,
    exit::{CommandError, Result},
    files::unwritable,
    input,
    job_flags::{Bundles, CapFlags, JobFlags, MaterialFlags},
    local::{self, LocalWorkers},
    memo::{Destination, Memo},
    out::Out,
    terminal::note,
};

const CHECKS: &str = "checks.json";

#[derive(Args)]
pub struct Evaluate {
    /// The app's git repository. Only what is committed is judged, and it is never changed
    #[arg(long, value_name = "PATH_OR_URL")]
    repo: String,
    /// The branch, tag or commit to judge
    #[arg(long = "ref", value_name = "REF")]
    git_ref: Option<String>,
    /// A spec in Markdown, whose list items are the criteria
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
    /// The folder for the report, junit.xml and checks.json: a new one, or that of an earlier evaluation
    #[arg(long, value_name = "DIR", default_value = "triyoke-report")]
    out: PathBuf,
    /// Saved checks to replay before a model judges [default: checks.json in --out]
    #[arg(long, value_name = "FILE")]
    checks: Option<PathBuf>,
    /// Only replay the saved checks. It needs no key, and fails on a red or missing check
    #[arg(long)]
    replay_only: bool,
    /// Always hunt for defects that the spec does not name, and fail if one is open
    #[arg(long)]
    fail_on_defects: bool,
    /// The command that installs what the app needs [default: setup.sh, if there is one]
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The command that starts the app [default: init.sh, if there is one]
    #[arg(long, value_name = "COMMAND")]
    start: Option<String>,
    /// Where the started app answers [default: http://localhost:8000]
    #[arg(long)]
    url: Option<String>,
    /// A command that must pass before a model judges; repeat it for more
    #[arg(long = "test", value_name = "COMMAND")]
    tests: Vec<String>,
    /// The evaluator's model [default: anthropic/claude-opus-5-5]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Replace a prompt, such as evaluator or corrections; repeat it for more
    #[arg(long = "prompt-file", value_name = "NAME=FILE", value_parser = input::pair)]
    prompt_files: Vec<(String, String)>,
    #[command(flatten)]
    materials: MaterialFlags,
    #[command(flatten)]
    caps: CapFlags,
    /// A host that the sandbox may reach; repeat it for more. It reaches no others
    #[arg(long = "allow-host", value_name = "HOST", value_delimiter = ',')]
    allow_hosts: Vec<String>,
}

impl Evaluate {
    pub async fn execute(self, context: Context) -> Result {
        self.check_out_folder()?;
        if self.out.exists() {
            Out::reopen(&self.out)?;
        }
        // CI publishes this file whatever happens, and an earlier commit's must not pass for this
        // one's.
        _ = fs::remove_file(self.out.join("junit.xml"));
        let job = self.job()?;
        job.validate()?;
        let mut settings = context.clone().on_this_machine().settings;
        settings
            .egress
            .allow_hosts
            .extend_from_slice(&self.allow_hosts);
        let workers = LocalWorkers::open(settings).await?;
        let runs = workers.node.runs();
        let mut admission = runs.admit(job.into()).await?;
        workers.node.check_job(admission.job(), DEFAULT_TENANT)?;
        admission.local_repo = Bundles::default().of_job(admission.job()).await?;
        if self.replay_only && admission.job().checks.is_empty() {
            note(self.why_no_checks());
        }
        if may_need_no_model(admission.job()) {
            note(
                "Every criterion has a saved check. The model is called only if one is not green.",
            );
            workers.node.prepare_sandboxes_for(admission.job()).await?;
        } else {
            workers.prepare(admission.job()).await?;
        }
        let folder = if self.out.join(CHECKS).exists() {
            path::absolute(&self.out).map_err(|error| unwritable(&self.out, error))?
        } else {
            Out::reserve(Some(&self.out), "")?.folder
        };
        let out = Some(Destination::Report(folder));
        let memo = Memo {
            out,
            allow_hosts: self.allow_hosts,
            kept_local: context.is_shared(),
            recording: None,
        };
        let detail = workers.start(admission, &memo).await?;
        local::conclude(&context, &workers, detail, memo).await
    }

    fn job(&self) -> Result<Job> {
        let saved = self.checks_file();
        let checks: Option<Vec<Check>> = saved.as_deref().map(input::structured).transpose()?;
        let flags = JobFlags {
            mode: Some(Mode::Evaluate),
            repo: Some(self.repo.clone()),
            git_ref: self.git_ref.clone(),
            spec: Some(self.spec.clone()),
            setup: self.setup.clone(),
            start: self.start.clone(),
            url: self.url.clone(),
            tests: self.tests.clone(),
            model: self.model.clone(),
            prompt_files: self.prompt_files.clone(),
            materials: self.materials.clone(),
            caps: self.caps,
            ..JobFlags::default()
        };
        Ok(Job {
            checks: checks.unwrap_or_default(),
            replay_only: self.replay_only,
            fail_on_defects: self.fail_on_defects,
            ..flags.job()?
        })
    }

    fn checks_file(&self) -> Option<PathBuf> {
        let usual = Some(self.out.join(CHECKS)).filter(|file| file.exists());
        self.checks.clone().or(usual)
    }

    fn why_no_checks(&self) -> String {
        let cause = match self.checks_file() {
            Some(file) => format!("{} holds no check", input::name(&file)),
            None => format!("There is no {}", self.out.join(CHECKS).display()),
        };
        format!(
            "{cause}, so no criterion can pass. Name saved checks with --checks, or make them by \
             running once without --replay-only."
        )
    }

    /// Only an earlier report is ever overwritten, or its checks alone, as a CI cache restores
    /// them.
    fn check_out_folder(&self) -> Result<()> {
        let has = |name| self.out.join(name).is_file();
        let is_alone = || fs::read_dir(&self.out).is_ok_and(|entries| entries.count() == 1);
        if !(has(CHECKS) && (has("run.json") && has("report.html") || is_alone())) {
            return Out::check(Some(&self.out));
        }
        if self
            .spec
            .canonicalize()
            .is_ok_and(|spec| self.out.join("spec.md").canonicalize().ok() == Some(spec))
        {
            return Err(CommandError::refused(
                "the report would overwrite --spec; move the spec, or name another --out",
            ));
        }
        Ok(())
    }
}

/// Whether a run that could call a model will call none while its saved checks are green.
fn may_need_no_model(job: &Job) -> bool {
    let Ok(spec) = Spec::from_markdown(job.spec.as_deref().unwrap_or_default(), true) else {
        return false;
    };
    let fitting = Check::matching(&job.checks, &spec.criteria);
    let has_check = |criterion: &Criterion| {
        let mut own = fitting.iter().filter(|check| check.failure.is_none());
        own.any(|check| check.criterion == criterion.id)
    };
    !job.replay_only && !job.fail_on_defects && spec.criteria.iter().all(has_check)
}
