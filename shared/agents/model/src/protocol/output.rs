//! The rules that make any provider's output safe to run and to send back.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::{History, ModelInfo};
use triyoke_transcript::{Raw, Reply, Stop, ToolCall, ToolSpec, Usage};

const CUT_OFF: &str = "The reply reached its token limit and was cut off, so none of its calls ran. \
    Send less at a time: split a large file into several smaller writes or edits.";

/// A reply in the making.
pub(crate) struct Output {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The provider's own form, with each call's id and arguments as in `calls`.
    pub items: Vec<Value>,
    pub stop: Stop,
    usage: Option<Usage>,
}

impl Output {
    pub fn new(stop: Stop, usage: Option<Usage>) -> Self {
        // No real prompt is empty: a server that counts nothing has reported nothing.
        let usage = usage.filter(|usage| usage.prompt() > 0);
        Self {
            text: String::new(),
            calls: Vec::new(),
            items: Vec::new(),
            stop,
            usage,
        }
    }

    pub fn say(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
    }

    /// Records a call with a unique id, a plain name and an object for its arguments, whatever the
    /// model sent.
    pub fn call(
        &mut self,
        id: &str,
        name: &str,
        arguments: &str,
        taken: &HashSet<String>,
    ) -> &ToolCall {
        let is_free = |id: &String| {
            !id.is_empty() && !taken.contains(id) && self.calls.iter().all(|call| call.id != *id)
        };
        let spare = (taken.len() + self.calls.len()..).map(|n| format!("call{n:05}"));
        let id = [id.to_owned()]
            .into_iter()
            .chain(spare)
            .find(is_free)
            .expect("there is no end of spare ids");
        let parsed = if arguments.trim().is_empty() {
            Ok(Map::new())
        } else {
            serde_json::from_str(arguments)
        };
        let malformed = match &parsed {
            _ if self.stop == Stop::Truncated => Some(CUT_OFF.into()),
            Err(error) => Some(format!(
                "The arguments were not a JSON object ({error}), so the call did not run."
            )),
            Ok(_) if name.is_empty() => Some("The call named no tool, so it did not run.".into()),
            Ok(_) => None,
        };
        let name = if name.is_empty() {
            "unnamed".into()
        } else {
            ToolSpec::plain_name(name)
        };
        self.calls.push(ToolCall {
            id,
            name,
            input: Value::Object(parsed.unwrap_or_default()),
            malformed,
        });
        &self.calls[self.calls.len() - 1]
    }

    pub fn into_reply(self, model: &ModelInfo, history: &History) -> Reply {
        let undercount = self.usage.and_then(|usage| history.undercount(&usage));
        let stop = match self.stop {
            Stop::Finished | Stop::Paused if !self.calls.is_empty() => Stop::ToolUse,
            stop => stop,
        };
        let bare = Reply {
            stop,
            usage: self.usage,
            model: model.id(),
            undercount,
            ..Reply::default()
        };
        // Thinking with nothing after it is refused when it comes back.
        if matches!(bare.stop, Stop::Refused(_))
            || (self.text.trim().is_empty() && self.calls.is_empty())
        {
            return bare;
        }
        let raw = Some(Raw {
            origin: model.origin(),
            items: joined(&self.items),
        });
        Reply {
            text: self.text,
            calls: self.calls,
            raw,
            ..bare
        }
    }
}

pub(super) fn joined(items: &[Value]) -> String {
    items
        .iter()
        .map(Value::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

/// A call's arguments as the OpenAI protocols take them back: the model's own spelling, unless that
/// is not JSON.
pub(super) fn replayable(call: &ToolCall, written: &str) -> Value {
    if call.malformed.is_some() || written.trim().is_empty() {
        call.input.to_string().into()
    } else {
        written.into()
    }
}

/// Usage from a protocol whose prompt count includes the cached tokens.
pub(super) fn inclusive_usage(prompt: &Value, details: &Value, output: &Value) -> Option<Usage> {
    let count = |name: &str| details[name].as_u64().unwrap_or(0);
    let cache_read = count("cached_tokens");
    let cache_write = count("cache_write_tokens");
    let input = prompt
        .as_u64()?
        .saturating_sub(cache_read)
        .saturating_sub(cache_write);
    Some(Usage {
        input,
        cache_read,
        cache_write,
        output: output.as_u64()?,
        ..Usage::default()
    })
}

/// The cost that OpenRouter states, in micro-dollars. With the user's own key, the upstream bills
/// its part apart.
pub(super) fn billed(counts: &Value) -> Option<u64> {
    let upstream = counts["cost_details"]["upstream_inference_cost"]
        .as_f64()
        .filter(|_| counts["is_byok"] == true);
    Some(((counts["cost"].as_f64()? + upstream.unwrap_or(0.0)) * 1e6).round() as u64)
}
