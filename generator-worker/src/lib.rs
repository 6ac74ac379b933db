//! The generator: proposes contracts, builds and merges.
//!
//! Invariant: whatever a conversation leaves in the workspace is committed, on top of the commit
//! that it began from.

mod build;
mod committable;
mod feature_check;
mod features;
mod merge;
mod propose;
mod spare;
mod terminal;
mod verify;
mod workbench;

use std::sync::Arc;

use async_trait::async_trait;
use triyoke_agent::{Interrupt, Result, StepContext, Worker};
use triyoke_domain::{Outcome, Role, Task};

pub struct Generator;

#[async_trait]
impl Worker for Generator {
    fn role(&self) -> Role {
        Role::Generator
    }

    async fn work(&self, step: &Arc<StepContext>) -> Result<Outcome> {
        match step.task() {
            Task::Build(build) => build::build(step, build).await,
            Task::Initialize { base } => features::initialize(step, base.as_ref()).await,
            Task::Merge { into, from, sprint } => merge::merge(step, into, from, sprint).await,
            Task::CatchUp {
                into,
                from,
                may_resolve,
            } => merge::catch_up(step, into, from, *may_resolve).await,
            Task::Propose {
                sprint,
                settled,
                counter,
            } => propose::propose(step, sprint, settled, counter.as_ref()).await,
            Task::Operate => terminal::operate(step).await,
            _ => Err(Interrupt::misrouted()),
        }
    }
}
