//! The evaluator: reviews contracts, replays checks, and judges one commit in a fresh sandbox.
//!
//! Invariant: the evidence in an assessment comes from the harness's own record of what ran. A
//! model can cite it, and cannot write it.

mod app_tool;
mod checks;
mod citing;
mod evaluate;
mod guarded_bash;
mod record;
mod review;
mod start;
mod submit;

use std::sync::Arc;

use async_trait::async_trait;
use triyoke_agent::{Interrupt, Result, StepContext, Worker};
use triyoke_domain::{Outcome, Role, Task};

pub struct Evaluator;

#[async_trait]
impl Worker for Evaluator {
    fn role(&self) -> Role {
        Role::Evaluator
    }

    async fn work(&self, step: &Arc<StepContext>) -> Result<Outcome> {
        match step.task() {
            Task::Evaluate(evaluation) => evaluate::evaluate(step, evaluation)
                .await
                .map(Outcome::Assessed),
            Task::Replay {
                app,
                checks,
                partial,
            } => checks::replay(step, app, checks, *partial)
                .await
                .map(Outcome::Assessed),
            Task::Review { sprint, proposal } => review::review(step, sprint, proposal).await,
            _ => Err(Interrupt::misrouted()),
        }
    }
}
