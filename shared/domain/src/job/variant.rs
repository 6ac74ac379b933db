//! A part of a job that changes how the harness works, and never what it is asked to build.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Format, Job, JobError, limits::require};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variant(pub Map<String, Value>);

impl Variant {
    pub const KEYS: [&str; 17] = [
        "mode",
        "model",
        "planner",
        "generator",
        "evaluator",
        "middleware",
        "prompts",
        "stack",
        "rubric",
        "threshold",
        "thresholds",
        "ai_features",
        "max_rounds",
        "max_parallel",
        "max_usd",
        "max_tokens",
        "max_time",
    ];

    /// `job` with this variant's keys, which must be valid and build an app.
    /// Tables are merged key by key, so a variant can switch one middleware part.
    pub fn apply(&self, job: &Job) -> Result<Job, JobError> {
        let mut merged = json!(job);
        merge(&mut merged, &json!(self));
        // What the variant's mode has no use for goes, unless the variant names it itself.
        for unused in read(&merged)?
            .unused_keys()
            .iter()
            .filter(|unused| !self.0.contains_key(unused.key))
        {
            merged[unused.key] = json!(Job::default())[unused.key].take();
        }
        let varied = read(&merged)?;
        if let Some(key) = self
            .0
            .keys()
            .find(|key| !Self::KEYS.contains(&key.as_str()))
        {
            return Err(JobError(format!(
                "a variant cannot set `{key}`; it may set {}",
                Self::KEYS.join(", ")
            )));
        }
        require(
            varied.mode.builds(),
            format!(
                "mode {} builds no app, so it cannot be compared",
                varied.mode
            ),
        )?;
        varied.validate().map(|()| varied)
    }
}

/// The value as a job. It is written out and read again, so that a misspelt key is explained as it
/// is in any job.
fn read(job: &Value) -> Result<Job, JobError> {
    Job::parse(job.to_string().as_bytes(), Format::Json).map_err(without_position)
}

/// The error without its line and column, which would point into text that nobody wrote.
fn without_position(JobError(message): JobError) -> JobError {
    JobError(
        message
            .rsplit_once(" at line ")
            .map_or(message.as_str(), |(problem, _)| problem)
            .to_owned(),
    )
}

fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => *into = from.clone(),
    }
}
