//! The evaluator's control over the app that the harness started.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_agent::{
    Result, arguments,
    tools::{Returned, Tool, ToolContext, spec},
};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Running;

/// The `app` tool.
pub(crate) struct AppTool(pub Arc<Running>);

#[derive(Deserialize, JsonSchema)]
struct Input {
    #[serde(rename = "do")]
    action: Action,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Reset,
    Stop,
    Restart,
    Log,
}

#[async_trait]
impl Tool for AppTool {
    fn spec(&self) -> ToolSpec {
        let description = "`reset` returns the app to a fresh install and closes the browser's pages, so go on with \
            `goto`. `stop` ends its server, and `restart` starts it anew with its data. `log` shows the server's new output.";
        spec::<Input>("app", description)
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let Input { action } = arguments!(input);
        let (started, done) = match action {
            Action::Log => return Ok(Returned::text(self.0.log().await?)),
            Action::Reset => (self.0.reset().await?, "The app is as freshly installed."),
            Action::Stop => (Ok(self.0.stop().await?), "The app has stopped."),
            Action::Restart => (self.0.restart().await?, "The app has restarted."),
        };
        Ok(started.map_or_else(
            |fault| Returned::error(fault.report),
            |()| Returned::text(done),
        ))
    }
}
