//! Learns whether a repository can get its packages, before any money is spent.

use triyoke_agent::{Interrupt, Result, StepContext};
use triyoke_domain::Launch;
use triyoke_workspace::{Fault, Workspace};

const TRY_MANIFESTS: &str = include_str!("try_manifests.sh");

/// Pauses the run if the set-up, or else what the manifests name, needs a host that is not allowed.
pub(crate) async fn try_setup(
    step: &StepContext,
    workspace: &Workspace,
    launch: &Launch,
) -> Result<()> {
    step.announce("trying the repository's set-up").await?;
    if launch.setup.is_some() {
        let Err(fault) = workspace.set_up_once(launch).await? else {
            return Ok(());
        };
        require_no_refusal(&fault)?;
        // It may have failed before it asked for a package, so the manifests have the last word.
        step.notify(&fault.report).await?;
    }
    match workspace
        .install("Downloading what the manifests name", TRY_MANIFESTS)
        .await?
    {
        Ok(()) => Ok(()),
        Err(fault) => require_no_refusal(&fault),
    }
}

fn require_no_refusal(fault: &Fault) -> Result<()> {
    fault
        .unlisted_hosts()
        .map_or(Ok(()), |reason| Err(Interrupt::blocked(reason)))
}
