//! Why an attempt failed, what to do about it, and whether it may have cost money.

use std::{error::Error, iter, time::Duration};

use reqwest::header::HeaderMap;
use serde_json::Value;
use triyoke_domain::text::Mask;
use triyoke_transcript::Usage;

use crate::stated_wait::stated_wait;

const MAX_MESSAGE_CHARS: usize = 1000;
/// After a gateway's timeout, the model behind it may have run to the end.
const GATEWAY_TIMEOUTS: [u16; 2] = [504, 524];

const UNBOUND: [&str; 6] = [
    "bound to a different conversation",
    "cannot be modified",
    "invalid `signature`",
    "invalid_encrypted_content",
    "thought signature",
    "thought_signature",
];
const REFUSED: [&str; 6] = [
    "content filtering",
    "content_filter",
    "invalid_prompt",
    "policy_violation",
    "cyber_policy",
    "was flagged",
];
const QUOTA: [&str; 9] = [
    "insufficient_quota",
    "spend_limit",
    "spend limit",
    "billing_error",
    "credit_balance",
    "credit balance",
    "usage_limit",
    "usage limit",
    "insufficient credits",
];
const OVERFLOW: [&str; 11] = [
    "prompt is too long",
    "context_length",
    "context length",
    "context window",
    "context limit",
    "exceed_context_size",
    "context size",
    "request_too_large",
    "maximum number of tokens",
    "too many images",
    "too much media",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub kind: CallErrorKind,
    /// One line, with keys masked.
    pub message: String,
    pub billing: Billing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallErrorKind {
    /// The same request may well succeed later.
    Transient {
        retry_after: Option<Duration>,
    },
    /// As `Transient`, but everyone who uses this provider should slow down.
    RateLimited {
        retry_after: Option<Duration>,
    },
    /// Credit or a spending limit at the provider has run out.
    Quota,
    /// The history is too large, in tokens, bytes or images. A compacted one can succeed.
    Overflow,
    /// Thinking in the history belongs to another conversation. A history without it can succeed.
    Unbound,
    /// The provider objects to what the history says. Another history, or another model, can
    /// succeed.
    Refused,
    Auth,
    /// The request will never succeed unchanged.
    Invalid,
}

/// What a call cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Billing {
    None,
    Reported(Usage),
    /// The prompt's usage is exact. The output may be anything up to its limit.
    PromptOnly(Usage),
    /// Anything up to the worst case.
    Unknown,
}

impl CallError {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self {
            kind: CallErrorKind::Invalid,
            message: message.into(),
            billing: Billing::None,
        }
    }

    /// The request went out, and no complete answer came back.
    pub(crate) fn broken(message: impl Into<String>) -> Self {
        Self {
            kind: CallErrorKind::Transient { retry_after: None },
            message: message.into(),
            billing: Billing::Unknown,
        }
    }

    pub(crate) fn transport(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        let error = error.without_url();
        let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if unsent {
            let message =
                format!("cannot connect ({cause}); check the provider's base URL and the network");
            return Self {
                billing: Billing::None,
                ..Self::broken(message)
            };
        }
        Self::broken(format!("the connection broke: {cause}"))
    }

    /// From a response whose status is not a success.
    pub(crate) fn http(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let body =
            serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
        let (codes, text) = describe(&body);
        let retry_after = stated_wait(header, &text);
        let kind = match (
            classify(status, &codes, &text, retry_after),
            header("x-should-retry"),
        ) {
            (CallErrorKind::Invalid | CallErrorKind::Auth, Some("true")) => {
                CallErrorKind::Transient { retry_after }
            }
            (CallErrorKind::Transient { .. }, Some("false")) => CallErrorKind::Invalid,
            (CallErrorKind::RateLimited { .. }, Some("false")) => CallErrorKind::Quota,
            (kind, _) => kind,
        };
        let id = header("request-id")
            .or(header("x-request-id"))
            .map(|id| format!(" (request {id})"));
        let billing = if GATEWAY_TIMEOUTS.contains(&status) {
            Billing::Unknown
        } else {
            Billing::None
        };
        Self {
            kind,
            message: format!("HTTP {status}{codes}: {text}{}", id.unwrap_or_default()),
            billing,
        }
    }

    /// From an error inside a stream that began with HTTP 200. Before any output it is as free as
    /// an HTTP error.
    pub(crate) fn event(event: &Value, after_output: bool) -> Self {
        let (codes, text) = describe(event);
        let has = |words: &[&str]| words.iter().any(|word| codes.contains(word));
        let status = match event["error"]["code"].as_u64() {
            Some(status @ 400..600) => status as u16,
            _ if has(&["rate_limit", "slow_down", "too_many_requests"]) => 429,
            _ if has(&["authentication", "permission", "invalid_api_key"]) => 401,
            _ if has(&["invalid", "not_found", "policy"]) => 400,
            _ => 500,
        };
        let message = format!("error in the stream{codes}: {text}");
        let retry_after = stated_wait(|name| event["error"]["headers"][name].as_str(), &text);
        let billing = if after_output || GATEWAY_TIMEOUTS.contains(&status) {
            Billing::Unknown
        } else {
            Billing::None
        };
        Self {
            kind: classify(status, &codes, &text, retry_after),
            message,
            billing,
        }
    }

    /// Makes the message fit to show: the server wrote part of it.
    pub(crate) fn cleaned(mut self, mask: &Mask) -> Self {
        self.message = mask
            .apply(self.message)
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c })
            .take(MAX_MESSAGE_CHARS)
            .collect();
        self
    }
}

/// An error's codes, each after a space, and its text. Servers nest them in different ways.
fn describe(body: &Value) -> (String, String) {
    let body = body.get(0).unwrap_or(body);
    let error = body
        .get("error")
        .filter(|error| !error.is_null())
        .unwrap_or(body);
    let codes = [
        &error["type"],
        &error["code"],
        &error["details"]["error_code"],
    ];
    let codes = codes
        .iter()
        .filter_map(|code| code.as_str())
        .flat_map(|code| [" ", code])
        .collect();
    let text = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter's own message says only that a provider failed.
    let upstream = error["metadata"]["raw"]
        .as_str()
        .map(|raw| format!(": {raw}"))
        .unwrap_or_default();
    (codes, text + &upstream)
}

fn classify(status: u16, codes: &str, text: &str, retry_after: Option<Duration>) -> CallErrorKind {
    let words = format!("{codes} {text}").to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    match status {
        402 => CallErrorKind::Quota,
        _ if has(&QUOTA) => CallErrorKind::Quota,
        // One request that is larger than a minute's allowance fails however long it waits.
        429 if has(&["request too large"]) => CallErrorKind::Overflow,
        429 => CallErrorKind::RateLimited { retry_after },
        _ if has(&REFUSED) => CallErrorKind::Refused,
        401 | 403 => CallErrorKind::Auth,
        413 => CallErrorKind::Overflow,
        _ if has(&OVERFLOW) => CallErrorKind::Overflow,
        _ if has(&["image input is not supported"]) => CallErrorKind::Invalid,
        408 | 409 | 500.. => CallErrorKind::Transient { retry_after },
        _ if has(&UNBOUND) => CallErrorKind::Unbound,
        _ if has(&["image"]) && has(&["exceed", "too large", "at most", "could not process"]) => {
            CallErrorKind::Overflow
        }
        _ if has(&["api key"]) => CallErrorKind::Auth,
        _ => CallErrorKind::Invalid,
    }
}
