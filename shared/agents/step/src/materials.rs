//! What a job brings into each of its sandboxes.

use triyoke_domain::job::ATTACHMENTS_FOLDER;
use triyoke_workspace::Workspace;

use crate::{context::StepContext, interrupt::Result};

impl StepContext {
    pub(crate) async fn bring_materials(&self, workspace: &Workspace) -> Result<()> {
        workspace.follow(self.job()).await?;
        for file in &self.job_record().attachments {
            let path = format!("{ATTACHMENTS_FOLDER}/{}", file.name);
            let content = self.blob(&file.blob).await?;
            workspace.sandbox.write_file(&path, content).await?;
        }
        Ok(())
    }
}
