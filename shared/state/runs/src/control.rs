//! What people can do to a run.

use triyoke_domain::{
    Ending, EventKind, IllegalChange, JobError, Outcome, PauseKind, RunId, SpecEdit, Status,
    job::check_usd, modes::APPROVAL,
};
use triyoke_store::Write;

use crate::{Result, Runs, edit::Edit, format, keys};

pub const MAX_STEERING_BYTES: usize = 16 << 10;
const MAX_STEERING_MESSAGES: u64 = 100;

impl Runs {
    pub async fn pause(&self, id: &RunId, reason: &str) -> Result<()> {
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            edit.pause(PauseKind::User, reason, None)?;
            Ok(edit)
        })
        .await
    }

    /// Changes the cap that a run shares with others, for the steps that start from now on.
    pub async fn set_shared_cap(&self, id: &RunId, dollars: f64) -> Result<()> {
        check_usd(dollars)?;
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            if let Some((_, cap)) = &mut edit.run.origin.shared_cap {
                *cap = dollars;
            }
            Ok(edit)
        })
        .await
    }

    /// Ends the run as `cancelled`. Cancelling twice is no error.
    pub async fn cancel(&self, id: &RunId) -> Result<()> {
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            if edit.run.status != Status::Cancelled {
                edit.end(Ending::because(Status::Cancelled, "cancelled by its owner"))
                    .await?;
            }
            Ok(edit)
        })
        .await
    }

    /// Sends a message to every conversation of the run, live or still to come, which gets it at
    /// its next turn.
    pub async fn steer(&self, id: &RunId, message: &str) -> Result<()> {
        if message.trim().is_empty() || message.len() > MAX_STEERING_BYTES {
            return Err(JobError(format!(
                "a message must hold some text, and at most {} KiB",
                MAX_STEERING_BYTES >> 10
            ))
            .into());
        }
        if self.store.log_length(&keys::steering(id)).await? >= MAX_STEERING_MESSAGES {
            return Err(IllegalChange(format!(
                "a run takes at most {MAX_STEERING_MESSAGES} messages"
            ))
            .into());
        }
        let message = self.mask.apply(message.to_owned());
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            edit.run.require_unfinished()?;
            edit.writes.push(Write::Append {
                log: keys::steering(id),
                value: format::encode(&message),
            });
            edit.event(EventKind::Steered {
                message: message.clone(),
            });
            Ok(edit)
        })
        .await
    }

    pub async fn approve(&self, id: &RunId, changes: &SpecEdit) -> Result<()> {
        let job = self.job_record(id).await?.job;
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            edit.run.approve(edit.now)?;
            let (mut results, progress) = tokio::try_join!(self.results(id), self.progress(id))?;
            let mut spec = changes
                .apply(progress.spec.clone().unwrap_or_default())
                .map_err(|error| JobError(error.0))?;
            spec.texts_mut().for_each(|text| self.mask.apply_to(text));
            results.push(
                edit.finish_step(APPROVAL, None, Outcome::Approved(spec))
                    .await?,
            );
            edit.advance(&job, &results, &progress).await?;
            Ok(edit)
        })
        .await
    }
}
