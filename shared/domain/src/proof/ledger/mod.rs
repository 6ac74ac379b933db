//! All that is known of one commit. Evaluators bring checks, and only replays give them a colour.

mod defects;
mod standing;

use std::{borrow::Cow, collections::HashMap};

use super::{Book, Check, Colour, Replay, book::Entry};
use crate::{Assessment, Criterion};

const MAX_LEADS: usize = 20;

pub(crate) struct Ledger<'a> {
    pub book: Book,
    commit: &'a str,
    criteria: &'a [Criterion],
    /// Whether an open defect fails the commit.
    defects_count: bool,
    /// By their checks' digests.
    replays: HashMap<String, Cow<'a, Replay>>,
    /// What evaluators have said to be wrong on this commit, by criterion.
    failures: HashMap<String, Failure>,
    /// Why evaluators have withdrawn earlier failures, by criterion.
    withdrawals: HashMap<String, String>,
    /// Defects that wait for a replay.
    suspects: Vec<&'a Check>,
    evaluations: Vec<&'a Assessment>,
    blocker: Option<String>,
    /// What a replay said of the job's tests.
    tested: &'a str,
    findings: Vec<String>,
    leads: Vec<String>,
}

struct Failure {
    note: String,
    /// Whether a check shows it, which a replay must then confirm.
    has_check: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(
        commit: &'a str,
        criteria: &'a [Criterion],
        book: Book,
        defects_count: bool,
    ) -> Self {
        Self {
            book,
            commit,
            criteria,
            defects_count,
            replays: HashMap::new(),
            failures: HashMap::new(),
            withdrawals: HashMap::new(),
            suspects: Vec::new(),
            evaluations: Vec::new(),
            blocker: None,
            tested: "",
            findings: Vec::new(),
            leads: Vec::new(),
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.blocker.is_some()
    }

    pub fn leads(&self) -> &[String] {
        &self.leads
    }

    /// The checks that have yet to be replayed on this commit.
    pub fn unreplayed(&self) -> Vec<&Check> {
        let entries = self.all().flat_map(|criterion| self.book.of(&criterion.id));
        let waiting = entries.filter(|entry| self.replay(entry).is_none());
        let suspects = self.suspects.iter().copied();
        waiting.map(|entry| &entry.check).chain(suspects).collect()
    }

    /// Takes in the result of a step that ran checks with no model.
    pub fn take_replay(&mut self, assessment: &'a Assessment) {
        self.blocker = self.blocker.take().or(assessment.blocker.clone());
        if !assessment.summary.is_empty() {
            self.tested = &assessment.summary;
        }
        for replay in assessment
            .replays
            .iter()
            .filter(|it| it.commit == self.commit)
        {
            self.replays
                .entry(replay.check.clone())
                .or_insert(Cow::Borrowed(replay));
        }
        // Format 1 stored a claim for each check. Its green ones are replayed under today's rules.
        for claim in assessment.claims.iter().filter(|claim| !claim.passed) {
            if let Some(entry) = self.book.own(&claim.criterion) {
                let red = Replay::unrun(&entry.check, self.commit, Colour::Red, claim.note.clone());
                self.replays.insert(entry.digest.clone(), Cow::Owned(red));
            }
        }
        for lead in &assessment.leads {
            if self.leads.len() < MAX_LEADS && !self.leads.contains(lead) {
                self.leads.push(lead.clone());
            }
        }
    }

    /// Takes in what an evaluator brought. Nothing that it says of a check's colour counts.
    pub fn take_evaluation(&mut self, assessment: &'a Assessment) {
        self.blocker = self.blocker.take().or(assessment.blocker.clone());
        for withdrawal in &assessment.withdrawals {
            let id = &withdrawal.criterion;
            self.withdraw(id, &withdrawal.reason);
            if assessment.checks.iter().all(|check| check.criterion != *id) {
                self.dismiss_defect(id, &withdrawal.reason);
            }
        }
        for check in &assessment.checks {
            if let Some(criterion) = self.criterion(&check.criterion).cloned() {
                self.failures.remove(&criterion.id);
                self.book.keep(check.clone(), &criterion);
            }
        }
        for claim in assessment.claims.iter().filter(|claim| !claim.passed) {
            let shows_it = |it: &Check| it.criterion == claim.criterion && it.failure.is_some();
            let has_check = assessment.checks.iter().any(shows_it);
            if !has_check {
                self.distrust(&claim.criterion);
            }
            let note = claim.note.clone();
            self.failures
                .insert(claim.criterion.clone(), Failure { note, has_check });
        }
        self.suspects.extend(&assessment.defects);
        self.evaluations.push(assessment);
    }

    /// Takes in the result of an upgrade. No green check clears a criterion whose data was lost.
    pub fn take_upgrade(&mut self, assessment: &Assessment) {
        self.findings.extend_from_slice(&assessment.findings);
        for claim in assessment.claims.iter().filter(|claim| !claim.passed) {
            let failure = Failure {
                note: claim.note.clone(),
                has_check: false,
            };
            self.failures.insert(claim.criterion.clone(), failure);
        }
    }

    /// The checks of the criteria that are proven so far.
    pub fn proven_checks(&self) -> Vec<Check> {
        let proven = self.proven();
        let own = proven.iter().filter_map(|it| self.book.own(&it.id));
        own.map(|entry| entry.check.clone()).collect()
    }

    /// The book that later commits start from.
    pub fn close(mut self) -> Book {
        for criterion in self.all().cloned().collect::<Vec<_>>() {
            let own = self
                .book
                .own(&criterion.id)
                .filter(|own| self.is_green(own));
            let Some(own) = own else { continue };
            let digest = own.digest.clone();
            if own.check.tried.as_ref() != Some(&digest) {
                let tried = Check {
                    tried: Some(digest.clone()),
                    ..own.check.clone()
                };
                self.book.keep(tried, &criterion);
            }
            // A mended failure that is the criterion's own check need not be kept twice.
            self.book.retain(|it| {
                !(it.is_failure() && it.digest == digest && it.check.criterion == criterion.id)
            });
        }
        self.book
    }

    /// The criteria, and then the defects.
    fn all(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().chain(&self.book.defects)
    }

    fn criterion(&self, id: &str) -> Option<&Criterion> {
        self.all().find(|criterion| criterion.id == id)
    }

    fn replay(&self, entry: &Entry) -> Option<Cow<'_, Replay>> {
        let Some(objection) = entry.objection.clone() else {
            return self
                .replays
                .get(&entry.digest)
                .map(|it| Cow::Borrowed(it.as_ref()));
        };
        Some(Cow::Owned(Replay::unrun(
            &entry.check,
            self.commit,
            Colour::Refused,
            objection,
        )))
    }

