//! What the loop needs of a tool.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_step::Result;
use triyoke_tool::Returned;
use triyoke_transcript::{CallResult, Fact, ToolSpec};

use crate::memory::Memory;

/// Something that a model can call.
///
/// A mistake of the model's is a [`Returned`] error, which it reads. An `Err` interrupts the step.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned>;

    fn name(&self) -> String {
        self.spec().name
    }
}

/// What a call may know of its conversation.
pub struct ToolContext<'a> {
    /// As of the turn before, so it holds only what the model has seen.
    pub memory: &'a Memory,
    /// The results of this reply's earlier calls.
    pub earlier: &'a [CallResult],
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
