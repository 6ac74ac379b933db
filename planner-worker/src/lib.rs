//! The planner: brings in a repository, writes the spec, divides work that is too large, and
//! analyses other runs.
//!
//! Invariant: a spec that leaves here has criteria that can be judged, or sprints that can be
//! ordered.

mod analyze;
mod fetch;
mod import;
mod inherited;
mod plan;
mod trial;

use std::sync::Arc;

use async_trait::async_trait;
use triyoke_agent::{Interrupt, Result, StepContext, Worker};
use triyoke_courier::Courier;
use triyoke_domain::{Outcome, Role, Task};

pub struct Planner {
    courier: Courier,
}

impl Planner {
    pub fn new(courier: Courier) -> Self {
        Self { courier }
    }
}

#[async_trait]
impl Worker for Planner {
    fn role(&self) -> Role {
        Role::Planner
    }

    async fn work(&self, step: &Arc<StepContext>) -> Result<Outcome> {
        match step.task() {
            Task::Import => import::import(step, self.courier.remotes()).await,
            Task::Fetch { head, target } => {
                fetch::fetch(step, &self.courier, head, target.as_ref()).await
            }
            Task::Plan { base } => plan::plan(step, base.as_ref()).await,
            Task::Split {
                sprint,
                contract,
                verdict,
            } => plan::split(step, sprint, contract, verdict).await,
            Task::Read { run } => analyze::read(step, run).await,
            Task::Rank { findings } => analyze::rank(step, findings).await,
            _ => Err(Interrupt::misrouted()),
        }
    }
}
