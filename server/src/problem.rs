//! Errors as RFC 9457 problems.

use axum::{
    Json,
    body::to_bytes,
    http::{
        HeaderValue, StatusCode,
        header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use triyoke_client::{ErrorKind, ServiceError, wire};
use triyoke_domain::text::headline;

/// What a handler fails with. `?` makes one of a `RunsError`, a `JobError` or an
/// `ErrorKind::because`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(pub ServiceError);

impl Problem {
    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.0.kind.status()).expect("every kind has a real status")
    }
}

impl<E: Into<ServiceError>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let code = self.0.kind;
        let detail = headline(&self.0.detail, 1000);
        if status.is_server_error() {
            tracing::warn!(%status, detail, "a request failed");
        }
        let advice = match code {
            ErrorKind::Unauthorized => Some([(WWW_AUTHENTICATE, "Bearer")]),
            ErrorKind::Unavailable => Some([(RETRY_AFTER, "5")]),
            _ => None,
        };
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        let body = wire::Problem {
            r#type: "about:blank".to_owned(),
            title,
            status: status.as_u16(),
            detail,
            code,
        };
        (
            status,
            advice,
            [(CONTENT_TYPE, wire::PROBLEM_TYPE)],
            Json(body),
        )
            .into_response()
    }
}

/// Makes a problem of an error from the router or its extractors, which is plain text or has no
/// body.
pub(crate) async fn plain_error_as_problem(response: Response) -> Response {
    let is_plain = |value: &HeaderValue| value.as_bytes().starts_with(b"text/plain");
    if response.status().as_u16() < 400
        || !response.headers().get(CONTENT_TYPE).is_none_or(is_plain)
    {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = to_bytes(body, 4 << 10).await.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let error = match head.status {
        StatusCode::NOT_FOUND => {
            ErrorKind::NotFound.because("there is no such route; /openapi.json lists the routes")
        }
        StatusCode::METHOD_NOT_ALLOWED => {
            ErrorKind::WrongMethod.because("this route takes only the methods in Allow")
        }
        StatusCode::PAYLOAD_TOO_LARGE => ErrorKind::TooLarge.because(text),
        status if status.is_server_error() => ErrorKind::Internal.because(text),
        _ => ErrorKind::Malformed.because(text),
    };
    (
        head.headers
            .get(ALLOW)
            .map(|allowed| [(ALLOW, allowed.clone())]),
        Problem(error),
    )
        .into_response()
}
