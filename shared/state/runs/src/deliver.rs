//! Delivers an ended run's app again.

use triyoke_domain::{Delivery, IllegalChange, RunId};

use crate::{Announcement, Change, Channel, Result, Runs, edit::Edit};

impl Runs {
    /// Starts the run's delivery afresh, at once and for the whole time of retries.
    pub async fn deliver_again(&self, id: &RunId) -> Result<()> {
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            if !edit.run.delivers {
                let problem = format!("the job of run {id} has no `deliver`; fetch its app instead");
                return Err(IllegalChange(problem).into());
            }
            if !edit.run.has_app_to_deliver() {
                return Err(IllegalChange(format!(
                    "run {id} is {}, and only a run that ended as passed or unverified is delivered",
                    edit.run.status
                ))
                .into());
            }
            if edit.run.delivery == Some(Delivery::Pending) {
                return Ok(edit);
            }
            edit.run.delivery = Some(Delivery::Pending);
            let announcement = Announcement {
                at: edit.now,
                ..edit.announcement(Change::Ended, &self.budget(id).await?)
            };
            // This ends the wait of an attempt that failed, and fences out one that is being made.
            edit.writes.extend(Channel::Delivery.clear(id));
            edit.post(Channel::Delivery, &announcement);
            Ok(edit)
        })
        .await?;
        self.posted.send_replace(());
        Ok(())
    }
}
