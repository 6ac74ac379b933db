//! The parts of a message, in a form that every provider accepts.

use std::borrow::Cow;

use crate::{Part, ToolResult, wire::Wire};

/// Stands in for a blank result, which providers refuse.
const EMPTY_RESULT: &str = "(no output)";

pub(super) fn text(text: &str) -> Cow<'static, Part> {
    Cow::Owned(Part::Text(text.into()))
}

/// A result's parts, never none. `flag_error` is for protocols that have no field to say so.
pub(super) fn result_parts<'a>(
    wire: &Wire,
    result: &'a ToolResult,
    flag_error: bool,
) -> Vec<Cow<'a, Part>> {
    let mut parts = wire.sendable(&result.parts);
    if parts.is_empty() {
        parts.push(text(EMPTY_RESULT));
    }
    if flag_error && result.is_error {
        parts.insert(0, text("Error:"));
    }
    parts
}

/// The parts as one string, if all of them are text. Small servers accept nothing else.
pub(super) fn plain(parts: &[Cow<Part>]) -> Option<String> {
    let texts = parts.iter().map(|part| match &**part {
        Part::Text(text) => Some(text.as_str()),
        Part::Image(_) => None,
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n\n"))
}
