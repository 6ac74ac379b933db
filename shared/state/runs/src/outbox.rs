//! Announcements that wait to leave. A run has one outbox for each channel, which one courier at a
//! time sends in order.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use triyoke_domain::{Delivery, Millis, RunId};
use triyoke_store::{Committed, Require, Score, Version, Write};

use crate::{
    Announcement, Change, Channel, Result, Runs, RunsError, edit::Edit, format, keys,
    read::or_default,
};

const ANNOUNCEMENTS_AT_ONCE: usize = 100;

/// A claim on one outbox. It lapses unless it is saved within a lease's time, and then every write
/// is fenced.
pub struct Outbox {
    pub run: RunId,
    pub channel: Channel,
    runs: Runs,
    cursor: Cursor,
    token: Version,
    /// The store's time at a moment of this machine's.
    clock: (Millis, Instant),
}

/// What a courier has to say in a run's events.
#[derive(Clone, Debug, PartialEq)]
pub struct SendOutcome {
    pub notice: String,
    /// News that is announced in its turn.
    pub change: Option<Change>,
    /// How the run's delivery stands now. An outcome that repeats what the run shows adds no
    /// notice.
    pub delivery: Option<Delivery>,
}

/// How far an outbox is sent, and who may go on with it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Cursor {
    sent: u64,
    /// How often the first unsent announcement has failed.
    failures: u32,
    /// The end of the claim if `held`, and otherwise of the wait after a failure. The index cannot
    /// say this, because each new announcement makes the outbox due.
    until: Millis,
    held: bool,
}

impl Runs {
    /// Changes whenever this process has written an announcement.
    pub fn watch_outboxes(&self) -> watch::Receiver<()> {
        self.posted.subscribe()
    }

    pub async fn due_outboxes(&self, channel: Channel, limit: usize) -> Result<Vec<RunId>> {
        let due = self.store.due(&keys::due_outboxes(channel), limit).await?;
        Ok(due
            .into_iter()
            .filter_map(|(member, _)| member.parse().ok())
            .collect())
    }

    /// The channels on which the run has announcements waiting.
    pub async fn unsent_channels(&self, id: &RunId) -> Result<Vec<Channel>> {
        let mut unsent = Vec::new();
        for channel in Channel::ALL {
            if self.store.log_length(&keys::outbox(channel, id)).await? > 0 {
                unsent.push(channel);
            }
        }
        Ok(unsent)
    }

    /// Claims an outbox. None if another courier holds the outbox or, unless in a `hurry`, if it is
    /// not due.
    pub async fn claim_outbox(
        &self,
        channel: Channel,
        id: &RunId,
        hurry: bool,
    ) -> Result<Option<Outbox>> {
        let key = keys::outbox_cursor(channel, id);
        let index = keys::due_outboxes(channel);
        let (found, now) = tokio::try_join!(self.record::<Cursor>(&key), async {
            Ok(self.store.now().await?)
        })?;
        let (cursor, unchanged) = or_default(found, key);
        if cursor.until > now && (cursor.held || !hurry) {
            self.store
                .commit_even_if_full(&[unchanged], vec![channel.due(id, Score::At(cursor.until))])
                .await?;
            return Ok(None);
        }
        let due = (!hurry).then(|| Require::Due {
            index,
            member: id.to_string(),
        });
        let run = id.clone();
        let runs = self.clone();
        let token = Version::new();
        let clock = (now, Instant::now());
        let outbox = Outbox {
            run,
            channel,
            runs,
            cursor,
            token,
            clock,
        };
        let requires: Vec<Require> = [unchanged].into_iter().chain(due).collect();
        let claimed = self
            .store
            .commit_even_if_full(&requires, outbox.writes(token, None))
            .await?;
        Ok((claimed == Committed::Yes).then_some(outbox))
    }
}

impl Outbox {
    /// The next announcements to send, oldest first.
    pub async fn unsent(&self) -> Result<Vec<Announcement>> {
        self.runs
            .log(
                &keys::outbox(self.channel, &self.run),
                self.cursor.sent,
                ANNOUNCEMENTS_AT_ONCE,
            )
            .await
    }

    /// How often the first unsent announcement has failed.
    pub fn failures(&self) -> u32 {
        self.cursor.failures
    }

