//! What the server says to one request.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use crate::Usage;

#[derive(Default)]
#[must_use]
pub struct Answer {
    pub(crate) blocks: Vec<Content>,
    pub(crate) skips_thinking: bool,
    pub(crate) stop_reason: Option<String>,
    pub(crate) usage: Option<Usage>,
    pub(crate) interruption: Option<(usize, Ending)>,
    pub(crate) pace: Duration,
    pub(crate) delay: Duration,
    pub(crate) headers: Vec<(String, String)>,
    /// A status, a content type and a body that take the place of a message.
    pub(crate) fixed: Option<(u16, &'static str, String)>,
    pub(crate) later: Option<BoxFuture<'static, Answer>>,
}

/// How an interrupted stream goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The body ends cleanly.
    Close,
    /// The connection drops.
    Reset,
    /// Silence, with the connection held open.
    Stall,
    /// Pings for ever.
    Pings,
    /// An `overloaded_error` event.
    Overloaded,
}

pub(crate) enum Content {
    Text(String),
    Call { name: String, arguments: String },
}

impl Answer {
    /// A reply with no content at all.
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self {
            blocks: vec![Content::Text(text.into())],
            ..Self::default()
        }
    }

    pub fn call(name: impl Into<String>, input: Value) -> Self {
        Self::empty().and_call(name, input)
    }

    pub fn calls<N: Into<String>>(calls: impl IntoIterator<Item = (N, Value)>) -> Self {
        calls
            .into_iter()
            .fold(Self::empty(), |answer, (name, input)| {
                answer.and_call(name, input)
            })
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self {
            blocks: vec![Content::Call {
                name: name.into(),
                arguments: arguments.into(),
            }],
            ..Self::default()
        }
    }

    /// An HTTP error in the service's format; `kind` is such as `overloaded_error`.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::json(
            status,
            json!({"type": "error", "error": {"type": kind, "message": message}}),
        )
    }

    pub fn overloaded() -> Self {
        Self::error(529, "overloaded_error", "Overloaded")
    }

    pub fn rate_limited(retry_after: Duration) -> Self {
        Self::error(429, "rate_limit_error", "Rate limited")
            .header("retry-after", retry_after.as_secs_f64().to_string())
    }

    pub fn out_of_quota() -> Self {
        let details = json!({"error_code": "enforced_spend_limit_reached"});
        let error = json!({
            "type": "rate_limit_error",
            "message": "The spending limit is reached",
            "details": details,
        });
        Self::json(429, json!({"type": "error", "error": error}))
    }

    pub fn too_long() -> Self {
        Self::error(400, "invalid_request_error", "prompt is too long")
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self {
            fixed: Some((status, "application/json", body.to_string())),
            ..Self::default()
        }
    }

    /// HTTP 200 with exactly this event stream.
    pub fn raw(stream: impl Into<String>) -> Self {
        Self {
            fixed: Some((200, "text/event-stream", stream.into())),
            ..Self::default()
        }
    }

    /// Whatever `answer` gives. The client hears nothing until then, and `answer` is dropped if it
    /// hangs up.
    pub fn later(answer: impl Future<Output = Self> + Send + 'static) -> Self {
        Self {
            later: Some(answer.boxed()),
            ..Self::default()
        }
    }

    pub fn and_call(mut self, name: impl Into<String>, input: Value) -> Self {
        self.blocks.push(Content::Call {
            name: name.into(),
            arguments: input.to_string(),
        });
        self
    }

    /// The same answer with no thinking block. For a client that rewrites earlier messages, which a
    /// thinking block would forbid.
    pub fn without_thinking(self) -> Self {
        Self {
            skips_thinking: true,
            ..self
        }
    }

    /// Such as `max_tokens` or `refusal`.
    pub fn stop_reason(self, reason: impl Into<String>) -> Self {
        Self {
            stop_reason: Some(reason.into()),
            ..self
        }
    }

    /// Reports this in place of the server's own count.
    pub fn usage(self, usage: Usage) -> Self {
        Self {
            usage: Some(usage),
            ..self
        }
    }

    /// Sends at most `events` events, and never the final two.
    ///
    /// The order is `message_start`, four for the thinking block, four for each text or call, then
    /// the final two.
    pub fn interrupted(self, events: usize, ending: Ending) -> Self {
        Self {
            interruption: Some((events, ending)),
            ..self
        }
    }

    /// Waits before the response begins.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits before each event.
    pub fn pace(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}
