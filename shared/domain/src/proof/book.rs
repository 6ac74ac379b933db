//! The checks and the defects that a line of development has gathered.

use std::rc::Rc;

use super::{Check, objection};
use crate::{Criterion, Heritage};

/// The most defects that a run takes, so that it comes to an end.
pub const MAX_DEFECTS: usize = 5;

/// A criterion has at most one check of its own, and one more for each failure that it has had.
#[derive(Clone)]
pub(crate) struct Book {
    entries: Vec<Rc<Entry>>,
    /// The defects that are confirmed, open or mended.
    pub defects: Vec<Criterion>,
    /// The ids of the defects that this line may still take.
    pub free_ids: Vec<String>,
}

/// A check, with what is known of it before it runs.
pub(super) struct Entry {
    pub check: Check,
    pub digest: String,
    pub objection: Option<String>,
}

impl Default for Book {
    fn default() -> Self {
        Self::new(&Heritage::default(), &[], &[])
    }
}

impl Book {
    /// Opens with what the app has, with the `saved` checks that fit `criteria`, and with the saved
    /// defects.
    pub fn new(heritage: &Heritage, saved: &[Check], criteria: &[Criterion]) -> Self {
        let mut book = Self {
            entries: Vec::new(),
            defects: Vec::new(),
            free_ids: Vec::new(),
        };
        for check in &heritage.checks {
            if check.defect && !book.is_defect(&check.criterion) {
                book.defects.push(check.subject());
            }
            let mut known = heritage.criteria.iter().chain(&book.defects);
            if let Some(criterion) = known.find(|it| it.id == check.criterion).cloned() {
                book.keep(check.clone(), &criterion);
            }
        }
        for check in Check::matching(saved, criteria) {
            let criterion = criteria.iter().find(|it| it.id == check.criterion);
            criterion.inspect(|criterion| book.keep(check, criterion));
        }
        let ids = (1..).map(|number| format!("D{number}"));
        let mut ids = ids
            .filter(|id| !heritage.used_ids.contains(id) && criteria.iter().all(|it| it.id != *id));
        for check in saved.iter().filter(|check| check.defect) {
            let known = book
                .defects
                .iter()
                .find(|it| it.text == check.proves)
                .cloned();
            let defect = known.unwrap_or_else(|| {
                let defect = Criterion {
                    id: ids.next().unwrap_or_default(),
                    ..check.subject()
                };
                book.defects.push(defect.clone());
                defect
            });
            book.keep(check.clone(), &defect);
        }
        book.free_ids = ids.take(MAX_DEFECTS).collect();
        book
    }

    pub fn checks(&self) -> Vec<Check> {
        self.entries
            .iter()
            .map(|entry| entry.check.clone())
            .collect()
    }

    /// Adds `check`, in place of the criterion's own check or of the same failure.
    pub fn keep(&mut self, check: Check, criterion: &Criterion) {
        let check = Check {
            defect: self.is_defect(&criterion.id),
            ..check.of(criterion)
        };
        let objection = objection(&check, criterion);
        self.put(Rc::new(Entry {
            digest: check.digest(),
            check,
            objection,
        }));
    }

    pub fn is_defect(&self, id: &str) -> bool {
        self.defects.iter().any(|defect| defect.id == id)
    }

    /// The book of the `index`th of `width` lines that go on side by side. They share the free ids.
    pub fn for_branch(&self, index: usize, width: usize) -> Self {
        let free_ids = self.free_ids.iter().skip(index).step_by(width).cloned();
        Self {
            free_ids: free_ids.collect(),
            ..self.clone()
        }
    }

    /// Takes over what `branch` has changed since `base`. It may have rightly changed what an
    /// earlier check expects.
    pub fn merge(&mut self, base: &Self, branch: &Self) {
        for old in base.entries.iter().filter(|old| !branch.holds(old)) {
            self.entries.retain(|entry| !entry.is_same_as(old));
        }
        for new in branch.entries.iter().filter(|new| !base.holds(new)) {
            self.put(new.clone());
        }
        self.defects
            .retain(|it| branch.defects.contains(it) || !base.defects.contains(it));
        let found = branch
            .defects
            .iter()
            .filter(|it| !base.defects.contains(it));
        self.defects.extend(found.cloned());
        self.free_ids.extend(branch.free_ids.iter().cloned());
    }

    pub fn drop_checks(&mut self, id: &str) {
        self.retain(|entry| entry.check.criterion != id);
    }

    pub(super) fn of<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Entry> {
        let entries = self.entries.iter().map(Rc::as_ref);
        entries.filter(move |entry| entry.check.criterion == id)
    }

    pub(super) fn own<'a>(&'a self, id: &'a str) -> Option<&'a Entry> {
        self.of(id).find(|entry| !entry.is_failure())
    }

    pub(super) fn retain(&mut self, keeps: impl Fn(&Entry) -> bool) {
        self.entries.retain(|entry| keeps(entry));
    }

    fn holds(&self, other: &Entry) -> bool {
        self.entries.iter().any(|entry| entry.is_same_as(other))
    }

    fn put(&mut self, new: Rc<Entry>) {
        let is_replaced = |old: &Rc<Entry>| {
            let are_both_own = !old.is_failure() && !new.is_failure();
            old.is_same_as(&new) || are_both_own && old.check.criterion == new.check.criterion
        };
        match self.entries.iter().position(is_replaced) {
            Some(index) => self.entries[index] = new,
            None => self.entries.push(new),
        }
    }
}

impl Entry {
    pub fn is_failure(&self) -> bool {
        self.check.failure.is_some()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.digest == other.digest
            && self.check.criterion == other.check.criterion
            && self.is_failure() == other.is_failure()
    }
}
