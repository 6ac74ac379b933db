//! Looks at the remote that a run delivers to, with no model and no sandbox.

use triyoke_agent::{Interrupt, Result, StepContext};
use triyoke_courier::{Courier, Look, SendError};
use triyoke_domain::{Commit, Fetched, Incoming, Outcome, Release, Target};

pub(crate) async fn fetch(
    step: &StepContext,
    courier: &Courier,
    head: &Commit,
    target: Option<&Target>,
) -> Result<Outcome> {
    let heritage = step.job_record().heritage.as_ref();
    let look = Look {
        run: &step.id().run,
        tenant: step.tenant(),
        job: step.job(),
        head,
        target,
        last_delivery: heritage.and_then(|it| it.delivered.as_ref()),
    };
    let (target, tips) = courier.look_upstream(look).await.map_err(interrupt)?;
    let mut bundles = head.bundles.clone();
    let mut incoming = Vec::new();
    for tip in tips {
        bundles.extend(step.store_blobs(vec![tip.bundle]).await?);
        incoming.push(Incoming {
            name: tip.name,
            commit: Commit {
                id: tip.commit,
                bundles: bundles.clone(),
            },
            replaces: tip.replaces,
        });
    }
    Ok(Outcome::Fetched(Fetched { target, incoming }))
}

/// What a remote's failure means for a step. A run never passes on a remote that it could not see.
pub(crate) fn interrupt(error: impl Into<SendError>) -> Interrupt {
    match error.into() {
        SendError::Limited { reason, rest } => Interrupt::Release(Release::Outage {
            cause: reason,
            at_least: rest,
        }),
        SendError::Transient(cause) => Interrupt::Release(Release::HostDown {
            cause,
            log: String::new(),
            in_setup: true,
        }),
        SendError::Denied(reason) | SendError::Permanent(reason) => Interrupt::blocked(reason),
        SendError::NotTried => Interrupt::HANDOVER,
    }
}
