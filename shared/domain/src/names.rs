//! The identifiers that every crate shares.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch, by the store's clock.
pub type Millis = i64;

/// The hash under which a run keeps some bytes.
pub type BlobHash = String;

/// Safe in keys, paths, labels and URLs: 1 to 40 lowercase letters and digits.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct RunId(#[schemars(regex(pattern = "^[a-z0-9]{1,40}$"))] String);

/// A step's name is unique within its run, and the same whenever the run is replayed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId {
    pub run: RunId,
    pub name: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Planner,
    Generator,
    Evaluator,
}

impl RunId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn step(&self, name: &str) -> StepId {
        StepId {
            run: self.clone(),
            name: name.to_owned(),
        }
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let fits = (1..=40).contains(&text.len())
            && text
                .bytes()
                .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
        if fits {
            Ok(Self(text))
        } else {
            Err("a run id is up to 40 lowercase letters and digits".to_owned())
        }
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.run, self.name)
    }
}

impl FromStr for StepId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (run, name) = text.split_once('/').ok_or("a step id is RUN/NAME")?;
        Ok(run.parse::<RunId>()?.step(name))
    }
}

impl Role {
    pub const ALL: [Role; 3] = [Role::Planner, Role::Generator, Role::Evaluator];

    pub fn as_str(self) -> &'static str {
        match self {
            Role::Planner => "planner",
            Role::Generator => "generator",
            Role::Evaluator => "evaluator",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
