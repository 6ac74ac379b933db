//! Answers the first attempt to finish with a call to verify.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_step::Result;
use triyoke_transcript::{Fact, ToolSpec};

use crate::tools::{Returned, Tool, ToolContext};

/// A `submit` that shows `text` in place of its first result.
pub struct Checklist {
    pub submit: Box<dyn Tool>,
    /// None switches it off.
    pub text: Option<String>,
}

#[async_trait]
impl Tool for Checklist {
    fn spec(&self) -> ToolSpec {
        let mut spec = self.submit.spec();
        if self.text.is_some() {
            spec.description += " The first call is answered with a last checklist.";
        }
        spec
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        match self
            .text
            .as_ref()
            .filter(|_| !context.memory.checklist_shown)
        {
            Some(text) => Ok(Returned::text(text).with_fact(Fact::ChecklistShown)),
            None => self.submit.call(input, context).await,
        }
    }
}
