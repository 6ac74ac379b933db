//! Answers the first attempt to finish with a call to verify.

use async_trait::async_trait;
use serde_json::Value;
use triyoke_transcript::ToolSpec;

use crate::{
    Result,
    tools::{Returned, Tool, ToolContext},
};
use triyoke_transcript::Fact;

pub struct Checklist {
    pub submit: Box<dyn Tool>,
    /// None switches it off.
    pub text: Option<String>,
}

#[async_trait]
impl Tool for Checklist {
    fn spec(&self) -> ToolSpec {
        let mut spec = self.submit.spec();
        spec.description.extend(
            self.text
                .as_ref()
                .map(|_| " The first call is answered with a last checklist."),
        );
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
