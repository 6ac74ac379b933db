//! What happens when the store is short of room: caches go first, then work waits, and then its run
//! pauses.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use triyoke_domain::{Millis, Pause, PauseKind, Release, RoomWanted, Status};
use triyoke_store::{Committed, Require, StoreError, Write};

use crate::{Lease, Result, Runs, RunsError, edit::Edit};

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// How often a paused run looks for room. Looking costs no model call.
const LOOK_EVERY: Millis = 5000;
/// How long it looks, before it leaves the matter to a person.
const LOOK_FOR: Millis = 15 * 60_000;
/// Redis frees a large value in the background, so its room shows only after a moment.
const FREEING: Duration = Duration::from_millis(100);

impl Runs {
    /// Whether `bytes` can be added before the store is nearly full. To that end it drops
    /// downloaded packages, and those of runs at work last.
    pub(crate) async fn make_room(&self, bytes: u64) -> Result<bool> {
        for status in [Status::Paused, Status::Queued, Status::Running] {
            if self.has_room(bytes).await {
                return Ok(true);
            }
            if !self.store.has_bucket() && self.drop_downloads(status).await? {
                sleep(FREEING).await;
            }
        }
        Ok(self.has_room(bytes).await)
    }

    async fn has_room(&self, bytes: u64) -> bool {
        self.store.health().await.room() > bytes
    }
}

impl Lease {
    /// Commits a step's work. On a full store it keeps trying for a lease's time, since the work is
    /// paid for and would be lost with its sandbox. Then it fails with [`RunsError::NoRoom`].
    pub(crate) async fn commit_work(
        &self,
        requires: &[Require],
        writes: Vec<Write>,
    ) -> Result<Committed> {
        let deadline = Instant::now() + self.runs.timing.ttl;
        let mut wait = FIRST_RETRY;
        loop {
            match self.runs.store.commit(requires, writes.clone()).await {
                Err(StoreError::Full) => {}
                outcome => return Ok(outcome?),
            }
            let bytes = self.runs.store.size_of(&writes);
            if Instant::now() >= deadline {
                return Err(RunsError::NoRoom { bytes });
            }
            self.runs.make_room(with_overhead(bytes)).await?;
            sleep(wait.min(deadline - Instant::now())).await;
            wait *= 2;
        }
    }

    /// Pauses the run until the store has room for the `bytes` that did not fit, and hands the step
    /// back.
    pub async fn pause_for_room(&self, bytes: u64) -> Result<()> {
        Edit::until_committed(|| async {
            let (mut edit, step) = self.edit().await?;
            let room_wanted = Some(RoomWanted {
                bytes,
                until: edit.now + LOOK_FOR,
            });
            let pause = Pause {
                kind: PauseKind::Outage,
                wake_at: Some(edit.now + LOOK_EVERY),
                room_wanted,
                cap: None,
            };
            let reason = format!(
                "{}. The run goes on once there is room",
                RunsError::NoRoom { bytes }
            );
            edit.run.pause(pause, reason, edit.now)?;
            edit.release(&self.id.name, step, Release::Handover).await?;
            Ok(edit)
        })
        .await
    }
}

impl Edit<'_> {
    /// Ends a pause whose time has come, unless it waits for room that the store still lacks.
    pub(crate) async fn wake(&mut self) -> Result<()> {
        let Some(
            pause @ Pause {
                room_wanted: Some(RoomWanted { bytes, until }),
                ..
            },
        ) = self.run.pause.clone()
        else {
            return Ok(self.run.resume(self.now)?);
        };
        if self.runs.make_room(with_overhead(bytes)).await? {
            self.run.resume(self.now)?;
        } else if self.now < until {
            self.run.pause = Some(Pause {
                wake_at: Some(self.now + LOOK_EVERY),
                ..pause
            });
        } else {
            self.pause(
                PauseKind::Blocked,
                &format!("{}. Then resume the run", RunsError::NoRoom { bytes }),
                None,
            )?;
        }
        Ok(())
    }
}

/// The room that `bytes` take. SQLite writes everything twice, and Redis rounds its allocations up.
fn with_overhead(bytes: u64) -> u64 {
    bytes * 2
}
