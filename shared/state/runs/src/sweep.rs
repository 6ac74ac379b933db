//! Acts on whatever is overdue. Any number of processes may sweep at once.

use std::time::Duration;

use futures::future::join_all;
use triyoke_domain::{Release, Role, RunId, StepId, StepState};
use triyoke_store::{Committed, Range, Require, Score, Write};

use crate::{Result, Runs, RunsError, edit::Edit, format, keys, lease::due_after, turns};

const AT_ONCE: usize = 500;

impl Runs {
    /// Takes back lapsed leases, sends lost messages again, wakes and starts runs, and applies the
    /// retention time.
    pub async fn sweep(&self) -> Result<()> {
        self.sweep_only(|_| true).await
    }

    /// The sweep of a process that shares its store with others, but must not start work on their
    /// runs.
    pub async fn sweep_only(&self, mine: impl Fn(&RunId) -> bool) -> Result<()> {
        // First, because it may make the room that paused runs wait for.
        self.apply_retention().await?;
        for role in Role::ALL {
            let overdue = self.store.due(&keys::due(role), AT_ONCE).await?;
            let steps = overdue
                .iter()
                .filter_map(|(member, _)| member.parse::<StepId>().ok());
            let requeued: Vec<_> = steps
                .filter(|id| mine(&id.run))
                .map(|id| self.requeue(role, id))
                .collect();
            join_all(requeued)
                .await
                .into_iter()
                .try_for_each(skip_unless_transient)?;
        }
        for id in run_ids(self.store.due(keys::SLEEPING, AT_ONCE).await?) {
            if mine(&id) {
                skip_unless_transient(self.wake(&id).await)?;
            }
        }
        for (tenant, name) in self.awaited_apps().await? {
            skip_unless_transient(self.move_line(&tenant, &name, &mine).await)?;
        }
        for (tenant, _) in self
            .store
            .range(keys::TENANTS_WITH_WAITING_RUNS, Range::default())
            .await?
        {
            skip_unless_transient(self.start_waiting_runs(&tenant).await)?;
        }
        Ok(())
    }

    /// Publishes a run's queued steps now, for a process whose own queues have just been made.
    pub async fn republish(&self, id: &RunId) -> Result<()> {
        let run = self.run(id).await?;
        for step_id in run.live_steps.iter().map(|name| id.step(name)) {
            if let Some((step, _)) = self
                .step(&step_id)
                .await?
                .filter(|(step, _)| step.is_queued())
            {
                self.publish(step.task.role(), step_id, run.origin.traceparent.as_deref())
                    .await;
            }
        }
        Ok(())
    }

    /// Asks every worker to leave a provider alone for a while.
    pub async fn rest_provider(&self, provider: &str, rest: Duration) -> Result<()> {
        let index = keys::RESTING_PROVIDERS.to_owned();
        let member = provider.to_owned();
        self.store
            .commit_even_if_full(
                &[],
                vec![Write::Index {
                    index,
                    member,
                    score: Score::After(rest),
                }],
            )
            .await?;
        Ok(())
    }

    /// The providers that are resting, and for how much longer.
    pub async fn resting_providers(&self) -> Result<Vec<(String, Duration)>> {
        let now = self.store.now().await?;
        let resting = self
            .store
            .range(
                keys::RESTING_PROVIDERS,
                Range {
                    min: now,
                    ..Range::default()
                },
            )
            .await?;
        Ok(resting
            .into_iter()
            .map(|(name, until)| (name, Duration::from_millis((until - now) as u64)))
            .collect())
    }

    async fn apply_retention(&self) -> Result<()> {
        let Some(retention) = self.policy.retention else {
            return Ok(());
        };
        let kept_for = retention.as_millis().try_into().unwrap_or(i64::MAX);
        let expired = Range {
            max: self.store.now().await?.saturating_sub(kept_for),
            limit: AT_ONCE,
            ..Range::default()
        };
        for id in run_ids(self.store.range(keys::ENDED, expired).await?) {
            if self.unsent_channels(&id).await?.is_empty() {
                skip_unless_transient(self.expire(&id).await)?;
            }
        }
        Ok(())
    }

