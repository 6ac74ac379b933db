//! What the operator allows. A job can narrow it and never widen it.

use std::{collections::BTreeMap, ops::Deref, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Caps, Job, JobError, Mode, Usd,
    job::{DEFAULT_MAX_USD, DEFAULT_MODEL, check_minutes},
};

/// Owns the runs of submitters who name no tenant.
pub const DEFAULT_TENANT: &str = "default";

const NAMED_TENANT_RUNS: u32 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The model of jobs that name none.
    pub default_model: String,
    /// The cap of jobs that name none.
    pub default_max_usd: f64,
    /// Models that jobs may name; `PROVIDER/*` allows all of a provider's. Empty allows any.
    pub allowed_models: Vec<String>,
    /// The highest caps that a run may have.
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    #[serde(with = "humantime_serde")]
    pub max_time: Option<Duration>,
    /// The most live steps that one run may ask for.
    pub max_parallel: u32,
    /// Dollars for each UTC day, over all runs.
    pub daily_usd: Option<f64>,
    /// Finished runs are deleted after this long. Unset, they stay.
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
    /// How long a run that waits for a person may hold up the later jobs of its app. Then it is cancelled.
    #[serde(with = "humantime_serde")]
    pub app_patience: Duration,
    pub tenants: BTreeMap<String, TenantLimits>,
    /// Whether mode `terminal` is admitted. It is no setting: that mode keeps no files, so it is
    /// only for a process that works in someone's own container.
    #[serde(skip)]
    pub admits_terminal: bool,
    /// The prompts that a job may replace. It is no setting: the runtime, which knows the workers,
    /// fills it in. Unset, names are not checked.
    #[serde(skip)]
    pub prompt_names: Option<&'static [&'static str]>,
}

/// A valid job that the policy allows, with the operator's defaults filled in. Only
/// [`Policy::admit`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct AdmittedJob(Job);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantLimits {
    pub daily_usd: Option<f64>,
    /// Further runs stay queued. Unset, the default tenant has no limit and any other has 10.
    pub max_running: Option<u32>,
}

impl Policy {
    /// Holds a job to the policy. It fills in the operator's defaults, so that the run means the
    /// same on every worker.
    pub fn admit(&self, mut job: Job) -> Result<AdmittedJob, JobError> {
        job.validate()?;
        if let Some(known) = self.prompt_names {
            job.check_prompt_names(known)?;
        }
        if job.mode == Mode::Terminal && !self.admits_terminal {
            return Err(JobError(
                "mode terminal is only for the Harbor adapter; use mode solo".to_owned(),
            ));
        }
        job.model.get_or_insert_with(|| self.default_model.clone());
        job.max_usd
            .get_or_insert(self.default_max_usd.min(self.max_usd.unwrap_or(f64::MAX)));
        job.max_tokens = job.max_tokens.or(self.max_tokens);
        job.max_time = job.max_time.or(self.max_time);
        let parallel = (job.parallel_limit() as u32).min(self.max_parallel.max(1));
        if job.max_parallel.is_some_and(|asked| asked > parallel) {
            return Err(above_limit("max_parallel", self.max_parallel));
        }
        job.max_parallel = Some(parallel);
        self.check_caps(&Caps::of_job(&job))?;
        match job
            .models()
            .into_iter()
            .find(|model| !self.allows_model(model))
        {
            Some(model) => Err(JobError(format!(
                "model {model} is not allowed here; use {}",
                self.allowed_models.join(", ")
            ))),
            None => Ok(AdmittedJob(job)),
        }
    }

    pub fn check_caps(&self, caps: &Caps) -> Result<(), JobError> {
        check_minutes("policy.max_time", self.max_time)?;
        check_minutes("max_time", caps.time)?;
        if let Some(limit) = self
            .max_usd
            .filter(|&limit| caps.usd > Usd::from_dollars(limit))
        {
            return Err(above_limit("max_usd", limit));
        }
        if let Some(limit) = self.max_tokens.filter(|&limit| caps.tokens > Some(limit)) {
            return Err(above_limit("max_tokens", limit));
        }
        match self.max_time.filter(|&limit| caps.time > Some(limit)) {
            Some(limit) => Err(above_limit("max_time", format!("{} s", limit.as_secs()))),
            None => Ok(()),
        }
    }

    /// Refuses a hosted model whose price is unknown, where no cap could hold it.
    ///
    /// No cap in dollars can. So it needs a run that has chosen a cap on
    /// tokens, and an operator who has set no cap in dollars.
    ///
    /// `max_tokens` is the run's, which is the operator's where the job named none.
    pub fn check_unpriced(
        &self,
        model: &str,
        max_tokens: Option<u64>,
        tenant: &str,
    ) -> Result<(), JobError> {
        let operators_caps = [
            (self.max_usd, "policy.max_usd".to_owned()),
            (self.daily_usd, "policy.daily_usd".to_owned()),
            (
                self.tenant(tenant).daily_usd,
                format!("policy.tenants.{tenant}.daily_usd"),
            ),
        ];
        let operators_cap = operators_caps
            .into_iter()
            .find_map(|(dollars, setting)| dollars.map(|_| setting));
        let has_own_token_cap = max_tokens.is_some() && max_tokens != self.max_tokens;
        let (cap, alternative) = match operators_cap {
            Some(setting) => (setting, "use another model".to_owned()),
            None if has_own_token_cap => return Ok(()),
            None => {
                let bound = self
                    .max_tokens
                    .map(|limit| format!(" below {limit}"))
                    .unwrap_or_default();
                (
                    "max_usd".to_owned(),
                    format!("give the job a max_tokens{bound} to run on tokens alone"),
                )
            }
        };
        Err(JobError(format!(
            "the price of {model} is unknown, so {cap} cannot hold; set models.overrides.\"{model}\".price, \
             or self_hosted = true for its provider if calls cost nothing, or {alternative}"
        )))
    }

    pub fn tenant(&self, name: &str) -> TenantLimits {
        let stated = self.tenants.get(name).copied().unwrap_or_default();
        let usual = (name != DEFAULT_TENANT).then_some(NAMED_TENANT_RUNS);
        TenantLimits {
            max_running: stated.max_running.or(usual),
            ..stated
        }
    }

    fn allows_model(&self, model: &str) -> bool {
        let matches = |allowed: &String| {
            allowed
                .strip_suffix('*')
                .map_or(allowed == model, |start| model.starts_with(start))
        };
        self.allowed_models.is_empty() || self.allowed_models.iter().any(matches)
    }
}

impl AdmittedJob {
    pub fn into_job(self) -> Job {
        self.0
    }
}

impl Deref for AdmittedJob {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.0
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            default_model: DEFAULT_MODEL.to_owned(),
            default_max_usd: DEFAULT_MAX_USD,
            allowed_models: Vec::new(),
            max_usd: None,
            max_tokens: None,
            max_time: None,
            max_parallel: 16,
            daily_usd: None,
            retention: None,
            app_patience: Duration::from_secs(24 * 3600),
            tenants: BTreeMap::new(),
            admits_terminal: false,
            prompt_names: None,
        }
    }
}

fn above_limit(key: &str, limit: impl std::fmt::Display) -> JobError {
    JobError(format!(
        "{key} is above the operator's limit of {limit} (policy.{key})"
    ))
}
