//! Puts the news of a change into the run's outboxes, in the commit that makes the change.

use triyoke_domain::{Budget, JobError, Millis, Run, RunId, Status};
use triyoke_store::{Require, Write};

use crate::{
    Announcement, Change, Channel, ReplyAddress, Result, RunView, Runs, edit::Edit, format, keys,
};

/// The most reply addresses that may wait for one run's result, besides the first.
const MAX_REPLY_ADDRESSES: usize = 100;

impl Runs {
    /// Sends whoever repeated a run's submission the same replies as the first sender.
    pub async fn reply_again(&self, id: &RunId, address: &ReplyAddress) -> Result<()> {
        Edit::until_committed(|| async {
            let mut edit = Edit::open(self, id).await?;
            let budget = self.budget(id).await?;
            let mut changes = vec![Change::Accepted];
            if edit.run.status.is_final() {
                changes.push(Change::Ended);
            } else {
                edit.remember(address).await?;
            }
            for change in changes {
                edit.post(
                    Channel::Replies,
                    &Announcement {
                        to: Some(address.clone()),
                        ..edit.announcement(change, &budget)
                    },
                );
            }
            Ok(edit)
        })
        .await?;
        self.posted.send_replace(());
        Ok(())
    }
}

impl Edit<'_> {
    /// Announces this edit's changes, and returns whether there were any. With nobody to tell, it
    /// does nothing.
    pub async fn announce(&mut self) -> Result<bool> {
        let has_listeners = !self.runs.broker.is_local();
        if !(has_listeners || self.run.has_webhook || self.run.delivers) {
            return Ok(false);
        }
        let changes = in_order(
            self.before.as_ref(),
            std::mem::take(&mut self.changes),
            &self.run,
            self.now,
        );
        if changes.is_empty() {
            return Ok(false);
        }
        // Only shown, so it is not required to stay as it is.
        let budget = match &self.budget {
            Some(budget) => budget.clone(),
            None => self.of_run(keys::budget).await?.0,
        };
        let is_wanted = self.run.has_app_to_deliver();
        for change in changes {
            let announcement = self.announcement(change, &budget);
            let channels = [
                (Channel::Events, has_listeners),
                (Channel::Webhook, self.run.has_webhook),
                (
                    Channel::Delivery,
                    is_wanted && announcement.change == Change::Ended,
                ),
            ];
            for (channel, is_open) in channels {
                if is_open {
                    self.post(channel, &announcement);
                }
            }
            if has_listeners && matches!(announcement.change, Change::Accepted | Change::Ended) {
                for address in self.reply_addresses().await? {
                    self.post(
                        Channel::Replies,
                        &Announcement {
                            to: Some(address),
                            ..announcement.clone()
                        },
                    );
                }
            }
        }
        Ok(true)
    }

    pub fn announcement(&self, change: Change, budget: &Budget) -> Announcement {
        let at = match change {
            Change::Accepted => self.run.created_at,
            Change::Ended => self.run.finished_at.unwrap_or(self.now),
            _ => self.now,
        };
        let id = format::digest(&(&self.run.id, at, &change))[..32].to_owned();
        let run = RunView::of(&self.run, budget, self.now);
        let traceparent = self.run.origin.traceparent.clone();
        Announcement {
            id,
            at,
            change,
            run,
            traceparent,
            to: None,
        }
    }

    pub fn post(&mut self, channel: Channel, announcement: &Announcement) {
        self.writes.extend(channel.post(&self.run.id, announcement));
    }

    /// Everyone who waits for the result. Nobody can join them before this edit is committed.
    async fn reply_addresses(&mut self) -> Result<Vec<ReplyAddress>> {
        let origin = &self.run.origin;
        let first = |reply_to| ReplyAddress {
            reply_to,
            correlation_id: origin.correlation_id.clone(),
        };
        let mut addresses: Vec<ReplyAddress> =
            origin.reply_to.clone().map(first).into_iter().collect();
        if origin.idempotency_key.is_some() && self.before.is_some() {
            let log = keys::reply_addresses(&self.run.id);
            let later = self.runs.log(&log, 0, usize::MAX).await?;
            self.requires.push(Require::LogLength {
                log,
                length: later.len() as u64,
            });
            addresses.extend(later);
        }
        Ok(addresses)
    }

    async fn remember(&mut self, address: &ReplyAddress) -> Result<()> {
        match self.reply_addresses().await? {
            known if known.contains(address) => {}
            known if known.len() > MAX_REPLY_ADDRESSES => {
                let problem = format!(
                    "over {MAX_REPLY_ADDRESSES} senders wait for run {}; listen to its events",
                    self.run.id
                );
                return Err(JobError(problem).into());
            }
            _ => self.writes.push(Write::Append {
                log: keys::reply_addresses(&self.run.id),
                value: format::encode(address),
            }),
        }
        Ok(())
    }
}

/// What one edit did to a run's status, around the `others` that it noted itself.
fn in_order(before: Option<&Run>, others: Vec<Change>, after: &Run, now: Millis) -> Vec<Change> {
    let was = before.map(|before| before.status);
    let is_new = before
        .is_none_or(|before| (before.status, &before.reason) != (after.status, &after.reason));
    let never_ran = before.is_none_or(|before| before.running_time(now).is_zero());
    let opening = [
        (was.is_none(), Change::Accepted),
        (
            was == Some(Status::Paused) && after.status.is_active(),
            Change::Resumed,
        ),
        (
            is_new && never_ran && after.status == Status::Running,
            Change::Started,
        ),
    ];
    let closing = [
        (is_new && after.status == Status::Paused, Change::Paused),
        (is_new && after.status.is_final(), Change::Ended),
    ];
    let happened = |(did, change): (bool, Change)| did.then_some(change);
    opening
        .into_iter()
        .filter_map(happened)
        .chain(others)
        .chain(closing.into_iter().filter_map(happened))
        .collect()
}