    pub fn count_failure(&mut self) {
        self.cursor.failures += 1;
    }

    /// Moves on to the next announcement. That is durable with the next write.
    pub fn pass(&mut self) {
        self.cursor.sent += 1;
        self.cursor.failures = 0;
    }

    /// Stores how far the outbox is sent, together with `outcome`, and renews the claim.
    pub async fn save(&mut self, outcome: Option<SendOutcome>) -> Result<()> {
        self.write(None, outcome).await
    }

    /// Gives the outbox back, to be tried after `wait`.
    pub async fn postpone(mut self, wait: Duration, outcome: Option<SendOutcome>) -> Result<()> {
        self.write(Some(wait), outcome).await
    }

    /// Frees the outbox and ends the claim. Returns false, and does neither, while an announcement
    /// is unsent.
    pub async fn close(&self) -> Result<bool> {
        let all_sent = Require::LogLength {
            log: keys::outbox(self.channel, &self.run),
            length: self.cursor.sent,
        };
        match self
            .runs
            .store
            .commit(
                &[self.held(), all_sent],
                self.channel.clear(&self.run).into(),
            )
            .await?
        {
            Committed::Refused { index: 0 } => Err(RunsError::Fenced),
            outcome => Ok(outcome == Committed::Yes),
        }
    }

    async fn write(
        &mut self,
        release_for: Option<Duration>,
        outcome: Option<SendOutcome>,
    ) -> Result<()> {
        let next = Version::new();
        let writes = self.writes(next, release_for);
        let written = match outcome {
            Some(outcome) => self.write_with(writes, outcome).await?,
            None => {
                self.runs
                    .store
                    .commit_even_if_full(&[self.held()], writes)
                    .await?
                    == Committed::Yes
            }
        };
        self.token = next;
        if written {
            Ok(())
        } else {
            Err(RunsError::Fenced)
        }
    }

    async fn write_with(
        &self,
        writes: Vec<Write>,
        SendOutcome {
            notice,
            change,
            delivery,
        }: SendOutcome,
    ) -> Result<bool> {
        let key = keys::outbox_cursor(self.channel, &self.run);
        while self
            .runs
            .store
            .get(&key)
            .await?
            .is_some_and(|record| record.version == self.token)
        {
            let mut edit = Edit::open(&self.runs, &self.run).await?;
            edit.requires.push(self.held());
            edit.writes.extend(writes.clone());
            if delivery.is_none() || delivery != edit.run.delivery {
                edit.notice(&self.channel.to_string(), &notice);
            }
            edit.run.delivery = delivery.clone().or(edit.run.delivery);
            edit.changes.extend(change.clone());
            if edit.commit().await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn writes(&self, version: Version, release_for: Option<Duration>) -> Vec<Write> {
        let wait = self.clock.1.elapsed() + release_for.unwrap_or(self.runs.timing.ttl);
        let until = self.clock.0 + wait.as_millis() as Millis;
        let value = format::encode(&Cursor {
            until,
            held: release_for.is_none(),
            ..self.cursor
        });
        let key = keys::outbox_cursor(self.channel, &self.run);
        vec![
            Write::Put {
                key,
                version,
                value,
            },
            self.channel.due(&self.run, Score::At(until)),
        ]
    }

    fn held(&self) -> Require {
        Require::Version {
            key: keys::outbox_cursor(self.channel, &self.run),
            version: self.token,
        }
    }
}

impl Channel {
    pub(crate) fn post(self, id: &RunId, announcement: &Announcement) -> [Write; 2] {
        let append = Write::Append {
            log: keys::outbox(self, id),
            value: format::encode(announcement),
        };
        [append, self.due(id, Score::After(Duration::ZERO))]
    }

    pub(crate) fn clear(self, id: &RunId) -> [Write; 3] {
        [
            Write::DeleteLog {
                log: keys::outbox(self, id),
            },
            Write::Delete {
                key: keys::outbox_cursor(self, id),
            },
            Write::Unindex {
                index: keys::due_outboxes(self),
                member: id.to_string(),
            },
        ]
    }

    fn due(self, id: &RunId, score: Score) -> Write {
        Write::Index {
            index: keys::due_outboxes(self),
            member: id.to_string(),
            score,
        }
    }
}
