//! Which checks can show that a change keeps the data of the last version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use triyoke_action::Action;

use super::{Check, CheckStep, Move, moves::gather};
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

/// What it takes to try a change on the data of the last version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub from: App,
    pub checks: Vec<UpgradeCheck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UpgradeCheck {
    /// As it runs on the last version, less the closing assertions that the change has ended.
    pub old: Check,
    /// The steps that make the same data on the changed app.
    pub making: Vec<CheckStep>,
    /// Whether the changed app begins in another way, as with a new sign-in. The old data may then
    /// rightly be out of sight, so only an error counts against the change.
    pub has_new_door: bool,
}

/// A check in two parts.
pub struct Split {
    /// Up to its last click, key or command, which makes the data.
    pub making: Vec<Move>,
    /// The rest, with a reload wherever a page would otherwise be the old one.
    pub reading: Vec<Move>,
}

impl Version {
    /// Pairs its checks with the `current` ones: each feature's first, then each one's second, and so
    /// on. None if none can serve.
    pub(crate) fn for_upgrade(&self, current: &[Check]) -> Option<Upgrade> {
        let is_own = |check: &&Check| check.failure.is_none();
        let mut ranks: BTreeMap<&str, usize> = BTreeMap::new();
        let mut ranked = Vec::new();
        for old in self.checks.iter().filter(is_own) {
            let new = current
                .iter()
                .filter(is_own)
                .find(|it| it.criterion == old.criterion);
            if let Some(check) = new.and_then(|new| old.paired_with(new)) {
                let rank = ranks.entry(&old.story).or_default();
                *rank += 1;
                ranked.push((*rank, check));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let checks: Vec<UpgradeCheck> = ranked
            .into_iter()
            .take(MAX_CANDIDATES)
            .map(|(_, it)| it)
            .collect();
        (!checks.is_empty()).then(|| Upgrade {
            from: self.app.clone(),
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

    /// A page that has rightly changed must not fail an upgrade, so only the closing steps that `new`
    /// has kept are left.
    fn paired_with(&self, new: &Self) -> Option<UpgradeCheck> {
        let (making, mut rest) = self.halves()?;
        let (new_making, new_rest) = new.halves()?;
        let door = |moves: &[Move]| {
            moves
                .iter()
                .find(|it| it.is_input() || it.action().is_none())
                .cloned()
        };
        let has_new_door = door(&making) != door(&new_making);
        rest.retain(|step| new_rest.contains(step));
        let old = self.with_moves([making, rest].concat());
        old.split().map(|_| UpgradeCheck {
            old,
            making: gather(new_making),
            has_new_door,
        })
    }
}
