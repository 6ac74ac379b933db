//! What a model call may cost, and what it did cost.

use std::time::Duration;

use triyoke_domain::{Amount, Charge, PauseKind, Spend, Usd};
use triyoke_model::{Billing, ModelInfo};
use triyoke_runs::{Batch, Reserved, Ticket};

use crate::{Interrupt, Result, StepContext};

/// A reply with less room than this would only be cut off.
pub(crate) const SHORTEST_REPLY: u64 = 1024;
const CROWDED_WAIT: Duration = Duration::from_millis(100);

impl StepContext {
    /// Sets aside the worst case of a call, and returns the longest reply that the caps allow, up to `wanted`.
    pub(crate) async fn reserve_call(
        &self,
        info: &ModelInfo,
        prompt: u64,
        wanted: u64,
        pending: &mut Batch,
    ) -> Result<(Ticket, u64)> {
        loop {
            let reserved =
                self.lease.reserve(info.price.is_some(), pending, |room| fit(info, prompt, wanted, room)).await?;
            self.flush(pending).await?;
            match reserved {
                Reserved::Granted(ticket, max_tokens) => return Ok((ticket, max_tokens)),
                Reserved::Crowded => self.wait(CROWDED_WAIT).await?,
                Reserved::Exhausted { reason, wake_after } => {
                    return Err(Interrupt::Pause { kind: PauseKind::Cap, reason, wake_after });
                }
            }
        }
    }
}

pub(crate) fn charge(info: &ModelInfo, billing: Billing) -> Charge {
    match billing {
        Billing::None => Charge::Nothing,
        Billing::Unknown => Charge::Unknown,
        Billing::Reported(usage) => Charge::Reported(Spend {
            usd: Usd(info.price.as_ref().map_or(0, |price| price.cost(&usage))),
            unpriced: info.price.is_none(),
            calls: 1,
            input: usage.input,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
            output: usage.output,
        }),
    }
}

fn fit(info: &ModelInfo, prompt: u64, wanted: u64, room: Amount) -> Option<(Amount, u64)> {
    let by_tokens = wanted.min(room.tokens.checked_sub(prompt)?);
    let (max_tokens, usd) = match &info.price {
        Some(price) => price.afford(prompt, by_tokens, room.usd.0).map(|it| (it.max_tokens, it.worst_case))?,
        None => (by_tokens, 0),
    };
    (max_tokens >= SHORTEST_REPLY.min(wanted))
        .then_some((Amount { usd: Usd(usd), tokens: prompt + max_tokens }, max_tokens))
}
