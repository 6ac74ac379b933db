//! The evaluator's control over the app that the harness started.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_agent::{
    Result, arguments,
    tools::{Returned, Tool, ToolContext, spec},
    transcript::Fact,
};
use triyoke_domain::{CheckStep, EvidenceKind};
use triyoke_model::ToolSpec;
use triyoke_workspace::Running;

pub(crate) struct AppTool(pub Arc<Running>);

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Input {
    Reset,
    Restart,
    Log,
}

#[async_trait]
impl Tool for AppTool {
    fn spec(&self) -> ToolSpec {
        let description = "`reset` returns the app to a fresh install and closes the browser's pages, so go on with \
            `goto`. `restart` restarts its server and keeps its data. `log` shows the server's new output.";
        spec("app", description, json!({"do": {"type": "string", "enum": ["reset", "restart", "log"]}}), &["do"])
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let (started, done) = match arguments!(input) {
            Input::Log => {
                return Ok(Returned { evidence: Some(EvidenceKind::Shell), ..Returned::text(self.0.log().await?) });
            }
            Input::Reset => {
                (self.0.reset().await?, Returned::text("The app is as freshly installed.").with_fact(Fact::AppReset))
            }
            Input::Restart => {
                let (evidence, repeat) = (Some(EvidenceKind::Shell), Some(CheckStep::Restart));
                (self.0.restart().await?, Returned { evidence, repeat, ..Returned::text("The app has restarted.") })
            }
        };
        Ok(started.map_or_else(
            |fault| Returned { evidence: Some(EvidenceKind::Shell), ..Returned::error(fault.report) },
            |()| done,
        ))
    }
}
