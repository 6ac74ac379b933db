//! What agents make of other runs' transcripts.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RunId, Variant};

/// One turn of one run. Turns count from 1 within their step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Citation {
    pub run: RunId,
    pub step: String,
    pub turn: usize,
}

/// Something that went wrong in one run. Each of its turns exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub problem: String,
    pub turns: Vec<Citation>,
    pub remedy: String,
}

/// What findings have in common. Each of its turns exists, and its variant is valid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub title: String,
    pub explanation: String,
    pub turns: Vec<Citation>,
    /// The change to try, in words.
    pub change: String,
    /// The same change for `triyoke compare`, unless no job can express it.
    pub variant: Option<Variant>,
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} turn {}", self.run, self.step, self.turn)
    }
}
