//! Jobs, runs, steps, verdicts and budgets, and the rules that move them.
//!
//! Invariant: no I/O and no clock. Time is an argument, and effects are data.

mod address;
mod analysis;
mod app;
mod assessment;
mod budget;
mod delivery;
mod event;
mod heritage;
pub mod job;
pub mod modes;
mod names;
mod policy;
mod progress;
pub mod proof;
mod rubric;
mod run;
mod spec;
mod step;
mod task;
mod tenants;
pub mod text;
mod upstream;
mod verdict;
mod verdict_markdown;
mod verdict_reading;

pub use address::{is_loopback, shown_host, with_hosts_only};
pub use analysis::{Cause, Citation, Finding};
pub use app::{App, Commit, Launch};
pub use assessment::{Assessment, Claim, Score, Withdrawal};
pub use budget::{Amount, Budget, Caps, Charge, Reservation, Spend, UNPRICED_TOKEN_CAP, Usd};
pub use delivery::Delivery;
pub use event::{Event, EventKind};
pub use heritage::{Heritage, Retired, Retirement, Retried};
pub use job::{ContextStrategy, Effort, Job, JobError, Middleware, Mode, Variant};
pub use modes::{Decision, decide, decide_after};
pub use names::{BlobHash, Millis, Role, RunId, StepId};
pub use policy::{AdmittedJob, DEFAULT_TENANT, Policy, TenantLimits};
pub use progress::{Progress, Round};
pub use proof::{Check, CheckStep, Colour, Replay, ReplayedStep, StepResult, Upgrade, Version};
pub use rubric::{Rubric, RubricLine};
pub use run::{
    Cap, Ending, IllegalChange, InApp, Origin, Pause, PauseKind, RoomWanted, Run, Status,
};
pub use spec::{
    Contract, Criterion, Spec, SpecEdit, SpecError, Sprint, check_criteria, number_sprints,
};
pub use step::{AfterRelease, MAX_ATTEMPTS, MAX_FAILURES, Release, Step, StepState};
pub use task::{Build, Built, Direction, Evaluation, Finished, Goal, Outcome, Task};
pub use tenants::is_given_to;
pub use upstream::{Fetched, Incoming, LastDelivery, Target};
pub use verdict::{
    CriterionResult, Evidence, EvidenceKind, Grade, OutcomeCount, Standing, Verdict,
};
pub use verdict_markdown::{VerdictMarkdown, markdown_section};
pub use verdict_reading::{Mismatch, Scene, Section};
