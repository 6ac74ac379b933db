//! Tries the work, as it would be committed, in a second sandbox.

use triyoke_agent::{Result, StepContext, tools::Returned};
use triyoke_domain::{App, Build};
use triyoke_workspace::{Running, Workspace, WorkspaceError};

use crate::{
    committable::obstacle,
    workbench::{self, LaunchInput},
};

const SUMMARY: &str = "Save the work for a trial run";

/// The work as an app, with the generator's own history left as it was. The error is for the
/// generator to read.
pub(crate) async fn save(
    step: &StepContext,
    workspace: &Workspace,
    build: &Build,
    launch: LaunchInput,
) -> Result<Result<App, Returned>> {
    if let Some(obstacle) = obstacle(workspace, build.base.as_ref(), SUMMARY).await? {
        return Ok(Err(obstacle));
    }
    let parents = Vec::from_iter(&build.base);
    let app = workbench::hand_in(step, workspace, &parents, launch.into(), SUMMARY).await?;
    workspace.uncommit(SUMMARY).await?;
    Ok(Ok(app))
}

/// Sets `app` up in `fresh`, and starts it. The error is for the generator to read.
pub(crate) async fn start(
    fresh: &Workspace,
    app: &App,
    tests: &[String],
    needs_page: bool,
) -> Result<Result<Running, Returned>> {
    match fresh.launch(&app.launch, tests, needs_page).await {
        Ok(launched) => Ok(launched.map_err(|fault| Returned::error(fault.report))),
        // The generator can go on with other work meanwhile, or do without that host.
        Err(WorkspaceError::Outage { cause, log, .. }) => {
            Ok(Err(Returned::error(format!("{cause}\n{log}"))))
        }
        Err(error) => Err(error.into()),
    }
}
