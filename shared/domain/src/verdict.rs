//! A verdict as it is stored and shown. The rules that derive it are in [`crate::proof`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BlobHash, Criterion, Replay, ReplayedStep, Retired,
    text::{counted, headline},
};

/// An action that an evaluator cited. Only verdicts of format 1 have these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// Unique within its step.
    pub id: String,
    pub step: String,
    pub commit: String,
    pub kind: EvidenceKind,
    /// The action ended in an error or an unmet assertion, so it cannot support a pass.
    #[serde(default)]
    pub failed: bool,
    pub action: String,
    pub excerpt: String,
    pub screenshots: Vec<BlobHash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    /// The browser saw the app's page.
    Browser,
    Shell,
    File,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub commit: String,
    pub passed: bool,
    pub blocker: Option<String>,
    pub results: Vec<CriterionResult>,
    /// Serious faults that no criterion named, each with its check. A mended one has passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defects: Vec<CriterionResult>,
    /// The app's earlier criteria that this change has ended, and so were not judged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Retired>,
    /// How the criteria's outcomes were shown. A verdict of format 1 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<OutcomeCount>,
    pub grades: Vec<Grade>,
    pub findings: Vec<String>,
    pub summary: String,
    pub screenshots: Vec<BlobHash>,
    /// The earlier round that gave this verdict, if the app was handed in again unchanged and so not judged anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_since: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionResult {
    pub criterion: Criterion,
    pub standing: Standing,
    pub note: String,
    /// Its checks, as they ran on the commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<Replay>,
    pub evidence: Vec<Evidence>,
}

/// The outcomes of all criteria. Those of a criterion that has not passed count only in `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutcomeCount {
    pub total: usize,
    /// Shown by assertions alone.
    pub asserted: usize,
    /// Shown, wholly or in part, by a picture that an evaluator judged.
    pub by_eye: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Passed,
    Failed,
    /// Its check breaks a rule, and so proves nothing.
    Unsupported,
    /// It has no check, a flaky one, or a picture that is not judged.
    Missing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grade {
    pub name: String,
    pub score: Option<f64>,
    pub threshold: f64,
    pub weight: f64,
    pub reason: String,
}

impl Verdict {
    /// The results of the criteria, and then those of the defects.
    pub fn all_results(&self) -> impl Iterator<Item = &CriterionResult> {
        self.results.iter().chain(&self.defects)
    }

    pub fn open_defects(&self) -> impl Iterator<Item = &CriterionResult> {
        self.defects.iter().filter(|defect| !defect.passed())
    }

    /// Whether it passed, or something was found wrong. What is only not proven is neither.
    pub fn is_conclusive(&self) -> bool {
        self.passed
            || self.blocker.is_some()
            || self
                .all_results()
                .any(|result| result.standing == Standing::Failed)
            || self
                .grades
                .iter()
                .any(|grade| grade.score.is_some() && !grade.passed())
    }

    /// The weighted mean of the rubric, from 0 to 10. A missing score counts as 0.
    pub fn overall_score(&self) -> f64 {
        let weights: f64 = self.grades.iter().map(|grade| grade.weight).sum();
        let total: f64 = self
            .grades
            .iter()
            .map(|grade| grade.weight * grade.score.unwrap_or(0.0))
            .sum();
        if weights > 0.0 { total / weights } else { 0.0 }
    }

    /// One line that says why it passed or failed.
    pub fn gist(&self) -> String {
        match &self.stands_since {
            Some(round) => format!("{} (unchanged since round {round})", self.gist_of_results()),
            None => self.gist_of_results(),
        }
    }

    fn gist_of_results(&self) -> String {
        if let Some(blocker) = &self.blocker {
            return headline(blocker.lines().next().unwrap_or(""), 200);
        }
        let passed = self.results.iter().filter(|result| result.passed()).count();
        let criteria = (!self.results.is_empty()).then(|| {
            format!(
                "{passed} of {} passed",
                counted(self.results.len(), "criterion")
            )
        });
        let open = self.open_defects().count();
        let defects = (open > 0).then(|| counted(open, "open defect"));
        let retired = (!self.retired.is_empty()).then(|| format!("{} retired", self.retired.len()));
        let score = (!self.grades.is_empty()).then(|| format!("score {:.1}", self.overall_score()));
        let misses = self
            .grades
            .iter()
            .filter(|grade| !grade.passed())
            .map(|grade| match grade.score {
                Some(score) => format!("{} {score} is below {}", grade.name, grade.threshold),
                None => format!("{} was not graded", grade.name),
            });
        criteria
            .into_iter()
            .chain(retired)
            .chain(defects)
            .chain(score)
            .chain(misses)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl CriterionResult {
    pub fn passed(&self) -> bool {
        self.standing == Standing::Passed
    }

    /// The steps of its checks that assert the outcome with this number.
    pub fn steps_showing(&self, outcome: usize) -> impl Iterator<Item = &ReplayedStep> {
        let steps = self.replays.iter().flat_map(|replay| &replay.steps);
        steps.filter(move |step| step.shows.contains(&outcome))
    }
}

impl OutcomeCount {
    pub(crate) fn of(results: &[CriterionResult]) -> Self {
        let mut count = Self::default();
        for result in results {
            let outcomes = result.criterion.outcomes().len();
            count.total += outcomes;
            if result.passed() {
                let is_by_eye = |number: &usize| result.steps_showing(*number).any(|it| it.by_eye);
                let by_eye = (1..=outcomes).filter(is_by_eye).count();
                count.by_eye += by_eye;
                count.asserted += outcomes - by_eye;
            }
        }
        count
    }
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Standing::Passed => "passed",
            Standing::Failed => "failed",
            Standing::Unsupported => "no proof",
            Standing::Missing => "not judged",
        }
    }
}

impl Grade {
    pub fn passed(&self) -> bool {
        self.score.is_some_and(|score| score >= self.threshold)
    }
}
