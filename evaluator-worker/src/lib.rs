//! The evaluator: reviews contracts, replays checks, and judges one commit in a fresh sandbox.
//!
//! Invariant: an evaluator hands back checks, and never a pass. Only a replay, in a sandbox that no
//! model has touched, gives a check its colour.

mod app_tool;
mod check_tool;
mod defect_tool;
mod desk;
mod evaluate;
mod fail_tool;
mod notes;
mod replay;
mod review;
mod start;
mod submit;
mod task;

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
            } => replay::replay(step, app, checks, *partial)
                .await
                .map(Outcome::Assessed),
            Task::Upgrade { upgrade, to } => replay::upgrade(step, upgrade, to)
                .await
                .map(Outcome::Assessed),
            Task::Review { sprint, proposal } => review::review(step, sprint, proposal).await,
            _ => Err(Interrupt::misrouted()),
        }
    }
}
