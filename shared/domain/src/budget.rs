//! What a run may spend, has spent, and has set aside for calls in flight.

use std::{collections::BTreeMap, fmt, ops::Add, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The cap on tokens for a self-hosted model with no price, which dollars cannot bound, unless the
/// job sets its own.
pub const UNPRICED_TOKEN_CAP: u64 = 50_000_000;

/// Millionths of a dollar.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Usd(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub usd: Usd,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    pub usd: Usd,
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
}

/// What providers have reported. The token counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub usd: Usd,
    /// Some calls went to a model with no known price, so `usd` is not the whole cost.
    pub unpriced: bool,
    pub calls: u64,
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub step: String,
    pub amount: Amount,
    /// The caps shared with other runs that it also counts against.
    pub pools: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Charge {
    /// The provider turned the call away.
    Nothing,
    Reported(Spend),
    /// The call's usage is only partly known, and is at most this.
    AtMost(Amount),
    /// The call may have been billed, so all of its reservation counts.
    Unknown,
}

/// A run's caps, and what it has used of them.
///
/// Guarantee: spent, unconfirmed and reserved amounts together stay within the caps, as long as no call uses
/// more than it reserved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub caps: Caps,
    pub spent: Spend,
    /// The worst case of calls that ended with no usage reported.
    pub unconfirmed: Amount,
    /// The share of `spent` of each step that is still live.
    pub by_step: BTreeMap<String, Spend>,
    reservations: BTreeMap<String, Reservation>,
}

impl Budget {
    pub fn new(caps: Caps) -> Self {
        Self {
            caps,
            spent: Spend::default(),
            unconfirmed: Amount::default(),
            by_step: BTreeMap::new(),
            reservations: BTreeMap::new(),
        }
    }

    /// What would remain if every call in flight turned out to be free.
    pub fn room(&self, priced: bool) -> Amount {
        let usual_cap = if priced { u64::MAX } else { UNPRICED_TOKEN_CAP };
        Amount {
            usd: self.caps.usd.less(self.spent.usd + self.unconfirmed.usd),
            tokens: self
                .caps
                .tokens
                .unwrap_or(usual_cap)
                .saturating_sub(self.spent.tokens() + self.unconfirmed.tokens),
        }
    }

    /// Sets an amount aside. Returns false, and changes nothing, if it does not fit beside the
    /// other reservations.
    pub fn reserve(&mut self, id: &str, reservation: Reservation, priced: bool) -> bool {
        let held = self
            .reservations
            .values()
            .fold(reservation.amount, |sum, other| sum + other.amount);
        let room = self.room(priced);
        let fits = held.usd <= room.usd && held.tokens <= room.tokens;
        if fits {
            self.reservations.insert(id.to_owned(), reservation);
        }
        fits
    }

    /// Replaces a reservation with its charge, and returns it with the dollars that now count for
    /// it. Settling twice does nothing.
    pub fn settle(&mut self, id: &str, charge: Charge) -> Option<(Reservation, Usd)> {
        let reservation = self.reservations.remove(id)?;
        let counted = match charge {
            Charge::Nothing => Usd(0),
            Charge::Unknown => {
                self.unconfirmed = self.unconfirmed + reservation.amount;
                reservation.amount.usd
            }
            Charge::AtMost(amount) => {
                self.unconfirmed = self.unconfirmed + amount;
                amount.usd
            }
            Charge::Reported(spend) => {
                self.spent = self.spent + spend;
                let share = self.by_step.entry(reservation.step.clone()).or_default();
                *share = *share + spend;
                spend.usd
            }
        };
        Some((reservation, counted))
    }

    /// The open reservations of a step.
    pub fn held_by(&self, step: &str) -> Vec<String> {
        self.reservations
            .iter()
            .filter(|(_, held)| held.step == step)
            .map(|(id, _)| id.clone())
            .collect()
    }
}

impl Spend {
    pub fn tokens(&self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(0, u64::saturating_add)
    }

    /// None while any part of the cost is unknown.
    pub fn dollars(&self) -> Option<f64> {
        (!self.unpriced).then(|| self.usd.dollars())
    }
}

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn less(self, other: Usd) -> Usd {
        Usd(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        f.pad(&format!("${:.digits$}", self.dollars()))
    }
}

impl Add for Usd {
    type Output = Usd;

    fn add(self, other: Usd) -> Usd {
        Usd(self.0.saturating_add(other.0))
    }
}

impl Add for Amount {
    type Output = Amount;

    fn add(self, other: Amount) -> Amount {
        Amount {
            usd: self.usd + other.usd,
            tokens: self.tokens.saturating_add(other.tokens),
        }
    }
}

impl Add for Spend {
    type Output = Spend;

    fn add(self, other: Spend) -> Spend {
        Spend {
            usd: self.usd + other.usd,
            unpriced: self.unpriced || other.unpriced,
            calls: self.calls + other.calls,
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
        }
    }
}
