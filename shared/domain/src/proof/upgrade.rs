//! Which checks can show that a change keeps the data of the last version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use triyoke_action::Action;

use super::{Check, Move, moves::gather};
use crate::App;

/// Each upgrade runs the set-up, so only this many checks serve, out of so many that are tried.
pub const MAX_UPGRADES: usize = 20;
const MAX_CANDIDATES: usize = 60;

/// An app that was delivered, with its checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub app: App,
    pub checks: Vec<Check>,
}

/// A check in two parts.
pub struct Split {
    /// Up to its last click, key or command, which makes the data.
    pub making: Vec<Move>,
    /// The rest, with a reload wherever a page would otherwise be the old one.
    pub reading: Vec<Move>,
}

impl Version {
    /// This version with only those checks that may serve, given the `current` ones: each feature's
    /// first, then each one's second, and so on. None if there are none.
    pub(crate) fn for_upgrade(&self, current: &[Check]) -> Option<Self> {
        let is_own = |check: &&Check| check.failure.is_none();
        let mut ranks: BTreeMap<&str, usize> = BTreeMap::new();
        let mut ranked = Vec::new();
        for old in self.checks.iter().filter(is_own) {
            let new = current
                .iter()
                .filter(is_own)
                .find(|it| it.criterion == old.criterion);
            if let Some(check) = new.and_then(|new| old.as_far_as_kept(new)) {
                let rank = ranks.entry(&old.story).or_default();
                *rank += 1;
                ranked.push((*rank, check));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let checks: Vec<Check> = ranked
            .into_iter()
            .take(MAX_CANDIDATES)
            .map(|(_, it)| it)
            .collect();
        (!checks.is_empty()).then(|| Self {
            app: self.app.clone(),
            checks,
        })
    }
}

impl Check {
    /// None if it makes no data, or asserts nothing of it afterwards.
    pub fn split(&self) -> Option<Split> {
        let (making, rest) = self.halves()?;
        let reload = triyoke_action::request(&json!({"do": "reload"})).ok()?;
        let reload = self.uses_browser().then(|| Move::Act(Box::new(reload)));
        let mut reading = Vec::from_iter(reload.clone());
        for step in rest {
            let shows_old_page =
                matches!(step.action(), Some(Action::User(_) | Action::Tab { .. }));
            if !matches!(step, Move::Stop | Move::Restart) && !step.is_look() {
                reading.push(step);
            }
            reading.extend(reload.clone().filter(|_| shows_old_page));
        }
        reading
            .iter()
            .any(Move::asserts)
            .then_some(Split { making, reading })
    }

    /// The same check with other moves.
    pub fn with_moves(&self, moves: Vec<Move>) -> Self {
        Self {
            steps: gather(moves),
            ..self.clone()
        }
    }

    fn halves(&self) -> Option<(Vec<Move>, Vec<Move>)> {
        let mut making = self.moves().ok()?;
        let last = match self.uses_browser() {
            true => making.iter().rposition(Move::is_input)?,
            false => making.iter().rposition(Move::asserts)?.checked_sub(1)?,
        };
        let rest = making.split_off(last + 1);
        (!rest.contains(&Move::Reset)).then_some((making, rest))
    }

    /// A page that has rightly changed must not fail an upgrade. So a check serves only if `new`
    /// makes its data in the same way, and only with the assertions that `new` has kept.
    fn as_far_as_kept(&self, new: &Self) -> Option<Self> {
        let (making, mut rest) = self.halves()?;
        let (new_making, new_rest) = new.halves()?;
        if making != new_making {
            return None;
        }
        rest.retain(|step| new_rest.contains(step));
        Some(self.with_moves([making, rest].concat())).filter(|it| it.split().is_some())
    }
}
