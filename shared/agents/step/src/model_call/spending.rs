//! What a model call may cost, and what it did cost.

use std::time::Duration;

use tokio::time::Instant;
use triyoke_domain::{Amount, Charge, Spend, Usd};
use triyoke_model::{Billing, ModelInfo};
use triyoke_runs::{Batch, Reserved, Ticket};
use triyoke_transcript::Usage;

use crate::{
    context::StepContext,
    interrupt::{Interrupt, Result},
    model_check::check_price,
};

/// The fewest tokens that a reply is given, since with fewer it would only be cut off.
pub const SHORTEST_REPLY: u64 = 1024;
/// How often a call looks again while other calls have reserved what is left.
const RESERVE_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// The shortest wait that is worth a notice.
pub(crate) const QUIET_WAIT: Duration = Duration::from_secs(1);

impl StepContext {
    /// Replaces a call's reservation with its charge, and stores `batch` in the same commit.
    pub async fn settle_call(&self, ticket: Ticket, charge: Charge, batch: Batch) -> Result<()> {
        Ok(self.lease.settle(ticket, charge, batch).await?)
    }

    /// Sets aside the worst case of a call that asks for no reply, if there is room now and the
    /// provider is not resting.
    pub async fn try_reserve_prompt(
        &self,
        info: &ModelInfo,
        prompt: u64,
    ) -> Result<Option<Ticket>> {
        let is_resting = !self.services.rest_left(&info.provider).is_zero();
        let Some(price) = info.dearest_price().filter(|_| !is_resting) else {
            return Ok(None);
        };
        let worst = Amount {
            usd: Usd(price.worst_case(prompt, 0)),
            tokens: prompt,
        };
        let size = |room: Amount| {
            (worst.usd <= room.usd && worst.tokens <= room.tokens).then_some((worst, ()))
        };
        Ok(
            match self
                .lease
                .reserve(true, &mut Batch::default(), size)
                .await?
            {
                Reserved::Granted(ticket, ()) => Some(ticket),
                Reserved::HeldByOthers { .. } | Reserved::Exhausted(_) => None,
            },
        )
    }

    /// Sets aside the worst case of a call, and returns the longest reply that the caps allow, up
    /// to `wanted`.
    pub async fn reserve_call(
        &self,
        info: &ModelInfo,
        prompt: u64,
        wanted: u64,
        pending: &mut Batch,
    ) -> Result<(Ticket, u64)> {
        let runs = self.lease.runs();
        let tokens_cap = self.lease.budget().await.caps.tokens;
        check_price(info, runs.policy(), tokens_cap, self.tenant()).map_err(Interrupt::blocked)?;

        // Holders that have only just got the store back need time for two renewals before they
        // count as dead.
        let settle_every = runs.timing().renew_every * 2;
        let began = Instant::now();
        let mut settled_at = began;
        let mut announced = false;
        loop {
            let reserved = self
                .lease
                .reserve(info.price.is_some(), pending, |room| {
                    fit(info, prompt, wanted, room)
                })
                .await?;
            self.flush(pending).await?;
            match reserved {
                Reserved::Granted(ticket, max_tokens) => return Ok((ticket, max_tokens)),
                Reserved::HeldByOthers { reason } => {
                    if !announced && began.elapsed() >= QUIET_WAIT {
                        self.notify(&reason).await?;
                        announced = true;
                    }
                    if settled_at.elapsed() >= settle_every {
                        runs.settle_lapsed_calls().await?;
                        settled_at = Instant::now();
                    }
                    self.wait(RESERVE_AGAIN_AFTER).await?;
                }
                Reserved::Exhausted(reached) => return Err(Interrupt::Capped(reached)),
            }
        }
    }
}

/// What a call is charged. `max_tokens` is the longest reply that it allowed.
pub fn charge(info: &ModelInfo, billing: Billing, max_tokens: u64) -> Charge {
    match billing {
        Billing::None => Charge::Nothing,
        Billing::Unknown => Charge::Unknown,
        Billing::PromptOnly(prompt) => {
            let most = Usage {
                output: max_tokens,
                ..prompt
            };
            Charge::AtMost(Amount {
                usd: Usd(info.cost(&most).unwrap_or(0)),
                tokens: most.total(),
            })
        }
        Billing::Reported(usage) => Charge::Reported(Spend {
            usd: Usd(info.cost(&usage).unwrap_or(0)),
            unpriced: info.price.is_none(),
            calls: 1,
            input: usage.input,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
            output: usage.output,
        }),
    }
}

/// The worst case and the length of the longest reply that fits in `room`, up to `wanted`.
fn fit(info: &ModelInfo, prompt: u64, wanted: u64, room: Amount) -> Option<(Amount, u64)> {
    let by_tokens = wanted.min(room.tokens.checked_sub(prompt)?);
    let (max_tokens, usd) = match info.dearest_price() {
        Some(price) => price
            .afford(prompt, by_tokens, room.usd.0)
            .map(|it| (it.max_tokens, it.worst_case))?,
        None => (by_tokens, 0),
    };
    (max_tokens >= SHORTEST_REPLY.min(wanted)).then_some((
        Amount {
            usd: Usd(usd),
            tokens: prompt + max_tokens,
        },
        max_tokens,
    ))
}
