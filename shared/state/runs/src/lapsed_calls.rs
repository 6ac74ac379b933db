//! Settles the reservations of workers that have died, whoever looks after their runs.

use triyoke_domain::{Role, StepId};
use triyoke_store::Require;

use crate::{Result, Runs, edit::Edit, keys};

impl Runs {
    /// Counts the calls of every lapsed lease in full, so that they no longer hold up others under
    /// a shared cap.
    ///
    /// The sweep does that too, but a command sweeps only its own runs. This starts no work: the
    /// steps stay as they are.
    pub async fn settle_lapsed_calls(&self) -> Result<()> {
        for role in Role::ALL {
            let overdue = self.store.due(&keys::due(role), usize::MAX).await?;
            for id in overdue
                .iter()
                .filter_map(|(member, _)| member.parse::<StepId>().ok())
            {
                match self.settle_calls_of(role, &id).await {
                    Err(error) if error.is_transient() => return Err(error),
                    Err(error) => {
                        tracing::debug!(%error, step = %id, "leaving a lapsed step's calls alone")
                    }
                    Ok(()) => {}
                }
            }
        }
        Ok(())
    }

    async fn settle_calls_of(&self, role: Role, id: &StepId) -> Result<()> {
        let mut edit = Edit::open_with(self, &id.run, [keys::budget(&id.run)]).await?;
        if edit.budget().await?.held_by(&id.name).is_empty() {
            return Ok(());
        }
        edit.requires.push(Require::Due {
            index: keys::due(role),
            member: id.to_string(),
        });
        edit.forfeit_calls(&id.name).await?;
        edit.commit().await.map(drop)
    }
}
