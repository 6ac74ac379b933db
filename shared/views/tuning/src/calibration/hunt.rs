//! Which seeded defects an evaluator finds with the criteria withheld.
//!
//! No words are compared. A reported defect is the seeded one that alone turns its check from green
//! to red.

use std::collections::BTreeSet;

use serde::Serialize;
use triyoke_domain::{Check, Colour, CriterionResult, Replay, RunId, Verdict, proof::objection};

use super::{Defect, Lot};
use crate::statistics::Rate;

/// One run with the criteria withheld, and the replays of its defects' checks as far as they went.
#[derive(Clone)]
pub struct Hunt<'a> {
    pub lot: &'a Lot<'a>,
    pub run: Option<&'a RunId>,
    pub verdict: Option<&'a Verdict>,
    pub on_twin: Option<&'a Verdict>,
    /// On the app that has only that defect, for each of the lot's.
    pub on_each: Vec<Option<&'a Verdict>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Withheld {
    /// Seeded defects that were found, of those that were judged.
    pub found: Rate,
    /// The same, for the defects that no criterion names.
    pub found_unnamed: Rate,
    pub finds: Vec<Sought>,
    pub misses: Vec<Sought>,
    /// Seeded defects whose run or replays have no result. They are in no rate.
    pub unjudged: Vec<Sought>,
    /// How many defects the judged runs reported.
    pub reported: usize,
    /// Each is a real fault of the twin, or a false alarm.
    pub red_on_twin: Vec<Reported>,
    /// Their checks are flaky, or are red at an assertion for no single seeded defect.
    pub unmatched: Vec<Reported>,
}

/// A seeded defect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sought {
    pub case: String,
    pub run: Option<RunId>,
    /// Null if no criterion names it.
    pub criterion: Option<String>,
    pub kind: String,
    pub defect: String,
    /// The titles under which the evaluator reported it.
    pub reported_as: Vec<String>,
}

/// A defect in a verdict.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reported {
    pub case: String,
    pub run: Option<RunId>,
    pub id: String,
    pub title: String,
    pub note: String,
}

/// What makes a reported defect's check red.
enum Cause {
    Twin,
    /// These of the lot's defects, by their places.
    Seeded(Vec<usize>),
    Unknown,
}

/// One check for each defect among a run's `checks`, which may hold the same steps twice.
pub fn defect_checks(checks: &[Check]) -> Vec<Check> {
    let mut titles = BTreeSet::new();
    let valid = checks
        .iter()
        .filter(|check| check.defect && objection(check, &check.subject()).is_none());
    let first = valid.filter(|check| titles.insert(&check.proves));
    first.cloned().collect()
}

impl Withheld {
    pub fn of(hunts: &[Hunt]) -> Self {
        let mut judged = Vec::new();
        let mut unjudged = Vec::new();
        let mut reported = 0;
        let mut red_on_twin = Vec::new();
        let mut unmatched = Vec::new();
        for hunt in hunts {
            let defects = hunt.lot.defects.iter();
            let mut sought: Vec<Sought> = defects.map(|(it, _)| hunt.sought(it)).collect();
            let Some(causes) = hunt.causes() else {
                unjudged.extend(sought);
                continue;
            };
            reported += causes.len();
            for (defect, cause) in causes {
                let report = Reported::new(&hunt.lot.case.name, hunt.run, defect);
                match cause {
                    Cause::Twin => red_on_twin.push(report),
                    Cause::Unknown => unmatched.push(report),
                    Cause::Seeded(places) => {
                        for place in places {
                            sought[place].reported_as.push(report.title.clone());
                        }
                    }
                }
            }
            judged.extend(sought);
        }
        let found = share_found(judged.iter());
        let found_unnamed = share_found(judged.iter().filter(|it| it.criterion.is_none()));
        let (finds, misses) = judged.into_iter().partition(Sought::is_found);
        Self {
            found,
            found_unnamed,
            finds,
            misses,
            unjudged,
            reported,
            red_on_twin,
            unmatched,
        }
    }
}

impl Hunt<'_> {
    /// Each reported defect with its cause. None unless the run and all its replays have a result.
    fn causes(&self) -> Option<Vec<(&CriterionResult, Cause)>> {
        let verdict = self.verdict.filter(|it| it.blocker.is_none())?;
        let with_cause = |defect| Some((defect, self.cause(defect)?));
        verdict.defects.iter().map(with_cause).collect()
    }

    fn cause(&self, defect: &CriterionResult) -> Option<Cause> {
        let on_twin = replay_in(self.on_twin?, defect)?;
        let on_each = self.on_each.iter().map(|it| replay_in((*it)?, defect));
        let on_each: Vec<&Replay> = on_each.collect::<Option<_>>()?;
        let red_steps: Vec<Option<usize>> = on_each.into_iter().map(red_assertion).collect();
        // A check stops at its first failure, so the evaluator never saw what makes a later step red.
        let first = red_steps.iter().flatten().min().copied();
        Some(match (on_twin.colour, first) {
            (Colour::Red, _) => Cause::Twin,
            (Colour::Green, Some(_)) => {
                let places = (0..red_steps.len()).filter(|&place| red_steps[place] == first);
                Cause::Seeded(places.collect())
            }
            _ => Cause::Unknown,
        })
    }

    fn sought(&self, defect: &Defect) -> Sought {
        Sought {
            case: self.lot.case.name.clone(),
            run: self.run.cloned(),
            criterion: defect.criterion.clone(),
            kind: defect.kind.clone(),
            defect: defect.what.clone(),
            reported_as: Vec::new(),
        }
    }
}

impl Sought {
    fn is_found(&self) -> bool {
        !self.reported_as.is_empty()
    }
}

impl Reported {
    /// The defects of `verdict` that no red check bears out. The rules allow none.
    pub fn without_red_check(case: &str, run: &RunId, verdict: &Verdict) -> Vec<Self> {
        let defects = verdict.defects.iter();
        defects
            .filter(|defect| !defect.replays.iter().any(Replay::is_red_at_assertion))
            .map(|defect| Self::new(case, Some(run), defect))
            .collect()
    }

    fn new(case: &str, run: Option<&RunId>, defect: &CriterionResult) -> Self {
        Self {
            case: case.to_owned(),
            run: run.cloned(),
            id: defect.criterion.id.clone(),
            title: defect.criterion.text.clone(),
            note: defect.note.clone(),
        }
    }
}

/// How the check of another run's `defect` ran for `verdict`. A run has one defect for each title.
fn replay_in<'a>(verdict: &'a Verdict, defect: &CriterionResult) -> Option<&'a Replay> {
    let mut defects = verdict.defects.iter();
    let same = defects.find(|it| it.criterion.text == defect.criterion.text)?;
    same.replays.first()
}

/// The number of the assertion at which `replay` is red.
fn red_assertion(replay: &Replay) -> Option<usize> {
    let (number, _) = replay.failed_step()?;
    replay.is_red_at_assertion().then_some(number)
}

fn share_found<'a>(judged: impl Iterator<Item = &'a Sought> + Clone) -> Rate {
    let found = judged.clone().filter(|it| it.is_found());
    Rate::new(found.count(), judged.count())
}
