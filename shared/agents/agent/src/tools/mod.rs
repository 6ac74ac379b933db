//! What agents can do.

mod browser;
mod files;
mod shell;
mod submit;

use async_trait::async_trait;
pub use browser::BrowserTool;
use bytes::Bytes;
pub use files::{EditFile, ReadFile, WriteFile};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use shell::{Bash, JobTool};
pub use submit::{Submit, criteria_schema};
use triyoke_connection::SandboxError;
use triyoke_domain::{CheckStep, EvidenceKind};
pub use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use crate::{Memory, Result};
use triyoke_transcript::{CallResult, Fact};

/// A mistake of the model's is a [`Returned`] error, which it reads. An `Err` interrupts the step.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned>;

    fn name(&self) -> String {
        self.spec().name
    }
}

pub struct ToolContext<'a> {
    /// As of the turn before, so a call can cite only what the model has seen.
    pub memory: &'a Memory,
    /// The results of this reply's earlier calls.
    pub earlier: &'a [CallResult],
}

#[derive(Default)]
pub struct Returned {
    pub text: String,
    pub is_error: bool,
    /// Media type and file, within the model's limits.
    pub images: Vec<(String, Bytes)>,
    pub evidence: Option<EvidenceKind>,
    pub repeat: Option<CheckStep>,
    pub fact: Option<Fact>,
}

/// Reads a tool's arguments, or returns from the tool with what is wrong with them.
#[macro_export]
macro_rules! arguments {
    ($input:expr) => {
        match $crate::tools::parse($input) {
            Ok(arguments) => arguments,
            Err(problem) => return Ok($crate::tools::Returned::error(problem)),
        }
    };
}

/// Looking, but not touching.
pub fn for_reading(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    vec![
        Box::new(Bash(workspace.clone())),
        Box::new(ReadFile(workspace.clone())),
    ]
}

pub fn for_testing(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    let more: [Box<dyn Tool>; 2] = [
        Box::new(JobTool(workspace.clone())),
        Box::new(BrowserTool(workspace.clone())),
    ];
    for_reading(workspace).into_iter().chain(more).collect()
}

pub fn for_building(workspace: &Workspace) -> Vec<Box<dyn Tool>> {
    let more: [Box<dyn Tool>; 2] = [
        Box::new(WriteFile(workspace.clone())),
        Box::new(EditFile(workspace.clone())),
    ];
    for_testing(workspace).into_iter().chain(more).collect()
}

pub fn spec(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        schema,
    }
}

pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(input)
        .map_err(|error| format!("Nothing was done. The arguments are wrong: {error}."))
}

impl ToolContext<'_> {
    /// All that has been recorded, by this reply's earlier calls too.
    pub fn recorded(&self) -> impl Iterator<Item = &Value> {
        let just_now = self.earlier.iter().filter_map(|result| match &result.fact {
            Some(Fact::Recorded { value, .. }) => Some(value),
            _ => None,
        });
        self.memory.recorded.iter().chain(just_now)
    }
}

impl Returned {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::text(text)
        }
    }

    /// Ends the conversation with `value`.
    pub fn submitted(value: &impl serde::Serialize) -> Self {
        Self::text("Accepted.").with_fact(Fact::Submitted(json!(value)))
    }

    pub fn with_fact(self, fact: Fact) -> Self {
        Self {
            fact: Some(fact),
            ..self
        }
    }

    /// Passes a sandbox's refusal on to the model, and anything worse up to the runtime.
    pub(crate) fn or_refusal(result: Result<Self, SandboxError>) -> Result<Self> {
        match result {
            Err(SandboxError::Refused(why)) => Ok(Self::error(why)),
            other => Ok(other?),
        }
    }
}
