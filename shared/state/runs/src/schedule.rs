//! Decides whether a run has one of its tenant's seats, and when its queued steps are published.

use std::time::Duration;

use triyoke_broker::{Message, Queue};
use triyoke_domain::{Role, StepId};
use triyoke_store::{Require, Score, Write};

use crate::{Result, Runs, StepMessage, edit::Edit, format, keys, turns};

impl Edit<'_> {
    pub async fn take_or_leave_seat(&mut self) -> Result<()> {
        let tenant = &self.run.origin.tenant;
        let counter = keys::seats(tenant);
        let index = keys::standing(tenant);
        let member = self.run.id.to_string();
        let active = self.run.status.is_active();
        if active && !self.run.seated {
            if let Some(limit) = self.run.tenant_seats.map(|seats| i64::from(seats) - 1) {
                if self.runs.store.counter(&counter).await? > limit {
                    let crowded = keys::CROWDED_TENANTS.to_owned();
                    self.writes.push(Write::Index {
                        index,
                        member,
                        score: Score::At(self.run.created_at),
                    });
                    self.writes.push(Write::Index {
                        index: crowded,
                        member: tenant.clone(),
                        score: Score::At(0),
                    });
                    return Ok(());
                }
                self.requires.push(Require::AtMost {
                    counter: counter.clone(),
                    limit,
                });
            }
            self.writes.extend([
                Write::Add { counter, amount: 1 },
                Write::Unindex { index, member },
            ]);
        } else if !active && self.run.seated {
            self.writes.push(Write::Add {
                counter,
                amount: -1,
            });
        } else if !active {
            self.writes.push(Write::Unindex { index, member });
        }
        self.run.seated = active;
        Ok(())
    }

    /// Gives each queued step its due time, and returns those to publish. A run with no seat has none.
    pub async fn schedule(&mut self) -> Result<Vec<(Role, StepId)>> {
        if self.run.seated != self.before.as_ref().is_some_and(|before| before.seated) {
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
            if !self.run.seated {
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
    /// A message that does not get through is only late, because the sweep sends it again.
    pub(crate) async fn publish(&self, role: Role, step: StepId, traceparent: Option<&str>) {
        let mut message = Message::json(format::encode(&StepMessage { step: step.clone() }));
        message
            .headers
            .extend(traceparent.map(|value| ("traceparent".to_owned(), value.to_owned())));
        if let Err(error) = self.broker.publish(&Queue::steps(role), message).await {
            tracing::warn!(run = %step.run, step = step.name, %error, "cannot publish a step; the sweep will try again");
        }
    }
}
