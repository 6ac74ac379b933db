//! Turns what an explorer reported into defects, or into findings.

use super::{Failure, Ledger};
use crate::{Assessment, Check, Criterion, CriterionResult, Replay, Rubric, proof::Book};

impl Ledger<'_> {
    /// The reported defects whose checks a replay has found red at an assertion.
    pub fn confirmed(&self) -> Vec<&Check> {
        let suspects = self.suspects.iter().copied();
        suspects
            .filter(|check| self.red_step(check).is_some())
            .collect()
    }

    /// Makes a criterion of each confirmed defect, as far as there is room. `before` is a replay of
    /// them on the commit that the run started from.
    pub fn admit_defects(&mut self, before: Option<&Assessment>) {
        for check in std::mem::take(&mut self.suspects) {
            let digest = check.digest();
            let earlier = before
                .iter()
                .flat_map(|it| &it.replays)
                .find(|it| it.check == digest);
            let why_not = match self.red_step(check) {
                None => "A replay did not confirm this",
                _ if earlier
                    .zip(self.replays.get(&digest))
                    .is_some_and(|(old, new)| fail_alike(old, new)) =>
                {
                    "This was so before the change"
                }
                _ if self.book.defects.iter().any(|it| it.text == check.proves) => continue,
                _ if self.book.free_ids.is_empty() => "The run takes no more defects",
                _ => {
                    self.admit(check, digest);
                    continue;
                }
            };
            let note = check.failure.as_deref().unwrap_or_default();
            self.findings.push(format!(
                "{why_not}. Reported against: {}. {note}",
                check.proves
            ));
        }
    }

    /// Drops the defect `id`, if it is one.
    pub(super) fn dismiss_defect(&mut self, id: &str, reason: &str) {
        if let Some(index) = self.book.defects.iter().position(|it| it.id == id) {
            let defect = self.book.defects.remove(index);
            self.book.drop_checks(id);
            self.findings.push(format!(
                "Defect {id} ({}) is withdrawn: {reason}",
                defect.text
            ));
        }
    }

    fn admit(&mut self, check: &Check, digest: String) {
        let defect = Criterion {
            id: self.book.free_ids.remove(0),
            ..check.subject()
        };
        self.book.defects.push(defect.clone());
        // Being red at an assertion has shown that it can fail.
        let own = Check {
            failure: None,
            tried: Some(digest),
            ..check.clone()
        };
        self.book.keep(own, &defect);
        self.book.keep(check.clone(), &defect);
        let note = check.failure.clone().unwrap_or_default();
        self.failures.insert(
            defect.id,
            Failure {
                note,
                has_check: true,
            },
        );
    }

    fn red_step(&self, check: &Check) -> Option<usize> {
        red_step(self.replays.get(&check.digest())?)
    }
}

impl Book {
    /// Takes those defects of another commit that `replayed` found on `commit` too, and returns
    /// their results.
    pub fn adopt_defects(
        &mut self,
        checks: &[Check],
        commit: &str,
        replayed: &Assessment,
    ) -> Vec<CriterionResult> {
        let is_found = |check: &&Check| {
            let digest = check.digest();
            replayed
                .replays
                .iter()
                .any(|it| it.check == digest && it.is_red_at_assertion())
        };
        let known = self.defects.len();
        for check in checks.iter().filter(is_found) {
            if !self.is_defect(&check.criterion) {
                self.defects.push(check.subject());
            }
            self.keep(check.clone(), &check.subject());
        }
        let mut ledger = Ledger::new(commit, &[], self.clone(), true);
        ledger.take_replay(replayed);
        ledger.verdict(&Rubric::default()).defects.split_off(known)
    }
}

/// The number of the assertion at which a replay is red.
fn red_step(replay: &Replay) -> Option<usize> {
    let (number, _) = replay.failed_step()?;
    replay.is_red_at_assertion().then_some(number)
}

/// The step alone would not tell: a check of a new feature is red on the old commit too, because the
/// feature is missing there.
fn fail_alike(old: &Replay, new: &Replay) -> bool {
    let found = |replay: &Replay| {
        replay
            .failed_step()
            .and_then(|(_, step)| step.found.clone())
    };
    red_step(old) == red_step(new) && found(old) == found(new) && old.note == new.note
}
