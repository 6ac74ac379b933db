//! Decides whether a run counts toward its tenant's limit of running runs, and when its queued
//! steps are published.

use std::time::Duration;

use triyoke_broker::{Message, Queue};
use triyoke_domain::{Role, StepId};
use triyoke_store::{Require, Score, Write};

use crate::{Result, Runs, StepMessage, edit::Edit, format, keys, turns};

impl Edit<'_> {
    /// Counts an active run toward its tenant's limit, or has it wait. A run that is not active
    /// does neither.
    pub async fn update_running_count(&mut self) -> Result<()> {
        let mut is_active = self.run.status.is_active();
        if let Some(app) = self.run.app.as_ref().filter(|app| is_active && app.waits) {
            self.run.reason = Some(format!(
                "it waits for the earlier jobs of app {0}, which `triyoke apps {0}` shows",
                app.name
            ));
            is_active = false;
        }
        match (is_active, self.run.counts_as_running) {
            (true, true) => {}
            (true, false) => self.count_or_wait().await?,
            (false, true) => self.count_as_running(false),
            (false, false) => self.stop_waiting(),
        }
        Ok(())
    }

    async fn count_or_wait(&mut self) -> Result<()> {
        if let Some(max_running) = self.run.max_running {
            let counter = keys::running_count(&self.run.origin.tenant);
            let most_others = i64::from(max_running) - 1;
            if self.runs.store.counter(&counter).await? > most_others {
                self.wait_for_tenant();
                return Ok(());
            }
            self.requires.push(Require::AtMost {
                counter,
                limit: most_others,
            });
        }
        self.count_as_running(true);
        self.stop_waiting();
        Ok(())
    }

    fn count_as_running(&mut self, counts: bool) {
        self.run.counts_as_running = counts;
        self.writes.push(Write::Add {
            counter: keys::running_count(&self.run.origin.tenant),
            amount: if counts { 1 } else { -1 },
        });
    }

    fn wait_for_tenant(&mut self) {
        let tenant = &self.run.origin.tenant;
        self.writes.push(Write::Index {
            index: keys::waiting_runs(tenant),
            member: self.run.id.to_string(),
            score: Score::At(self.run.created_at),
        });
        self.writes.push(Write::Index {
            index: keys::TENANTS_WITH_WAITING_RUNS.to_owned(),
            member: tenant.clone(),
            score: Score::At(0),
        });
    }

    fn stop_waiting(&mut self) {
        self.writes.push(Write::Unindex {
            index: keys::waiting_runs(&self.run.origin.tenant),
            member: self.run.id.to_string(),
        });
    }

    /// Gives each queued step its due time, and returns those to publish.
    /// A run that does not count as running has none.
    pub async fn schedule(&mut self) -> Result<Vec<(Role, StepId)>> {
        let counted_before = self
            .before
            .as_ref()
            .is_some_and(|before| before.counts_as_running);
        if self.run.counts_as_running != counted_before {
            let mut held = false;
            for name in self.run.live_steps.clone() {
                if self.queued.contains_key(&name) {
                    continue;
                }
                match self.step(&name).await? {
                    Some((step, _)) if step.is_queued() => {
                        self.queued.insert(name, (step.task.role(), Duration::ZERO));
                    }
                    _ => held = true,
                }
            }
            if held {
                self.run.start(self.now);
            }
        }
        let mut ready = Vec::new();
        for (name, (role, delay)) in std::mem::take(&mut self.queued) {
            let id = self.run.id.step(&name);
            let index = keys::due(role);
            let member = id.to_string();
            let tenant = &self.run.origin.tenant;
            if !self.run.counts_as_running {
                self.writes.extend([
                    Write::Unindex { index, member },
                    turns::leave(role, tenant, &id),
                ]);
            } else if delay.is_zero() {
                self.writes.push(Write::Index {
                    index,
                    member,
                    score: Score::After(self.runs.timing.republish_after),
                });
                self.writes.extend(turns::join(role, tenant, &id));
                ready.push((role, id));
            } else {
                self.writes.push(Write::Index {
                    index,
                    member,
                    score: Score::After(delay),
                });
            }
        }
        Ok(ready)
    }
}

impl Runs {
    /// Publishes a step. A message that does not get through is only late, because the sweep sends
    /// it again.
    pub(crate) async fn publish(&self, role: Role, step: StepId, traceparent: Option<&str>) {
        let mut message = Message::json(format::encode(&StepMessage { step: step.clone() }));
        message
            .headers
            .extend(traceparent.map(|value| ("traceparent".to_owned(), value.to_owned())));
        if let Err(error) = self.broker.publish(&Queue::steps(role), message).await {
            tracing::warn!(
                run = %step.run, step = step.name, %error,
                "cannot publish a step; the sweep will try again"
            );
        }
    }
}
