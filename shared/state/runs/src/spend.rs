//! Reserves money durably before each model call, and settles it afterwards.

use std::time::Duration;

use triyoke_domain::{Amount, Budget, Cap, Charge, EventKind, Release, Reservation, Usd};
use triyoke_store::{Committed, Require, Version, Write};

use crate::{Batch, Lease, Result, RunsError, edit::Edit, format, keys, now, pools, pools::Pool};

/// Names one reservation.
pub struct Ticket(String);

/// The answer to a request for a reservation.
pub enum Reserved<T> {
    Granted(Ticket, T),
    /// Other calls in flight hold what is left. Ask again shortly.
    HeldByOthers {
        reason: String,
    },
    Exhausted(CapReached),
}

/// A cap that leaves no room for a run's next model call, or no time.
#[derive(Clone, Debug, PartialEq)]
pub struct CapReached {
    pub cap: Cap,
    pub reason: String,
    /// How long it is until the cap renews, if it does.
    pub wake_after: Option<Duration>,
}

impl Lease {
    /// Sets money aside for one model call.
    ///
    /// `size` fits a call into the room that is left, or finds it too small. `batch` is stored in
    /// the same commit if the call is granted, and is left as it is if not. A commit that fails
    /// empties it, since it may be stored.
    pub async fn reserve<T>(
        &self,
        priced: bool,
        batch: &mut Batch,
        size: impl Fn(Amount) -> Option<(Amount, T)>,
    ) -> Result<Reserved<T>> {
        let pools = pools::of_run(&self.run.origin, &self.runs.policy, now());
        let mut cached = self.budget.lock().await;
        let mut fresh = false;
        loop {
            let mut budget = cached.0.clone();
            let (amount, sized) = match self.fit(&budget, priced, &pools, &size).await? {
                Ok(fitted) => fitted,
                Err(reached) if fresh => return Ok(Reserved::Exhausted(reached)),
                Err(_) => {
                    *cached = self.read_budget().await?;
                    fresh = true;
                    continue;
                }
            };
            let ticket = Version::new().to_string();
            let names = pools.iter().map(|pool| pool.name.clone()).collect();
            let reservation = Reservation {
                step: self.id.name.clone(),
                amount,
                pools: names,
            };
            let has_room = budget.reserve(&ticket, reservation, priced);
            if !has_room {
                *cached = self.read_budget().await?;
                return Ok(held_by_others("the run's cap"));
            }
            let held = amount.usd.0 as i64;
            let limited: Vec<(&Pool, Usd)> = pools
                .iter()
                .filter_map(|pool| Some((pool, pool.limit?)))
                .collect();
            let fits = limited.iter().map(|(pool, limit)| Require::AtMost {
                counter: keys::pool_held(&pool.name),
                limit: limit.0 as i64 - held,
            });
            let fits: Vec<Require> = fits.collect();
            let mut writes = batch.clone().into_writes(&self.id);
            writes.extend(pools.iter().map(|pool| Write::Add {
                counter: keys::pool_held(&pool.name),
                amount: held,
            }));
            let attempt = self
                .commit_budget(&mut cached, budget, Purpose::Reserve(fits), writes)
                .await;
            if attempt.is_err() {
                *batch = Batch::default();
            }
            match attempt? {
                Attempt::Stored => {
                    *batch = Batch::default();
                    return Ok(Reserved::Granted(Ticket(ticket), sized));
                }
                Attempt::Stale => fresh = true,
                Attempt::PoolFull { index } => {
                    let (pool, limit) = limited[index];
                    return Ok(held_by_others(&format!("{} of {limit}", pool.title)));
                }
            }
        }
    }

    /// Settles the call and stores `batch` in one commit. Actions in the batch get the run's cost
    /// so far.
    pub async fn settle(&self, ticket: Ticket, charge: Charge, mut batch: Batch) -> Result<()> {
        let mut cached = self.budget.lock().await;
        loop {
            let mut budget = cached.0.clone();
            let mut writes = pools::settle(&mut budget, &ticket.0, charge);
            for event in &mut batch.events {
                if let EventKind::Action { cost_usd, .. } = event {
                    *cost_usd = budget.spent.dollars();
                }
            }
            writes.extend(batch.clone().into_writes(&self.id));
            if let Attempt::Stored = self
                .commit_budget(&mut cached, budget, Purpose::Settle, writes)
                .await?
            {
                return Ok(());
            }
        }
    }

