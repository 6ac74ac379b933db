//! Starts the app that is to be judged.

use triyoke_agent::{Interrupt, Result, StepContext};
use triyoke_domain::{App, Assessment, Mode};
use triyoke_workspace::{Fault, Running};

/// Sets the commit up in a fresh sandbox and starts it. An app that will not start is assessed on
/// that alone.
pub(crate) async fn start(
    step: &StepContext,
    app: &App,
    tests: &[String],
    needs_page: bool,
) -> Result<Result<Running, Assessment>> {
    let (workspace, ()) = tokio::try_join!(
        step.open_at(Some(&app.commit)),
        step.announce("setting up and starting the app")
    )?;
    // A browser that cannot start is reported when it is first used.
    let warm = async { app.launch.start.is_some() && workspace.browser.warm().await.is_ok() };
    let (launched, _) = tokio::join!(workspace.launch(&app.launch, tests, needs_page), warm);
    let launched = launched?;
    step.keep_downloads(&workspace).await?;
    // No generator chose the hosts of a repository that is only judged, so a refusal says nothing
    // about the app.
    let is_only_judged = step.job().mode == Mode::Evaluate && step.job().repo.is_some();
    if is_only_judged && let Some(reason) = launched.as_ref().err().and_then(Fault::unlisted_hosts)
    {
        return Err(Interrupt::blocked(reason));
    }
    Ok(launched.map_err(|fault| Assessment {
        blocker: Some(step.mask(fault.report)),
        ..Assessment::default()
    }))
}
