//! Starts an app for a person to try.

use std::sync::Arc;

use bytes::Bytes;
use triyoke_connection::{Sandbox, Stream};
use triyoke_domain::{App, Job, job::ATTACHMENTS_FOLDER};
use triyoke_egress::Proxy;

use crate::{Fault, Result, Running, Workspace};

/// All that it takes to start one commit of an app.
pub struct Preview<'a> {
    /// With the values of its variables.
    pub job: &'a Job,
    pub app: &'a App,
    pub bundles: Vec<Bytes>,
    /// By name.
    pub attachments: Vec<(String, Bytes)>,
}

impl Preview<'_> {
    /// Sets the app up and starts it, in the new sandbox at the end of `stream`. A fault's report
    /// holds none of the job's hidden values.
    pub async fn start(
        self,
        stream: Box<dyn Stream>,
        proxy: Proxy,
    ) -> Result<Result<Running, Fault>> {
        let sandbox = Sandbox::connect(stream, Arc::new(proxy.clone())).await?;
        let workspace = Workspace::new(sandbox, proxy);
        workspace.catch_mail().await?;
        workspace.follow(self.job).await?;
        for (name, content) in self.attachments {
            let path = format!("{ATTACHMENTS_FOLDER}/{name}");
            workspace.sandbox.write_file(&path, content).await?;
        }
        let App { commit, launch } = self.app;
        workspace.check_out(self.bundles, Some(&commit.id)).await?;
        let launched = workspace.launch(launch, &[], true).await?;
        Ok(launched.map_err(|mut fault| {
            fault.report = workspace.browser.surroundings.values().hide(fault.report);
            fault
        }))
    }
}
