//! What one step of an evaluator worker hands back.

use serde::{Deserialize, Serialize};

use crate::{BlobHash, Check, Evidence, Replay, text::counted};

/// A replay fills `replays` and `leads`, and an evaluator the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// Why nothing could be judged, with the log: set-up, start or a test command failed.
    pub blocker: Option<String>,
    pub claims: Vec<Claim>,
    pub scores: Vec<Score>,
    pub findings: Vec<String>,
    pub summary: String,
    pub screenshots: Vec<BlobHash>,
    /// New and mended checks, and those of failures.
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawals: Vec<Withdrawal>,
    /// The red checks of faults that no criterion names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defects: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<Replay>,
    /// Hints at defects that the replays came across.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leads: Vec<String>,
}

/// An evaluator's word that a criterion has failed. Format 1 also stored passes with their
/// evidence, and those count for nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub criterion: String,
    pub passed: bool,
    pub note: String,
    pub evidence: Vec<Evidence>,
}

/// An evaluator's reason why a criterion's red failure no longer stands against it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub criterion: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub name: String,
    pub score: f64,
    pub reason: String,
}

impl Claim {
    pub fn failure(criterion: String, note: String) -> Self {
        Self {
            criterion,
            passed: false,
            note,
            evidence: Vec::new(),
        }
    }
}

impl Assessment {
    /// The verdict says so, since the app's stored data is then not proven to last.
    pub fn of_no_upgrade(why: &str) -> Self {
        let summary = format!("No upgrade was tried, since {why}.");
        Self {
            findings: vec![summary.clone()],
            summary,
            ..Self::default()
        }
    }

    /// One line for a timeline.
    pub(crate) fn gist(&self) -> String {
        if let Some(blocker) = &self.blocker {
            return blocker.clone();
        }
        if !self.replays.is_empty() {
            let green = self.replays.iter().filter(|it| it.is_green()).count();
            return format!("{green} of {} green", counted(self.replays.len(), "check"));
        }
        let failed = self.claims.iter().filter(|claim| !claim.passed);
        let failed: Vec<&str> = failed.map(|claim| claim.criterion.as_str()).collect();
        // Format 1 had a claim for each criterion, and no replays.
        if failed.len() < self.claims.len() {
            let all = counted(self.claims.len(), "criterion");
            return match failed.len() {
                0 => format!("no fault found in {all}"),
                count => format!("{count} of {all} failed: {}", failed.join(", ")),
            };
        }
        let made = self
            .checks
            .iter()
            .filter(|it| !failed.contains(&it.criterion.as_str()))
            .count();
        let parts = [
            (made > 0).then(|| format!("made {}", counted(made, "check"))),
            (!failed.is_empty()).then(|| format!("failed {}", failed.join(", "))),
            (!self.defects.is_empty())
                .then(|| format!("reported {}", counted(self.defects.len(), "defect"))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() {
            self.summary.clone()
        } else {
            parts.join("; ")
        }
    }
}
