//! Reads bodies, queries and headers, with errors that name the key at fault.

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, request::Parts},
};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use triyoke_client::{ErrorKind, wire};
use triyoke_domain::{
    Origin,
    job::{Format, size_limit},
    text::{headline, suggest_nearest},
};

use super::describe::{Describe, Operation};
use crate::{AppState, Caller, Problem, bounds::too_large};

const REFUSED: &str = "A value is of the wrong type, or breaks a rule or a limit";

/// A request's body, read as JSON whatever the content type says, since `curl -d` calls it a form. No body at all is `{}`.
pub(super) struct Body<T>(pub T);

pub(crate) struct Query<T>(pub T);

/// The caller's tenant, with the request's idempotency key and trace.
pub(super) struct Submitter(pub Origin);

impl<T: DeserializeOwned + Serialize> FromRequest<AppState> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &AppState) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|error| ErrorKind::Malformed.because(error))?;
        let limit = size_limit(&bytes);
        if bytes.len() > limit {
            return Err(too_large(limit));
        }
        let bytes = if bytes.is_empty() { &b"{}"[..] } else { &bytes };
        let not_json =
            |error| ErrorKind::Malformed.because(format!("the body is not JSON: {error}"));
        let sent: Value = Format::Json.parse(bytes).map_err(not_json)?;
        let read: T = Format::Json.parse(bytes)?;
        match wrong_shape("the body", &sent, &json!(read)) {
            Some(complaint) => Err(ErrorKind::Refused.because(complaint).into()),
            None => Ok(Self(read)),
        }
    }
}

impl<T: DeserializeOwned> FromRequestParts<AppState> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Problem> {
        let query = parts.uri.query().unwrap_or_default().as_bytes();
        let refuse = |problem: String| {
            ErrorKind::Refused.because(format!("query: {}", suggest_nearest(&problem)))
        };
        // An unset shell variable must not quietly turn a filter off.
        if let Some((key, _)) =
            url::form_urlencoded::parse(query).find(|(_, value)| value.is_empty())
        {
            return Err(refuse(format!(
                "`{}` has no value; give one or leave it out",
                headline(&key, 60)
            ))
            .into());
        }
        let read =
            serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(query));
        Ok(Self(read.map_err(|error| refuse(error.to_string()))?))
    }
}

impl FromRequestParts<AppState> for Submitter {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        let origin = Caller::from_request_parts(parts, state).await?.origin();
        let idempotency_key = header(&parts.headers, wire::IDEMPOTENCY_KEY)?.map(str::to_owned);
        // By W3C Trace Context, a faulty header starts a new trace and fails nothing.
        let traceparent = header(&parts.headers, wire::TRACEPARENT)
            .ok()
            .flatten()
            .filter(|it| Origin::is_traceparent(it));
        Ok(Self(Origin {
            idempotency_key,
            traceparent: traceparent.map(str::to_owned),
            ..origin
        }))
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Problem> {
    let text = headers
        .get(name)
        .map(|value| str::from_utf8(value.as_bytes()))
        .transpose();
    Ok(text.map_err(|_| ErrorKind::Refused.because(format!("{name} must be UTF-8")))?)
}

pub(super) fn page_size(asked: Option<usize>, usual: usize, most: usize) -> Result<usize, Problem> {
    let size = Some(asked.unwrap_or(usual)).filter(|size| (1..=most).contains(size));
    Ok(size.ok_or_else(|| {
        ErrorKind::Refused.because(format!("query: limit must be from 1 to {most}"))
    })?)
}

/// Names the first value that was sent in a shape that the schema does not allow.
///
/// Serde also reads a struct from a list, by position, and a name from an object. The schema
/// promises neither.
fn wrong_shape(name: &str, sent: &Value, read: &Value) -> Option<String> {
    match (sent, read) {
        (Value::Array(_), Value::Object(_)) => {
            Some(format!("{name} must be an object, not a list"))
        }
        (Value::Object(_), Value::String(_)) => {
            Some(format!("{name} must be a string, not an object"))
        }
        (Value::Object(sent), Value::Object(read)) => sent
            .iter()
            .find_map(|(key, sent)| wrong_shape(key, sent, read.get(key)?)),
        (Value::Array(sent), Value::Array(read)) => sent
            .iter()
            .zip(read)
            .find_map(|(sent, read)| wrong_shape(name, sent, read)),
        _ => None,
    }
}

impl<T: JsonSchema + DeserializeOwned> Describe for Body<T> {
    fn describe(operation: &mut Operation) {
        let required = serde_json::from_str::<T>("{}").is_err();
        operation.body = Some(json!({ "required": required, "content": operation.json::<T>() }));
        operation.fail(ErrorKind::TooSlow, "The body came too slowly");
        operation.fail(ErrorKind::TooLarge, "The body is too large");
        operation.fail(ErrorKind::Refused, REFUSED);
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.fields::<T>("query");
        operation.fail(ErrorKind::Refused, REFUSED);
    }
}

impl Describe for Submitter {
    fn describe(operation: &mut Operation) {
        let key = json!({ "type": "string", "minLength": 1, "maxLength": 255 });
        operation.header(
            wire::IDEMPOTENCY_KEY,
            "Submissions of one tenant with one key make one run.",
            key,
        );
        operation.header(
            wire::TRACEPARENT,
            "The W3C trace that the run joins.",
            json!({ "type": "string" }),
        );
    }
}
