//! What a user submits.

mod attachment;
mod deliver;
mod effect;
mod env;
mod grading;
mod inherit;
mod limits;
mod mistakes;
mod parse;
mod retry;
mod terms;
mod unique;
mod variant;
mod yaml;

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

pub use attachment::{ATTACHMENTS_FOLDER, Attachment, MAX_ATTACHED_BYTES, is_picture};
pub use deliver::Deliver;
pub use limits::{
    MAX_JOB_BYTES, MAX_PROMPT_BYTES, MAX_SENT_BYTES, check_app_name, check_usd, size_limit,
};
pub(crate) use mistakes::check_minutes;
pub use parse::Format;
pub use retry::Retry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use variant::Variant;

pub use crate::spec::MAX_SPEC_BYTES;
use crate::{Check, Role, RubricLine, RunId, Spec};

pub const DEFAULT_MODEL: &str = "anthropic/claude-opus-5-5";
/// Stands for a recording, which only the process that replays it has.
pub const REPLAYED_MODEL: &str = "replay/recording";
pub const DEFAULT_MAX_USD: f64 = 50.0;

/// A request for an application. Only `prompt` is needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(example = serde_json::json!({ "prompt": "A notes app with tags and search", "max_usd": 20 }))]
pub struct Job {
    /// What to build, or what to change in `repo`.
    pub prompt: String,
    /// Up to 20 files, of 10 MiB in all, which every sandbox has in `/tmp/attachments`. Models are shown the pictures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    pub mode: Mode,
    /// `PROVIDER/NAME`, for every role that names no model of its own.
    pub model: Option<String>,
    pub planner: RoleOptions,
    pub generator: RoleOptions,
    pub evaluator: RoleOptions,
    /// The run pauses rather than spend more dollars than this.
    #[schemars(extend("exclusiveMinimum" = 0), range(max = 1e6))]
    pub max_usd: Option<f64>,
    /// The run pauses rather than use more tokens than this, cached ones included.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u64>,
    /// The run pauses after running this long, such as `4h`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub max_time: Option<Duration>,
    /// The most rounds for the app, or for each sprint.
    #[schemars(range(min = 1, max = 50))]
    pub max_rounds: Option<u32>,
    /// The most steps that this run may have live at once.
    #[schemars(range(min = 1, max = 64))]
    pub max_parallel: Option<u32>,
    /// The technologies to build with, in plain words.
    pub stack: Option<String>,
    /// Replaces the mode's rubric.
    pub rubric: Option<Vec<RubricLine>>,
    /// The lowest passing score, from 0 to 10, of rubric lines that state none.
    #[schemars(range(min = 0, max = 10))]
    pub threshold: Option<f64>,
    /// The lowest passing score of single rubric lines, by name.
    #[serde(deserialize_with = "unique::keys")]
    pub thresholds: BTreeMap<String, f64>,
    /// A git repository to work on: a URL, or a path where the operator allows that.
    pub repo: Option<String>,
    /// The branch, tag or commit of `repo` to start from.
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
    /// The one folder of the repository that holds the app, such as `apps/shop`. Commands and agents work there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    /// A finished run whose app this job changes.
    pub continues: Option<RunId>,
    /// Whether to take over that run's models, caps, tests, labels, commands, delivery, `env`, `workdir` and `profile`,
    /// where this job names none. It does by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherit: Option<bool>,
    /// With `continues`: goes on with that failed run's own request, criteria and findings, and plans nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// The name of the app. Its jobs run in order, each from the last version, and keep its criteria.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// The ids of the app's criteria that this change ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retire: Vec<String>,
    /// The runs that mode `analyze` reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub analyzes: Vec<RunId>,
    /// A spec in Markdown. It takes the planner's place, and gives the criteria.
    pub spec: Option<String>,
    /// Whether the criteria of `spec` must be checked in the browser. They do, unless an existing app has no start command.
    pub page: Option<bool>,
    /// The command that installs what the app needs.
    pub setup: Option<String>,
    /// The command that starts the app.
    pub start: Option<String>,
    /// Where the started app answers.
    pub url: Option<String>,
    /// Up to 50 variables for the app, such as test logins. Agents and views get only their names.
    #[serde(
        deserialize_with = "unique::keys",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub env: BTreeMap<String, String>,
    /// Which of the operator's sandbox profiles to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Commands that must pass before a model judges.
    pub tests: Vec<String>,
    /// Checks that an earlier run delivered.
    pub checks: Vec<Check>,
    /// In mode `evaluate`: only replays `checks`, and calls no model. A red or missing check fails the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replay_only: bool,
    /// In mode `evaluate`: always hunts for defects, and fails the run if one is open, as the other modes do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fail_on_defects: bool,
    /// Lets the planner propose AI features, and gives the app a model endpoint.
    pub ai_features: bool,
    /// Pauses after planning until someone approves the spec.
    pub approve_spec: bool,
    pub middleware: Middleware,
    /// Texts that replace built-in prompts, by name.
    #[serde(deserialize_with = "unique::keys")]
    pub prompts: BTreeMap<String, String>,
    #[serde(deserialize_with = "unique::keys")]
    pub labels: BTreeMap<String, String>,
    /// A URL that gets the run's lifecycle events, signed with the tenant's secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    /// Pushes the app to a git remote when the run ends as `passed` or `unverified`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver: Option<Deliver>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Continuous,
    Sprints,
    Incremental,
    Design,
    Solo,
    /// Judges `repo` against `spec`, and builds nothing.
    Evaluate,
    /// Reads the runs in `analyzes`, and ranks the causes of what went wrong.
    Analyze,
    /// Does a task in a benchmark's own container. Only the Harbor adapter can start it.
    Terminal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoleOptions {
    pub model: Option<String>,
    /// Takes over while the model is out of quota or down.
    pub fallback_model: Option<String>,
    pub effort: Option<Effort>,
    pub context: ContextStrategy,
    /// Which of the operator's MCP servers for this role to attach. All of them by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<Vec<String>>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// What happens when a conversation nears its model's window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextStrategy {
    /// The same agent goes on from its own summary.
    #[default]
    Compact,
    /// A fresh agent starts from a structured handoff.
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Middleware {
    /// Opens each conversation with the workspace's files and the installed tools.
    pub local_context: bool,
    /// Answers the generator's first `submit` with a call to verify.
    pub checklist: bool,
    /// Warns about repeated edits and calls, and ends a conversation that ignores the warnings.
    pub loop_detection: bool,
    /// Tells the agent when time or money runs low.
    pub budget_warnings: bool,
    /// Plans and verifies at effort `xhigh`, and builds at `high`. Off, all roles use `high`.
    pub reasoning_sandwich: bool,
}

/// Names the key at fault and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JobError(pub String);

impl Job {
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            ..Self::default()
        }
    }

