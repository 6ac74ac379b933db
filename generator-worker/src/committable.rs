//! Makes the commit while the generator can still be told that it failed.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_agent::{
    Result,
    tools::{Returned, Tool, ToolContext},
};
use triyoke_domain::App;
use triyoke_transcript::{Fact, ToolSpec};
use triyoke_workspace::{Pack, Workspace};

use crate::workbench;

/// Passes `submit` through, unless the workspace cannot be committed or is too large to hand in.
pub(crate) struct Committable {
    pub submit: Box<dyn Tool>,
    pub workspace: Workspace,
    pub base: Option<App>,
}

#[async_trait]
impl Tool for Committable {
    fn spec(&self) -> ToolSpec {
        self.submit.spec()
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        let returned = self.submit.call(input, context).await?;
        if !matches!(returned.fact, Some(Fact::Submitted(_))) {
            return Ok(returned);
        }
        let summary = input["summary"].as_str().unwrap_or_default();
        Ok(obstacle(&self.workspace, self.base.as_ref(), summary)
            .await?
            .unwrap_or(returned))
    }
}

/// Commits the workspace. If that cannot be done, it returns the error to show the generator.
pub(crate) async fn obstacle(
    workspace: &Workspace,
    base: Option<&App>,
    summary: &str,
) -> Result<Option<Returned>> {
    let mut parents = Vec::from_iter(base.map(|app| app.commit.id.as_str()));
    // A repository that has lost its base gets it back when the work is handed in.
    if let Some(parent) = parents.first()
        && !workspace.has_commit(parent).await?
    {
        parents.clear();
    }
    let committing = async {
        if let Some(obstacle) = workspace.submodule_obstacle().await? {
            return Ok(Some(obstacle));
        }
        workspace
            .pack(Pack {
                parents: &parents,
                message: &workbench::subject(summary),
            })
            .await
            .map(|_| None)
    };
    match committing.await {
        Ok(obstacle) => Ok(obstacle.map(Returned::error)),
        Err(error) if error.is_about_contents() => Ok(Some(Returned::error(format!(
            "The work cannot be handed in: {error}. Put the repository right, and keep large files out of its history."
        )))),
        Err(error) => Err(error.into()),
    }
}
