use std::marker::PhantomData;

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use triyoke_transcript::ToolSpec;

use super::{Returned, Tool, ToolContext, spec};
use crate::{Result, arguments};

/// A `submit` whose arguments a pure function accepts, or sends back with the reason.
pub struct Submit<I, F> {
    spec: ToolSpec,
    accept: F,
    input: PhantomData<fn(I)>,
}

impl<I, O, F> Submit<I, F>
where
    I: DeserializeOwned + 'static,
    O: Serialize,
    F: Fn(I, &ToolContext<'_>) -> Result<O, String> + Send + Sync + 'static,
{
    pub fn boxed(
        description: &str,
        properties: Value,
        required: &[&str],
        accept: F,
    ) -> Box<dyn Tool> {
        Box::new(Self {
            spec: spec("submit", description, properties, required),
            accept,
            input: PhantomData,
        })
    }
}

#[async_trait]
impl<I, O, F> Tool for Submit<I, F>
where
    I: DeserializeOwned,
    O: Serialize,
    F: Fn(I, &ToolContext<'_>) -> Result<O, String> + Send + Sync,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, input: &Value, context: &ToolContext<'_>) -> Result<Returned> {
        Ok(match (self.accept)(arguments!(input), context) {
            Ok(accepted) => Returned::submitted(&accepted),
            Err(problem) => Returned::error(format!("Not accepted: {problem}.")),
        })
    }
}

/// The schema of a list of criteria.
pub fn criteria_schema() -> Value {
    json!({"type": "array", "items": {"type": "object", "required": ["id", "story", "text"], "properties": {
        "id": {"type": "string", "description": "C1, C2 and so on."},
        "story": {"type": "string", "description": "The feature that it belongs to, in a few words."},
        "text": {"type": "string", "description": "What the tester does, and what must then be true."},
        "interface": {"type": "boolean", "description": "True by default. False only if it can be shown without a browser."},
    }}})
}
