//! What an evaluator has established so far. Each call leaves a note in the transcript, so that
//! none is lost to an interruption.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use triyoke_domain::{Assessment, Check, Claim, Criterion, Withdrawal};
use triyoke_transcript::Fact;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    /// A check that ran green. It `settles` its criterion, unless a failure still stands.
    Green {
        check: Check,
        settles: bool,
        withdraws: Option<String>,
    },
    /// A check that ran red. The evaluator must mend it, or fail its criterion.
    Red(Check),
    /// A check that was refused, which is kept only so that a step of it can be mended.
    Refused(Check),
    /// With the checks that show the failure.
    Failed {
        criterion: String,
        note: String,
        checks: Vec<Check>,
    },
    Defect(Check),
    /// A defect that is none after all.
    Dismissed(Withdrawal),
}

/// All notes of a step, folded.
#[derive(Default)]
pub(crate) struct Notes {
    cases: BTreeMap<String, Case>,
    pub defects: Vec<Check>,
}

/// Where one criterion stands.
#[derive(Clone, Default)]
pub(crate) struct Case {
    /// The last check that was tried.
    pub last: Option<Check>,
    /// The last check that ran, if it was red and nothing has been made of that.
    pub red: Option<Check>,
    pub green: Option<Check>,
    /// The note of a failure, and its checks.
    pub failed: Option<(String, Vec<Check>)>,
    pub withdrawn: Option<String>,
    pub is_settled: bool,
}

impl Note {
    pub fn fact(&self) -> Fact {
        let recap = match self {
            Self::Green { check, .. } => format!("{} has a green check", check.criterion),
            Self::Red(check) => format!("{} had a red check", check.criterion),
            Self::Refused(check) => format!("{} had a check refused", check.criterion),
            Self::Failed { criterion, .. } => format!("{criterion} failed"),
            Self::Defect(check) => format!("Defect: {}", check.proves),
            Self::Dismissed(withdrawal) => format!("{} is withdrawn", withdrawal.criterion),
        };
        Fact::Recorded {
            recap,
            value: json!(self),
        }
    }
}

impl Notes {
    /// What format 1 recorded is no note, and is left out.
    pub fn read<'a>(recorded: impl Iterator<Item = &'a Value>) -> Self {
        let mut notes = Self::default();
        recorded
            .filter_map(|value| Note::deserialize(value).ok())
            .for_each(|note| notes.add(note));
        notes
    }

    pub fn case(&self, id: &str) -> Case {
        self.cases.get(id).cloned().unwrap_or_default()
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let last = self.cases.values().filter_map(|case| case.last.as_ref());
        last.chain(&self.defects)
    }

    /// The ids of those `criteria` that have no result yet.
    pub fn open<'a>(&self, criteria: &'a [Criterion]) -> Vec<&'a str> {
        let ids = criteria.iter().map(|criterion| criterion.id.as_str());
        ids.filter(|id| !self.cases.get(*id).is_some_and(|case| case.is_settled))
            .collect()
    }

    /// The checks, failures, withdrawals and defects to hand back.
    pub fn assessment(self, criteria: &[Criterion]) -> Assessment {
        let mut assessment = Assessment::default();
        for Criterion { id, .. } in criteria {
            let case = self.case(id);
            let withdrawal = |reason| Withdrawal {
                criterion: id.clone(),
                reason,
            };
            assessment
                .withdrawals
                .extend(case.withdrawn.map(withdrawal));
            // A green check is no proof against a red one that came after it.
            assessment
                .checks
                .extend(case.green.filter(|_| case.red.is_none()));
            if let Some((note, checks)) = case.failed {
                assessment.claims.push(Claim::failure(id.clone(), note));
                assessment.checks.extend(checks);
            }
        }
        Assessment {
            defects: self.defects,
            ..assessment
        }
    }

    pub fn add(&mut self, note: Note) {
        match note {
            Note::Green {
                check,
                settles,
                withdraws,
            } => {
                let case = self.case_mut(&check.criterion);
                if withdraws.is_some() {
                    case.failed = None;
                    case.withdrawn = withdraws;
                }
                // A failure that only had the evaluator's word gives way to a later result.
                case.failed.take_if(|(_, checks)| checks.is_empty());
                if let Some((_, checks)) = &mut case.failed {
                    checks.retain(|check| check.failure.is_some());
                }
                case.is_settled = settles || case.failed.is_some();
                case.red = None;
                case.last = Some(check.clone());
                case.green = Some(check);
            }
            Note::Red(check) => {
                let case = self.case_mut(&check.criterion);
                case.is_settled = case.failed.is_some();
                case.last = Some(check.clone());
                case.red = Some(check);
            }
            Note::Refused(check) => self.case_mut(&check.criterion).last = Some(check.clone()),
            Note::Failed {
                criterion,
                note,
                checks,
            } => {
                let case = self.case_mut(&criterion);
                case.red = None;
                case.failed = Some((note, checks));
                case.is_settled = true;
            }
            Note::Defect(check) => {
                self.defects.retain(|known| known.proves != check.proves);
                self.defects.push(check);
            }
            Note::Dismissed(Withdrawal { criterion, reason }) => {
                let withdrawn = Some(reason);
                *self.case_mut(&criterion) = Case {
                    withdrawn,
                    is_settled: true,
                    ..Case::default()
                };
            }
        }
    }

    fn case_mut(&mut self, id: &str) -> &mut Case {
        self.cases.entry(id.to_owned()).or_default()
    }
}
