//! The qualities on which the app as a whole is graded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_THRESHOLD: f64 = 7.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RubricLine {
    pub name: String,
    /// The question that the score answers. Its wording steers the generator too.
    pub asks: String,
    /// The line's share of the overall score, which ranks design rounds.
    #[serde(default = "usual_weight")]
    pub weight: f64,
    #[serde(default)]
    pub threshold: Option<f64>,
}

/// A job's rubric with every threshold settled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rubric(pub Vec<RubricLine>);

impl RubricLine {
    pub fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(DEFAULT_THRESHOLD)
    }
}

fn usual_weight() -> f64 {
    1.0
}