    /// Pauses the run, with all work kept, and hands the step back.
    pub async fn pause_at_cap(&self, reached: &CapReached) -> Result<()> {
        Edit::until_committed(|| async {
            let (mut edit, step) = self.edit().await?;
            edit.pause_at_cap(reached.cap, &reached.reason, reached.wake_after)?;
            edit.release(&self.id.name, step, Release::Handover).await?;
            Ok(edit)
        })
        .await
    }

    /// The run's budget as of this step's last call.
    pub async fn budget(&self) -> Budget {
        self.budget.lock().await.0.clone()
    }

    async fn fit<T>(
        &self,
        budget: &Budget,
        priced: bool,
        pools: &[Pool],
        size: &impl Fn(Amount) -> Option<(Amount, T)>,
    ) -> Result<Result<(Amount, T), CapReached>> {
        let mut room = budget.room(priced);
        let Some(mut fitted) = size(room) else {
            let short_of_dollars = size(Amount {
                tokens: u64::MAX,
                ..room
            })
            .is_none();
            let (cap, name, flag) = if short_of_dollars {
                (
                    Cap::Usd,
                    format!("its cap of {}", budget.caps.usd),
                    "--max-usd",
                )
            } else {
                (Cap::Tokens, "its cap on tokens".to_owned(), "--max-tokens")
            };
            let reason = format!(
                "the next model call could take the run past {name}; resume it with a higher {flag}"
            );
            return Ok(Err(CapReached {
                cap,
                reason,
                wake_after: None,
            }));
        };
        for (pool, limit) in pools.iter().filter_map(|pool| Some((pool, pool.limit?))) {
            let spent = Usd(self
                .runs
                .store
                .counter(&keys::pool_spent(&pool.name))
                .await?
                .max(0) as u64);
            room.usd = room.usd.min(limit.less(spent));
            let Some(smaller) = size(room) else {
                let reason = format!("the next model call could pass {} of {limit}", pool.title);
                return Ok(Err(CapReached {
                    cap: Cap::Shared,
                    reason,
                    wake_after: pool.renews_in,
                }));
            };
            fitted = smaller;
        }
        Ok(Ok(fitted))
    }

    async fn commit_budget(
        &self,
        cached: &mut (Budget, Version),
        budget: Budget,
        purpose: Purpose,
        mut writes: Vec<Write>,
    ) -> Result<Attempt> {
        let key = keys::budget(&self.id.run);
        let version = Version::new();
        let unchanged = Require::Version {
            key: key.clone(),
            version: cached.1,
        };
        let requires = vec![self.fence(), unchanged];
        writes.push(Write::Put {
            key,
            version,
            value: format::encode(&budget),
        });
        let committed = match purpose {
            Purpose::Reserve(pool_limits) => {
                self.commit_work(&[requires, pool_limits].concat(), writes)
                    .await?
            }
            Purpose::Settle => {
                self.runs
                    .store
                    .commit_even_if_full(&requires, writes)
                    .await?
            }
        };
        match committed {
            Committed::Yes => *cached = (budget, version),
            Committed::Refused { index: 0 } => return Err(RunsError::Fenced),
            Committed::Refused { index: 1 } => {
                *cached = self.read_budget().await?;
                return Ok(Attempt::Stale);
            }
            Committed::Refused { index } => return Ok(Attempt::PoolFull { index: index - 2 }),
        }
        Ok(Attempt::Stored)
    }

    async fn read_budget(&self) -> Result<(Budget, Version)> {
        self.runs
            .of_run(&self.id.run, &keys::budget(&self.id.run))
            .await
    }
}

/// Why a budget is written.
enum Purpose {
    /// For a call that must fit under these limits of its pools, and in the store.
    Reserve(Vec<Require>),
    /// For a call that is paid for, so that even a full store keeps its reply.
    Settle,
}

enum Attempt {
    Stored,
    Stale,
    /// With the position of the limit that it would pass.
    PoolFull {
        index: usize,
    },
}

fn held_by_others<T>(cap: &str) -> Reserved<T> {
    Reserved::HeldByOthers {
        reason: format!("waiting for other model calls, which have reserved what is left of {cap}"),
    }
}