    fn is_green(&self, entry: &Entry) -> bool {
        self.replay(entry).is_some_and(|replay| replay.is_green())
    }

    /// Drops those of a criterion's failures that are not mended.
    fn withdraw(&mut self, id: &str, reason: &str) {
        let open = self
            .book
            .of(id)
            .filter(|it| it.is_failure() && !self.is_green(it));
        let open: Vec<String> = open.map(|entry| entry.digest.clone()).collect();
        self.book.retain(|it| {
            !(it.is_failure() && it.check.criterion == id && open.contains(&it.digest))
        });
        self.withdrawals.insert(id.to_owned(), reason.to_owned());
    }

    /// After a failure that no check shows, only an evaluator can pass the criterion again. So its
    /// check goes, or if that has a look, the pictures that were judged.
    fn distrust(&mut self, id: &str) {
        let with_look = self.book.own(id).filter(|own| !own.check.judged.is_empty());
        match with_look
            .map(|own| own.check.clone())
            .zip(self.criterion(id).cloned())
        {
            Some((check, criterion)) => {
                self.book.keep(
                    Check {
                        judged: Vec::new(),
                        ..check
                    },
                    &criterion,
                );
            }
            None => self
                .book
                .retain(|it| it.is_failure() || it.check.criterion != id),
        }
    }
}
