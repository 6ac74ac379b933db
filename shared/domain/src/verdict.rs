//! Derives a verdict from what evaluators recorded. No agent's word decides a pass.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BlobHash, Check, Criterion, Rubric, text::headline};

/// One action that really happened in a sandbox.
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

/// What an evaluator or a replayed check says of one criterion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub criterion: String,
    pub passed: bool,
    pub note: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub name: String,
    pub score: f64,
    pub reason: String,
}

/// All that one evaluator step found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// Why nothing could be judged, with the log: set-up, start or a test command failed.
    pub blocker: Option<String>,
    pub claims: Vec<Claim>,
    pub scores: Vec<Score>,
    pub findings: Vec<String>,
    pub summary: String,
    pub screenshots: Vec<BlobHash>,
    /// New checks, each of which has replayed green.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub commit: String,
    pub passed: bool,
    pub blocker: Option<String>,
    pub results: Vec<CriterionResult>,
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
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Passed,
    Failed,
    /// A pass was claimed without the evidence for it.
    Unsupported,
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

impl Evidence {
    pub fn supports(&self, needs_browser: bool) -> bool {
        !self.failed && (self.kind == EvidenceKind::Browser || !needs_browser)
    }
}

impl Claim {
    /// Whether some action of the kind that the criterion needs has succeeded on this very commit.
    pub fn is_supported(&self, criterion: &Criterion, commit: &str) -> bool {
        self.evidence
            .iter()
            .any(|evidence| evidence.commit == commit && evidence.supports(criterion.interface))
    }
}

impl Verdict {
    /// The verdict on `commit`.
    ///
    /// The last claim about a criterion stands, so an evaluator's result overrules a red check
    /// before it.
    pub fn derive(
        commit: &str,
        criteria: &[Criterion],
        rubric: &Rubric,
        assessments: &[&Assessment],
    ) -> Verdict {
        let claims = || assessments.iter().flat_map(|assessment| &assessment.claims);
        let results: Vec<_> = criteria
            .iter()
            .map(|criterion| {
                CriterionResult::of(
                    criterion,
                    claims().rfind(|c| c.criterion == criterion.id),
                    commit,
                )
            })
            .collect();
        let scores = || assessments.iter().flat_map(|assessment| &assessment.scores);
        let grade = |line: &crate::RubricLine| {
            let given = scores()
                .rfind(|score| score.name == line.name && (0.0..=10.0).contains(&score.score));
            Grade {
                name: line.name.clone(),
                score: given.map(|given| given.score),
                threshold: line.threshold(),
                weight: line.weight,
                reason: given.map(|given| given.reason.clone()).unwrap_or_default(),
            }
        };
        let grades: Vec<_> = rubric.0.iter().map(grade).collect();
        let blocker = assessments
            .iter()
            .find_map(|assessment| assessment.blocker.clone());
        let judged_something = !results.is_empty() || !grades.is_empty();
        let passed = blocker.is_none()
            && judged_something
            && results.iter().all(CriterionResult::passed)
            && grades.iter().all(Grade::passed);
        let last = assessments.last();
        Verdict {
            commit: commit.to_owned(),
            passed,
            blocker,
            results,
            grades,
            findings: assessments
                .iter()
                .flat_map(|assessment| assessment.findings.clone())
                .collect(),
            summary: last.map(|last| last.summary.clone()).unwrap_or_default(),
            screenshots: last
                .map(|last| last.screenshots.clone())
                .unwrap_or_default(),
            stands_since: None,
        }
    }

    /// Whether it passed, or something was found wrong. A pass that was claimed without evidence is
    /// neither.
    pub fn is_conclusive(&self) -> bool {
        self.passed
            || self.blocker.is_some()
            || self
                .results
                .iter()
                .any(|result| result.standing == Standing::Failed)
            || self
                .grades
                .iter()
                .any(|grade| grade.score.is_some() && !grade.passed())
    }

    /// Whether nothing was found wrong, but something was left unjudged.
    /// That is an evaluator's lapse, and no build mends it.
    pub fn is_inconclusive(&self) -> bool {
        !self.passed
            && self.blocker.is_none()
            && self
                .results
                .iter()
                .all(|result| matches!(result.standing, Standing::Passed | Standing::Missing))
            && self
                .grades
                .iter()
                .all(|grade| grade.passed() || grade.score.is_none())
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
        let criteria = (!self.results.is_empty())
            .then(|| format!("{passed} of {} criteria passed", self.results.len()));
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

    fn of(criterion: &Criterion, claim: Option<&Claim>, commit: &str) -> Self {
        let standing = match claim {
            None => Standing::Missing,
            Some(claim) if !claim.passed => Standing::Failed,
            Some(claim) if claim.is_supported(criterion, commit) => Standing::Passed,
            Some(_) => Standing::Unsupported,
        };
        let (note, evidence) = claim
            .map(|claim| (claim.note.clone(), claim.evidence.clone()))
            .unwrap_or_default();
        Self {
            criterion: criterion.clone(),
            standing,
            note,
            evidence,
        }
    }
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Standing::Passed => "passed",
            Standing::Failed => "failed",
            Standing::Unsupported => "no evidence",
            Standing::Missing => "not judged",
        }
    }
}

impl Grade {
    pub fn passed(&self) -> bool {
        self.score.is_some_and(|score| score >= self.threshold)
    }
}
