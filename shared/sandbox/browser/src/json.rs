//! Reads the JSON that Chromium sends.

use serde_json::Value;

/// The text in `value`, or an empty one if it holds something else.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