    /// Deletes a run, or for an app's last version starts the retention time anew.
    async fn expire(&self, id: &RunId) -> Result<()> {
        if !self.is_last_version(&self.run(id).await?).await? {
            return self.delete(id).await;
        }
        let anew = Write::Index {
            index: keys::ENDED.to_owned(),
            member: id.to_string(),
            score: Score::After(Duration::ZERO),
        };
        self.store.commit_even_if_full(&[], vec![anew]).await?;
        Ok(())
    }

    /// Takes back an overdue step that is held, or publishes again one that waits.
    ///
    /// Whoever loses the race for it finds it no longer due, and does nothing.
    async fn requeue(&self, role: Role, id: StepId) -> Result<()> {
        let mut edit = Edit::open(self, &id.run).await?;
        let Some((mut step, version)) = edit.step(&id.name).await? else {
            return Ok(());
        };
        edit.requires.push(Require::Due {
            index: keys::due(role),
            member: id.to_string(),
        });
        if let StepState::Leased { worker } = &step.state {
            let cause = format!("worker {worker} stopped answering while it held the step");
            edit.release(&id.name, step, Release::Failure(cause))
                .await?;
            if edit.commit().await? {
                triyoke_telemetry::metrics::takeover(role);
                tracing::info!(run = %id.run, step = id.name, "took back a lapsed lease");
            }
            return Ok(());
        }
        let next = due_after(role, &id, step.remind(self.timing.republish_after));
        let counted = Write::Put {
            key: keys::step(&id),
            version,
            value: format::encode(&step),
        };
        let writes = [
            [counted, next],
            turns::join(role, &edit.run.origin.tenant, &id),
        ]
        .concat();
        if self
            .store
            .commit_even_if_full(&edit.requires, writes)
            .await?
            == Committed::Yes
        {
            self.publish(role, id, edit.run.origin.traceparent.as_deref())
                .await;
        }
        Ok(())
    }

    async fn wake(&self, id: &RunId) -> Result<()> {
        let mut edit = Edit::open(self, id).await?;
        edit.requires.push(Require::Due {
            index: keys::SLEEPING.to_owned(),
            member: id.to_string(),
        });
        edit.wake().await?;
        edit.commit().await.map(drop)
    }

    /// Starts the tenant's waiting runs, oldest first, as far as its limit allows.
    async fn start_waiting_runs(&self, tenant: &str) -> Result<()> {
        let oldest = Range {
            limit: AT_ONCE,
            ..Range::default()
        };
        let waiting = self
            .store
            .range(&keys::waiting_runs(tenant), oldest)
            .await?;
        for id in run_ids(waiting) {
            let edit = Edit::open(self, &id).await?;
            let running = self.store.counter(&keys::running_count(tenant)).await?;
            let max_running = edit.run.max_running;
            if max_running.is_some_and(|limit| running >= limit.into()) {
                break;
            }
            // Any commit counts an active run as running, if there is room.
            let is_stored = edit.commit().await?;
            if !is_stored {
                break;
            }
        }
        Ok(())
    }
}

fn run_ids(members: Vec<(String, i64)>) -> impl Iterator<Item = RunId> {
    members
        .into_iter()
        .filter_map(|(member, _)| member.parse().ok())
}

/// Passes on only transient errors. One run that cannot be read, or that changed meanwhile, must
/// not hold up others.
fn skip_unless_transient(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.is_transient() => return Err(error),
        Ok(()) | Err(RunsError::NotFound(_) | RunsError::Illegal(_)) => {}
        Err(error) => tracing::warn!(%error, "the sweep leaves a run alone"),
    }
    Ok(())
}
