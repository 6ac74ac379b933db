//! What running a check showed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Move};
use crate::BlobHash;

/// One check on one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replay {
    /// The check's digest.
    pub check: String,
    pub commit: String,
    pub colour: Colour,
    pub steps: Vec<ReplayedStep>,
    /// Why it was refused, or what else its steps do not say, such as the page's errors.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Colour {
    Green,
    Red,
    /// Green once and red once, which says nothing about the app.
    Flaky,
    /// It breaks a rule of checks, so it proves nothing.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplayedStep {
    /// What it does or expects, as one sentence.
    pub words: String,
    pub result: StepResult,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asserts: bool,
    /// Whether it is a look, whose picture an evaluator judges.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_eye: bool,
    /// The numbers, from 1, of the criterion's outcomes that it asserts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shows: Vec<usize>,
    /// The page at an assertion, or where a step failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<BlobHash>,
    /// What was there instead, if it failed. For a command, also its output if it did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepResult {
    Done,
    Failed,
    NotRun,
}

impl Replay {
    /// A replay in which no step has run.
    pub fn unrun(check: &Check, commit: &str, colour: Colour, note: String) -> Self {
        let outcomes = check.subject().outcomes();
        let step = |step: Move| ReplayedStep {
            words: step.words(),
            result: StepResult::NotRun,
            asserts: step.asserts(),
            by_eye: step.is_look(),
            shows: step.shows(&outcomes).unwrap_or_default(),
            picture: None,
            found: None,
        };
        Self {
            check: check.digest(),
            commit: commit.to_owned(),
            colour,
            steps: check.moves().into_iter().flatten().map(step).collect(),
            note,
        }
    }

    pub fn is_green(&self) -> bool {
        self.colour == Colour::Green
    }

    /// The step that failed, and its number from 1.
    pub fn failed_step(&self) -> Option<(usize, &ReplayedStep)> {
        (1..)
            .zip(&self.steps)
            .find(|(_, step)| step.result == StepResult::Failed)
    }

    /// Whether it is red because something was not as expected, and not because a step on the way
    /// could not be taken.
    pub fn is_red_at_assertion(&self) -> bool {
        self.colour == Colour::Red && self.failed_step().is_some_and(|(_, step)| step.asserts)
    }

    /// The pictures that its looks took.
    pub fn looks(&self) -> impl Iterator<Item = &BlobHash> {
        let looks = self.steps.iter().filter(|step| step.by_eye);
        looks.filter_map(|step| step.picture.as_ref())
    }

    /// Whether it is green but for a look that gave a picture which no evaluator has judged.
    pub fn awaits_eye(&self, check: &Check) -> bool {
        let is_judged = |step: &ReplayedStep| {
            step.picture
                .as_ref()
                .is_some_and(|it| check.judged.contains(it))
        };
        self.is_green()
            && self
                .steps
                .iter()
                .any(|step| step.by_eye && !is_judged(step))
    }

    /// Its colour, and the reason for it, in a sentence or two.
    pub fn account(&self) -> String {
        let failure = self.failed_step().map(|(number, step)| {
            let found = step.found.as_deref().unwrap_or_default();
            format!(" at step {number} ({}): {found}", step.words)
        });
        let failure = failure.unwrap_or_default();
        match self.colour {
            Colour::Green => "The check is green.".to_owned(),
            Colour::Refused => format!("The check is refused: {}.", self.note),
            Colour::Red => format!("The check is red{failure}\n{}", self.note),
            Colour::Flaky => {
                format!("The check is flaky. It was green once, and once red{failure}")
            }
        }
        .trim_end()
        .to_owned()
    }

    /// Its steps as a numbered list, for a model.
    pub fn listing(&self) -> String {
        let line = |(number, step): (usize, &ReplayedStep)| format!("{number}. {}", step.words);
        (1..)
            .zip(&self.steps)
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