    pub fn options(&self, role: Role) -> &RoleOptions {
        match role {
            Role::Planner => &self.planner,
            Role::Generator => &self.generator,
            Role::Evaluator => &self.evaluator,
        }
    }

    pub fn model_for(&self, role: Role) -> &str {
        self.options(role)
            .model
            .as_deref()
            .or(self.model.as_deref())
            .unwrap_or(DEFAULT_MODEL)
    }

    /// The app's folder, unless that is the repository's root.
    pub fn folder(&self) -> Option<&str> {
        let folder = self.workdir.as_deref()?.trim_end_matches('/');
        Some(folder.trim_start_matches("./")).filter(|folder| *folder != ".")
    }

    /// The model that its run is listed under: that of its first role, or `none`.
    pub fn leading_model(&self) -> &str {
        let first = self.roles().first();
        first.map_or("none", |&role| self.model_for(role))
    }

    /// The roles that call a model.
    pub fn roles(&self) -> &'static [Role] {
        if self.replay_only {
            &[]
        } else {
            self.mode.roles()
        }
    }

    /// Whether an open defect fails a round. In `evaluate`, the user's spec alone decides by default.
    pub fn counts_defects(&self) -> bool {
        self.mode != Mode::Evaluate || self.fail_on_defects
    }

    /// Every model that the run may call, each once.
    pub fn models(&self) -> Vec<&str> {
        let of_role = |&role| {
            [
                Some(self.model_for(role)),
                self.options(role).fallback_model.as_deref(),
            ]
        };
        let mut models: Vec<&str> = self.roles().iter().flat_map(of_role).flatten().collect();
        models.sort_unstable();
        models.dedup();
        models
    }

    /// How many criteria its run has and where they came from. `frozen` is the run's spec, once it
    /// has one.
    pub fn criteria_account(&self, frozen: Option<&Spec>) -> Option<String> {
        let read = self
            .spec
            .as_ref()
            .and_then(|markdown| Spec::with_source(markdown, true).ok());
        let spec = frozen
            .or(read.as_ref().map(|(spec, _)| spec))
            .filter(|spec| !spec.criteria.is_empty())?;
        let source = match &read {
            Some((given, source)) if given.has_words_of(spec) => source,
            _ if self.approve_spec => "as they stood at approval",
            _ if self.spec.is_some() => "as read when the run began",
            _ => "written from the prompt",
        };
        let count = crate::text::counted(spec.criteria.len(), "criterion");
        let mut account = format!("The spec has {count}: {source}.");
        let saved = self.checks.iter().filter(|check| !check.defect).count();
        if saved > 0 {
            let fitting = Check::matching(&self.checks, &spec.criteria).len();
            account += &format!(" Saved checks that fit one: {fitting} of {saved}.");
        }
        Some(account)
    }

    pub fn effort_for(&self, role: Role) -> Effort {
        let deliberates = self.middleware.reasoning_sandwich && role != Role::Generator;
        self.options(role).effort.unwrap_or(if deliberates {
            Effort::Xhigh
        } else {
            Effort::High
        })
    }

    pub fn round_limit(&self) -> u32 {
        self.max_rounds
            .unwrap_or(if self.mode == Mode::Design { 15 } else { 5 })
    }

    pub fn parallel_limit(&self) -> usize {
        self.max_parallel.unwrap_or(5) as usize
    }
}

impl Mode {
    /// Whether its runs deliver an app of their own making.
    pub fn builds(self) -> bool {
        !matches!(self, Mode::Evaluate | Mode::Analyze | Mode::Terminal)
    }

    /// The roles that call a model.
    pub fn roles(self) -> &'static [Role] {
        match self {
            Mode::Continuous | Mode::Sprints => &Role::ALL,
            Mode::Incremental | Mode::Design => &[Role::Generator, Role::Evaluator],
            Mode::Solo | Mode::Terminal => &[Role::Generator],
            Mode::Analyze => &[Role::Planner],
            Mode::Evaluate => &[Role::Evaluator],
        }
    }
}

impl FromStr for Mode {
    type Err = JobError;

    fn from_str(name: &str) -> Result<Self, JobError> {
        serde_json::from_value(name.into())
            .map_err(|error| JobError(crate::text::suggest_nearest(&error.to_string())))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Default for Middleware {
    fn default() -> Self {
        Self {
            local_context: true,
            checklist: true,
            loop_detection: true,
            budget_warnings: true,
            reasoning_sandwich: true,
        }
    }
}
