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

    /// A valid job that builds. Tables are merged key by key, so a variant can switch one middleware part.
    pub fn apply(&self, job: &Job) -> Result<Job, JobError> {
        let mut merged = json!(job);
        merge(&mut merged, &json!(self));
        // What the variant's mode has no use for goes, unless the variant names it itself.
        for idle in read(&merged)?
            .idle_keys()
            .iter()
            .filter(|idle| !self.0.contains_key(idle.key))
        {
            merged[idle.key] = json!(Job::default())[idle.key].take();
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

/// Written out and read again, so that a misspelt key is explained as it is in any job.
fn read(job: &Value) -> Result<Job, JobError> {
    Job::parse(job.to_string().as_bytes(), Format::Json).map_err(without_position)
}

/// A line and column would point into text that nobody wrote.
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
            from.iter()
                .for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}
