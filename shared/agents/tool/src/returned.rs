use bytes::Bytes;
use serde_json::json;
use triyoke_connection::SandboxError;
use triyoke_transcript::Fact;

/// The result of one call of a tool.
#[derive(Default)]
pub struct Returned {
    pub text: String,
    pub is_error: bool,
    /// Media type and file, within the model's limits.
    pub images: Vec<(String, Bytes)>,
    pub fact: Option<Fact>,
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
    pub fn or_refusal<E: From<SandboxError>>(
        result: Result<Self, SandboxError>,
    ) -> Result<Self, E> {
        match result {
            Err(SandboxError::Refused(why)) => Ok(Self::error(why)),
            other => Ok(other?),
        }
    }
}
