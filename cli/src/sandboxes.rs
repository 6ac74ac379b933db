//! The sandboxes in which people try a run's app.

use std::sync::Arc;

use triyoke_connection::Backend;
use triyoke_domain::{Job, RunId};
use triyoke_egress::Policy;
use triyoke_runtime::Settings;

use crate::{
    exit::{CommandError, Result},
    memo::Memo,
};

/// What starts a sandbox of the job's profile, and what that may reach: the hosts that the run
/// could, and `more_hosts`.
pub async fn for_preview(
    settings: &Settings,
    run: &RunId,
    job: &Job,
    more_hosts: &[String],
) -> Result<(Arc<dyn Backend>, Policy)> {
    let (sandbox, mut egress) = settings.for_profile(job.profile.as_deref())?;
    let memo = Memo::load(settings, run)?.unwrap_or_default();
    egress.allow_hosts.extend(memo.allow_hosts);
    egress.allow_hosts.extend_from_slice(more_hosts);
    let policy = Policy::new(&egress).map_err(CommandError::refused)?;
    Ok((triyoke_engine::connect(&sandbox).await?, policy))
}
