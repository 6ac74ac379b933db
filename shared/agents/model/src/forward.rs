//! Messages calls made by the app that is being built. The app is untrusted and never sees the key.

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Map, Value};

use crate::{
    Billing, CallError, Model, Protocol, Thinking,
    history::{HIDDEN_PROMPT_TOKENS, IMAGE_TOKENS},
    protocol::anthropic,
    stream::{self, within},
};

const MAX_RESPONSE_BYTES: usize = 32 << 20;
const DEFAULT_MAX_TOKENS: u64 = 4096;
/// Other fields could buy something that tokens do not count, such as a faster tier.
const PASSED: [&str; 9] = [
    "messages",
    "system",
    "tools",
    "tool_choice",
    "stream",
    "stop_sequences",
    "thinking",
    "output_config",
    "cache_control",
];
const SAMPLING: [&str; 3] = ["temperature", "top_p", "top_k"];

/// A request whose cost has a known bound.
#[derive(Clone, Debug)]
pub struct AppCall {
    /// A size that the prompt does not exceed, for reserving money.
    pub most_tokens: u64,
    /// What the app asked for.
    pub max_tokens: u64,
    body: Map<String, Value>,
}

/// The provider's answer, errors included, for the app.
#[derive(Clone, Debug)]
pub struct Forwarded {
    pub status: u16,
    pub content_type: String,
    pub body: Bytes,
    pub billing: Billing,
    /// What the answer amounts to, if it is an error or its stream holds one.
    pub failure: Option<CallError>,
}

impl AppCall {
    pub const MAX_BYTES: usize = 16 << 20;

    /// Refuses what could cost more than its size shows: server tools, PDFs and content fetched by
    /// URL.
    pub fn parse(body: &[u8]) -> Result<Self, CallError> {
        if body.len() > Self::MAX_BYTES {
            return Err(CallError::invalid(
                "the request is over the limit of 16 MiB",
            ));
        }
        let mut most_tokens = body.len() as u64 + HIDDEN_PROMPT_TOKENS;
        let mut body: Map<String, Value> = serde_json::from_slice(body).map_err(|error| {
            CallError::invalid(format!("the request is not a JSON object: {error}"))
        })?;
        let max_tokens = body
            .get("max_tokens")
            .and_then(Value::as_u64)
            .unwrap_or(DEFAULT_MAX_TOKENS);
        body.retain(|name, _| PASSED.contains(&name.as_str()) || SAMPLING.contains(&name.as_str()));
        let mut tools = body
            .get("tools")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        if tools.any(|tool| tool["type"].as_str().is_some_and(|kind| kind != "custom")) {
            return Err(CallError::invalid(
                "server tools are not available here; define the tool in the app",
            ));
        }
        bound_object(&mut body, &mut most_tokens)?;
        Ok(Self {
            most_tokens,
            max_tokens,
            body,
        })
    }
}

impl Model {
    /// Sends the app's call to this model, with at most `max_tokens`. A streamed answer is returned
    /// whole.
    pub async fn forward(&self, call: AppCall, max_tokens: u64) -> Result<Forwarded, CallError> {
        let info = self.info();
        if info.protocol != Protocol::Anthropic {
            return Err(self.explained(CallError::invalid(
                "an app's calls need a model on the anthropic protocol",
            )));
        }
        let mut body = call.body;
        body.insert("model".into(), info.name.clone().into());
        body.insert(
            "max_tokens".into(),
            self.limited(call.max_tokens.min(max_tokens)).into(),
        );
        if info.thinking == Thinking::Effort {
            // These models refuse sampling settings, and the app cannot know which model it gets.
            body.retain(|name, _| !SAMPLING.contains(&name.as_str()));
        }
        let exchange = within(
            self.timeouts.overall,
            "deadline",
            self.exchange(Value::Object(body)),
        )
        .await;
        exchange
            .flatten()
            .map_err(|failure| self.explained(failure))
    }

    async fn exchange(&self, request: Value) -> Result<Forwarded, CallError> {
        let response = self
            .post()
            .body(request.to_string())
            .send()
            .await
            .map_err(CallError::transport)?;
        let status = response.status();
        let headers = response.headers().clone();
        let content_type = headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or("application/json");
        let body = stream::collect(response, MAX_RESPONSE_BYTES).await?;
        let (reported, failure) = if !status.is_success() {
            (
                None,
                Some(CallError::http(status.as_u16(), &headers, &body)),
            )
        } else if content_type.starts_with("text/event-stream") {
            let mut decoder = Protocol::Anthropic.decoder(self.info().max_output);
            let failure = stream::decode_buffered(body.clone(), &mut *decoder).err();
            (decoder.billing(), failure)
        } else {
            let message: Value = serde_json::from_slice(&body).unwrap_or_default();
            (
                anthropic::usage(None, &message["usage"]).map(Billing::Reported),
                None,
            )
        };
        let billing = reported
            .or(failure.as_ref().map(|failure| failure.billing))
            .unwrap_or(Billing::Unknown);
        let text = String::from_utf8_lossy(&body).into_owned();
        let masked = self.mask().apply(text);
        Ok(Forwarded {
            status: status.as_u16(),
            content_type: content_type.into(),
            body: masked.into(),
            billing,
            failure: failure.map(|failure| self.explained(failure)),
        })
    }
}

fn bound(value: &mut Value, tokens: &mut u64) -> Result<(), CallError> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| bound(item, tokens)),
        Value::Object(object) => bound_object(object, tokens),
        _ => Ok(()),
    }
}

/// Counts images by their pixels' cost, not their bytes, and keeps cache writes at the five-minute
/// price.
fn bound_object(object: &mut Map<String, Value>, tokens: &mut u64) -> Result<(), CallError> {
    if let Some(Value::Object(mark)) = object.get_mut("cache_control") {
        mark.remove("ttl");
    }
    if let Some(source) = object.get("source") {
        match (
            object.get("type").and_then(Value::as_str),
            source["type"].as_str(),
            source["data"].as_str(),
        ) {
            (Some("image"), Some("base64"), Some(data)) => {
                *tokens = *tokens - data.len() as u64 + IMAGE_TOKENS
            }
            (Some("document"), Some("text" | "content"), _) => {}
            (Some("image" | "document"), ..) => {
                return Err(CallError::invalid(
                    "PDFs, files and URLs are not available here; send text or base64 images",
                ));
            }
            _ => {}
        }
    }
    // A tool's arguments and schema are plain text to the model, whatever they look like.
    let mut nested = object.iter_mut().filter(|(name, _)| {
        ["messages", "system", "tools", "content", "source"].contains(&name.as_str())
    });
    nested.try_for_each(|(_, value)| bound(value, tokens))
}
