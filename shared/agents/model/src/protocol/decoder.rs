//! What the protocols' readers of streams share.

use std::collections::HashSet;

use serde_json::Value;

use super::output::Output;
use crate::{Billing, CallError};

/// Builds a reply from the data of a stream's events.
pub(crate) trait Decoder: Send {
    fn event(&mut self, data: &str) -> Result<Flow, CallError>;

    /// Fails unless the reply is complete. `taken` holds the call ids of earlier turns.
    fn finish(&mut self, taken: &HashSet<String>) -> Result<Output, CallError>;

    /// What the call cost, if the stream has shown that.
    fn billing(&self) -> Option<Billing>;
}

/// What one event did for the reply.
pub(crate) enum Flow {
    Waiting,
    Moved,
    Complete,
}

/// An event, which is always an object.
pub(super) fn parse(data: &str) -> Result<Value, CallError> {
    let object = serde_json::from_str(data)
        .map_err(|error| CallError::broken(format!("unreadable event: {error}")))?;
    Ok(Value::Object(object))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds a streamed fragment to a string.
pub(super) fn extend(whole: &mut Value, fragment: &Value) {
    match (whole, fragment) {
        (Value::String(whole), Value::String(fragment)) => whole.push_str(fragment),
        (whole, Value::String(_)) => *whole = fragment.clone(),
        _ => {}
    }
}

pub(super) fn unfinished() -> CallError {
    CallError::broken("the stream ended before the reply was complete")
}
