use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use triyoke_step::Result;
use triyoke_tool::{Schema, arguments};
use triyoke_transcript::ToolSpec;

use super::{Returned, Tool, ToolContext};

/// A `submit` whose arguments a pure function accepts, or sends back with the reason.
pub struct Submit<I, F> {
    spec: ToolSpec,
    accept: F,
    input: PhantomData<fn(I)>,
}

impl<I, O, F> Submit<I, F>
where
    I: DeserializeOwned + JsonSchema + 'static,
    O: Serialize,
    F: Fn(I, &ToolContext<'_>) -> Result<O, String> + Send + Sync + 'static,
{
    pub fn boxed(description: &str, accept: F) -> Box<dyn Tool> {
        Self::adapted(description, |schema| schema, accept)
    }

    /// For arguments that differ from step to step. `adapt` fits their schema to this one.
    pub fn adapted(
        description: &str,
        adapt: impl FnOnce(Schema) -> Schema,
        accept: F,
    ) -> Box<dyn Tool> {
        Box::new(Self {
            spec: adapt(Schema::of::<I>()).into_spec("submit", description),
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
