//! The `check` tool of `incremental`, whose green result marks a feature as built.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    Memory, Result, StepContext, arguments,
    tools::{Returned, Tool, ToolContext, checking, spec},
};
use triyoke_domain::{
    App, Build, Check, Criterion,
    proof::{objection, read_steps},
};
use triyoke_transcript::{Fact, ToolSpec};
use triyoke_workspace::Workspace;

use crate::{spare, workbench::LaunchInput};

pub(crate) struct FeatureCheck {
    pub step: Arc<StepContext>,
    pub workspace: Workspace,
    pub build: Build,
    pub feature: Criterion,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    steps: Vec<Value>,
    #[serde(flatten)]
    #[schemars(skip)]
    launch: LaunchInput,
}

/// Whether the last check that the generator ran was green.
pub(crate) fn is_green(memory: &Memory) -> bool {
    memory.recorded.last() == Some(&Value::Bool(true))
}

#[async_trait]
impl Tool for FeatureCheck {
    fn spec(&self) -> ToolSpec {
        let description = format!("Tests your feature on a fresh install. {}", checking::STEPS);
        spec::<Input>("check", &description)
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let Input { steps, launch } = arguments!(input);
        let mut check = match read_steps(&steps.into()) {
            Ok(steps) => Check::new(&self.feature, steps),
            Err(problem) => return Ok(Returned::error(problem)),
        };
        checking::carry_files(&mut check, &self.workspace, [].iter()).await?;
        if let Some(why) = objection(&check, &self.feature) {
            return Ok(Returned::error(format!("The check is refused: {why}.")));
        }
        let app = match spare::save(&self.step, &self.workspace, &self.build, launch).await? {
            Ok(app) => app,
            Err(obstacle) => return Ok(obstacle),
        };
        let run = |fresh| self.try_out(fresh, &app, check);
        let returned = self.step.in_spare_sandbox(&app.commit, run).await?;
        let is_green = !returned.is_error;
        let recap = format!(
            "A check was {}",
            if is_green { "green" } else { "not green" }
        );
        Ok(returned.with_fact(Fact::Recorded {
            recap,
            value: is_green.into(),
        }))
    }
}

impl FeatureCheck {
    async fn try_out(&self, fresh: Workspace, app: &App, mut check: Check) -> Result<Returned> {
        let running = match spare::start(&fresh, app, &[], self.feature.interface).await? {
            Ok(running) => running,
            Err(returned) => return Ok(returned),
        };
        let tried = running.try_new(&mut check, &app.commit.id).await?;
        Ok(checking::report(
            &tried.replay.account(),
            !tried.replay.is_green(),
            tried,
        ))
    }
}
