//! Compares verdicts with the labels.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use triyoke_domain::{Criterion, RunId, Standing, Verdict};

use super::{Case, Version};
use crate::statistics::Rate;

/// One app that was to be judged, with as much as came of that.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub case: &'a Case,
    pub version: Version,
    pub run: Option<&'a RunId>,
    pub verdict: Option<&'a Verdict>,
}

/// The evaluator's mistakes on a set of apps.
///
/// A criterion that has neither passed nor failed is in `unjudged` and in none of the rates.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calibration {
    /// Defects whose criterion passed, of the defects that were judged.
    pub missed: Rate,
    pub missed_by_kind: BTreeMap<String, Rate>,
    /// Sound criteria that failed, of the sound criteria that were judged, in seeded apps and twins
    /// together.
    pub false_alarms: Rate,
    /// The same, in the twins alone.
    pub false_alarms_in_twins: Rate,
    pub misses: Vec<Observation>,
    pub alarms: Vec<Observation>,
    pub unjudged: Vec<Observation>,
    /// With their notes, by which a reader can see whether each failed for its defect.
    pub catches: Vec<Observation>,
}

/// What the evaluator made of one criterion in one app.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Observation {
    pub case: String,
    pub version: Version,
    pub run: Option<RunId>,
    pub criterion: String,
    pub text: String,
    /// The defect's kind and description. Both are null where the criterion holds.
    pub kind: Option<String>,
    pub defect: Option<String>,
    pub standing: Standing,
    pub note: String,
}

impl Calibration {
    pub fn of(apps: &[Judged]) -> Self {
        let all = apps.iter().flat_map(Judged::observations);
        let (judged, unjudged): (Vec<_>, _) =
            all.partition(|seen| matches!(seen.standing, Standing::Passed | Standing::Failed));
        let (broken, sound): (Vec<_>, Vec<_>) =
            judged.into_iter().partition(|seen| seen.defect.is_some());
        let kinds: BTreeSet<&String> = broken.iter().flat_map(|seen| &seen.kind).collect();
        let of_kind = |kind: &String| {
            mistakes(
                broken
                    .iter()
                    .filter(|seen| seen.kind.as_ref() == Some(kind)),
            )
        };
        Self {
            missed: mistakes(broken.iter()),
            missed_by_kind: kinds
                .into_iter()
                .map(|kind| (kind.clone(), of_kind(kind)))
                .collect(),
            false_alarms: mistakes(sound.iter()),
            false_alarms_in_twins: mistakes(
                sound.iter().filter(|seen| seen.version == Version::Twin),
            ),
            misses: broken
                .iter()
                .filter(|seen| seen.is_mistake())
                .cloned()
                .collect(),
            alarms: sound.into_iter().filter(Observation::is_mistake).collect(),
            catches: broken
                .into_iter()
                .filter(|seen| !seen.is_mistake())
                .collect(),
            unjudged,
        }
    }
}

impl Judged<'_> {
    pub(super) fn observations(&self) -> impl Iterator<Item = Observation> {
        let criteria = self.case.spec.criteria.iter();
        criteria.map(|criterion| self.observe(criterion))
    }

    fn observe(&self, criterion: &Criterion) -> Observation {
        let defect = self.case.defect(self.version, &criterion.id);
        let result = self.verdict.and_then(|it| {
            it.results
                .iter()
                .find(|result| result.criterion.id == criterion.id)
        });
        Observation {
            case: self.case.name.clone(),
            version: self.version,
            run: self.run.cloned(),
            criterion: criterion.id.clone(),
            text: criterion.text.clone(),
            kind: defect.map(|defect| defect.kind.clone()),
            defect: defect.map(|defect| defect.what.clone()),
            standing: result.map_or(Standing::Missing, |result| result.standing),
            note: result.map(|result| result.note.clone()).unwrap_or_default(),
        }
    }
}

impl Observation {
    fn is_mistake(&self) -> bool {
        self.defect.is_some() == (self.standing == Standing::Passed)
    }
}

fn mistakes<'a>(judged: impl Iterator<Item = &'a Observation> + Clone) -> Rate {
    Rate::new(
        judged.clone().filter(|seen| seen.is_mistake()).count(),
        judged.count(),
    )
}
