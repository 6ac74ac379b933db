//! What tokens cost. Amounts are whole micro-dollars, rounded up.

use serde::{Deserialize, Serialize};

use triyoke_transcript::Usage;

const MILLION: u128 = 1_000_000;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input rate unless given.
    pub cache_read: Option<f64>,
    /// 1.25 times the input rate unless given.
    pub cache_write: Option<f64>,
    pub long_context: Option<LongContext>,
}

/// Above this many prompt tokens, the whole call costs more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    pub above: u64,
    pub input_factor: f64,
    pub output_factor: f64,
}

/// What one call may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub max_tokens: u64,
    /// In micro-dollars.
    pub worst_case: u64,
}

/// Micro-dollars for a million tokens.
struct Rates {
    input: u128,
    cache_read: u128,
    cache_write: u128,
    output: u128,
}

impl Price {
    pub fn cost(&self, usage: &Usage) -> u64 {
        let rates = self.rates(usage.prompt());
        micro_dollars(&[
            (usage.input, rates.input),
            (usage.cache_read, rates.cache_read),
            (usage.cache_write, rates.cache_write),
            (usage.output, rates.output),
        ])
    }

    /// The most that a call can cost: every prompt token at the dearest rate, and all of
    /// `max_tokens` used.
    pub fn worst_case(&self, prompt: u64, max_tokens: u64) -> u64 {
        let rates = self.rates(prompt);
        micro_dollars(&[(prompt, rates.dearest_input()), (max_tokens, rates.output)])
    }

    /// The longest reply, up to `wanted` tokens, whose worst case fits in `left`; `None` if not one
    /// token does.
    pub fn afford(&self, prompt: u64, wanted: u64, left: u64) -> Option<Allowance> {
        let rates = self.rates(prompt);
        let for_output =
            (u128::from(left) * MILLION).checked_sub(u128::from(prompt) * rates.dearest_input())?;
        let affordable = for_output.checked_div(rates.output).unwrap_or(u128::MAX);
        let max_tokens = wanted.min(affordable.try_into().unwrap_or(u64::MAX));
        (max_tokens > 0).then(|| Allowance {
            max_tokens,
            worst_case: self.worst_case(prompt, max_tokens),
        })
    }

    /// How many reads of a cached prompt cost as much as a miss adds.
    pub(crate) fn reads_in_a_miss(&self) -> u32 {
        let rates = self.rates(0);
        let added = rates.cache_write.saturating_sub(rates.cache_read);
        let reads = added / rates.cache_read.max(1);
        reads.try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_read: self.cache_read.map(|rate| rate * factor),
            cache_write: self.cache_write.map(|rate| rate * factor),
            long_context: self.long_context,
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        let rates = [
            Some(self.input),
            Some(self.output),
            self.cache_read,
            self.cache_write,
        ];
        let factors = self
            .long_context
            .iter()
            .flat_map(|long| [long.input_factor, long.output_factor]);
        rates
            .into_iter()
            .flatten()
            .all(|rate| (0.0..=1e6).contains(&rate))
            && factors
                .into_iter()
                .all(|factor| (1.0..=1e3).contains(&factor))
    }

    fn rates(&self, prompt: u64) -> Rates {
        let long = self.long_context.filter(|long| prompt > long.above);
        let (input, output) =
            long.map_or((1.0, 1.0), |long| (long.input_factor, long.output_factor));
        let rate = |dollars: f64| u128::from((dollars * 1e6).round() as u64);
        Rates {
            input: rate(self.input * input),
            cache_read: rate(self.cache_read.unwrap_or(self.input) * input),
            cache_write: rate(self.cache_write.unwrap_or(self.input * 1.25) * input),
            output: rate(self.output * output),
        }
    }
}

impl Rates {
    fn dearest_input(&self) -> u128 {
        self.input.max(self.cache_write).max(self.cache_read)
    }
}

fn micro_dollars(lines: &[(u64, u128)]) -> u64 {
    let sum = lines.iter().fold(0, |sum: u128, &(tokens, rate)| {
        sum.saturating_add(u128::from(tokens) * rate)
    });
    sum.div_ceil(MILLION).try_into().unwrap_or(u64::MAX)
}
