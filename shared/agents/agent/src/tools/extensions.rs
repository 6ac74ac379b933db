//! Gives a step the tools of the operator's skills and MCP servers.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_extensions::{ExtensionTool, Server, list_tools};
use triyoke_step::{Result, StepContext};
use triyoke_transcript::ToolSpec;

use super::{Returned, Tool, ToolContext};

/// The tools of the step's extensions. Every step of a role gets them in the same order, which
/// keeps the provider's cache warm.
pub(crate) async fn from_extensions(step: &StepContext) -> Result<Vec<Box<dyn Tool>>> {
    let servers = allowed_servers(step).await?;
    let mut sandbox = step.workspace().map(|workspace| workspace.sandbox.clone());
    let mut tools = Vec::from_iter(step.extensions().skill_tool(sandbox.clone()));
    if sandbox.is_none() && servers.iter().any(Server::needs_sandbox) {
        sandbox = Some(step.open_sandbox().await?.sandbox);
    }
    for listing in list_tools(servers, sandbox).await {
        match listing? {
            Ok(listed) => tools.extend(listed),
            Err(problem) => {
                let notice = format!("going on without its tools: {problem}");
                step.notify(&notice).await?;
            }
        }
    }
    Ok(tools
        .into_iter()
        .map(|tool| Box::new(tool) as Box<dyn Tool>)
        .collect())
}

async fn allowed_servers(step: &StepContext) -> Result<Vec<Server>> {
    let mut allowed = Vec::new();
    for server in step
        .extensions()
        .servers(step.job(), step.role(), step.tenant())
    {
        match server.may_see_private_code(step.egress()) {
            Err(refusal) if step.job_record().confidential => {
                let name = server.name();
                let notice = format!("going on without the MCP server {name}: {refusal}");
                step.notify(&notice).await?;
            }
            _ => allowed.push(server),
        }
    }
    Ok(allowed)
}

#[async_trait]
impl Tool for Box<dyn ExtensionTool> {
    fn spec(&self) -> ToolSpec {
        self.as_ref().spec()
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        Ok(self.as_ref().call(input).await?)
    }
}
