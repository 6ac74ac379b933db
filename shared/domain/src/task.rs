//! What a step is asked to do, and what it hands back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    App, Assessment, Cause, Check, Commit, Contract, Criterion, Fetched, Finding, Heritage,
    Incoming, Millis, Replay, Role, Rubric, RunId, Spec, Spend, Sprint, Target, Upgrade, Verdict,
    text::counted,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Brings in the job's repository and tries its set-up, with no model.
    Import,
    Plan {
        base: Option<App>,
    },
    /// Divides a sprint that keeps failing.
    Split {
        sprint: Sprint,
        contract: Vec<Criterion>,
        verdict: Box<Verdict>,
    },
    /// Lays the ground and writes the feature list.
    Initialize {
        base: Option<App>,
    },
    Propose {
        sprint: Sprint,
        settled: Vec<Criterion>,
        counter: Option<Contract>,
    },
    Review {
        sprint: Sprint,
        proposal: Contract,
    },
    Build(Box<Build>),
    /// Needs a model only if git finds a conflict.
    Merge {
        into: App,
        from: App,
        sprint: Sprint,
    },
    /// Finds what the job's remote has that `head` lacks. `target` is what the last such step chose.
    Fetch {
        head: Commit,
        target: Option<Target>,
    },
    /// Merges one of the remote's branches. A conflict goes to a model only if it `may_resolve`.
    CatchUp {
        into: App,
        from: Incoming,
        may_resolve: bool,
    },
    /// Starts the app in a sandbox that no model touches, and runs the job's tests and the checks.
    Replay {
        app: App,
        checks: Vec<Check>,
        /// The job's tests are left out: parts of the app are still to come, or they have run.
        #[serde(default)]
        partial: bool,
    },
    /// Makes data on the last version with its checks, sets the app up over that, and looks for it.
    Upgrade {
        upgrade: Upgrade,
        to: App,
    },
    Evaluate(Box<Evaluation>),
    /// Studies another run's transcripts.
    Read {
        run: RunId,
    },
    Rank {
        findings: Vec<Finding>,
    },
    /// Does what the prompt says in a shell, with no repository.
    Operate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub goal: Goal,
    pub base: Option<App>,
    pub criteria: Vec<Criterion>,
    pub rubric: Rubric,
    /// The verdict on `base`, when this build answers one.
    pub feedback: Option<Verdict>,
    pub checks: Vec<Check>,
    /// The version whose data it must keep, with the checks that can show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Whole,
    Sprint(Sprint),
    /// One entry of the feature list, which is the build's only criterion.
    Feature {
        passing: Vec<String>,
    },
    Design {
        scores: Vec<f64>,
        must_pivot: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    pub app: App,
    pub sprint: Option<Sprint>,
    pub criteria: Vec<Criterion>,
    /// Whether an app with nothing to open in a browser fails at once.
    pub needs_page: bool,
    /// Empty where another step grades the app.
    pub rubric: Rubric,
    /// What an evaluator has said against these criteria before.
    pub suspicions: Vec<(String, String)>,
    /// The commit that the last round judged, and what that round found besides.
    pub since: Option<String>,
    pub earlier_findings: Vec<String>,
    /// The checks that these criteria have, each with its replay on this commit.
    #[serde(default)]
    pub checks: Vec<(Check, Option<Replay>)>,
    /// Whether it hunts for defects, and the hints that it starts from.
    #[serde(default)]
    pub explores: bool,
    #[serde(default)]
    pub leads: Vec<String>,
    /// The titles of the defects that the run has, and how many more it takes.
    #[serde(default)]
    pub known_defects: Vec<String>,
    #[serde(default)]
    pub room_for_defects: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Imported {
        app: App,
        guidance: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        heritage: Option<Box<Heritage>>,
    },
    Planned(Spec),
    Approved(Spec),
    Split(Vec<Sprint>),
    Initialized {
        app: App,
        spec: Spec,
    },
    Proposed(Contract),
    Reviewed {
        agreed: bool,
        contract: Contract,
    },
    Built(Built),
    Fetched(Fetched),
    Merged {
        built: Built,
        had_conflict: bool,
    },
    Assessed(Assessment),
    Found(Vec<Finding>),
    Ranked(Vec<Cause>),
    /// With the generator's summary.
    Operated(String),
    /// The agent never delivered, for this reason.
    Stalled(String),
    /// The same, with the files that it left.
    Unfinished {
        app: App,
        reason: String,
    },
    /// The run ended first.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Built {
    pub app: App,
    /// Git's id for the commit's files, by which a build that changed nothing is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
    pub summary: String,
    /// Why the conversation was ended before the generator submitted. Its work is kept all the same.
    pub stalled: Option<String>,
    pub direction: Option<Direction>,
    /// Whether the generator showed its feature to work, with a green check of its own.
    pub feature_passes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Refine,
    Pivot,
}

/// A step that has ended. A run's list of these only grows, and decides all that follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub name: String,
    /// None for a person's approval.
    pub role: Option<Role>,
    pub outcome: Outcome,
    pub started_at: Option<Millis>,
    pub finished_at: Millis,
    pub spend: Spend,
}

impl Task {
    pub fn role(&self) -> Role {
        match self {
            Task::Import
            | Task::Fetch { .. }
            | Task::Plan { .. }
            | Task::Split { .. }
            | Task::Read { .. }
            | Task::Rank { .. } => Role::Planner,
            Task::Initialize { .. }
            | Task::Propose { .. }
            | Task::Build(_)
            | Task::Merge { .. }
            | Task::CatchUp { .. }
            | Task::Operate => Role::Generator,
            Task::Review { .. }
            | Task::Replay { .. }
            | Task::Upgrade { .. }
            | Task::Evaluate(_) => Role::Evaluator,
        }
    }
}

impl Outcome {
    /// One line for a timeline.
    pub fn gist(&self) -> String {
        let line = match self {
            Outcome::Imported { app, .. } => format!("starting from commit {:.8}", app.commit.id),
            Outcome::Planned(spec) if spec.criteria.is_empty() => {
                format!("{}: {} sprints", spec.title, spec.sprints.len())
            }
            Outcome::Planned(spec)
            | Outcome::Approved(spec)
            | Outcome::Initialized { spec, .. } => {
                format!(
                    "{}: {}",
                    spec.title,
                    counted(spec.criteria.len(), "criterion")
                )
            }
            Outcome::Split(sprints) => format!("cut into {} sprints", sprints.len()),
            Outcome::Proposed(contract) => {
                format!("proposed {}", counted(contract.criteria.len(), "criterion"))
            }
            Outcome::Reviewed { agreed: true, .. } => "agreed".to_owned(),
            Outcome::Reviewed { contract, .. } => format!("amended: {}", contract.notes),
            Outcome::Fetched(fetched) if fetched.incoming.is_empty() => {
                "the remote has nothing new".to_owned()
            }
            Outcome::Fetched(fetched) => format!("new commits on {}", fetched.names()),
            Outcome::Built(built) | Outcome::Merged { built, .. } => built
                .stalled
                .clone()
                .unwrap_or_else(|| built.summary.clone()),
            Outcome::Assessed(assessment) => assessment.gist(),
            Outcome::Found(findings) => format!("{} findings", findings.len()),
            Outcome::Ranked(causes) => format!("{} causes", causes.len()),
            Outcome::Operated(text)
            | Outcome::Stalled(text)
            | Outcome::Unfinished { reason: text, .. } => text.clone(),
            Outcome::Stopped => "stopped".to_owned(),
        };
        crate::text::headline(&line, 200)
    }
}
