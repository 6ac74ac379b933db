//! Limits on every request, and headers on every answer.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{
        HeaderName, HeaderValue,
        header::{
            CACHE_CONTROL, CONTENT_SECURITY_POLICY, EXPECT, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
        },
    },
    middleware::Next,
    response::Response,
};
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use tokio::time::timeout;
use triyoke_client::ErrorKind;

use crate::Problem;

/// A body up to this size is read to its end before it is refused, since most clients read no
/// answer until then.
const MAX_DISCARDED_BYTES: usize = 64 << 20;

/// Pages state a policy of their own. Under this one, nothing that is opened in a browser can run
/// or load anything.
const INERT: &str = "default-src 'none'; frame-ancestors 'none'; sandbox";

/// Reads the whole body first, so that no handler waits on a client or starts on half a request.
pub(crate) async fn read_body(
    State((limit, time_limit)): State<(usize, Duration)>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let tolerated = if head.headers.contains_key(EXPECT) {
        limit
    } else {
        MAX_DISCARDED_BYTES
    };
    if body.size_hint().lower() > tolerated as u64 {
        return Err(too_large(limit));
    }
    let too_slow = |_| {
        ErrorKind::TooSlow.because(format!(
            "the body did not arrive within {time_limit:?}; send it again"
        ))
    };
    let bytes = timeout(time_limit, collect(body, limit))
        .await
        .map_err(too_slow)??;
    Ok(next.run(Request::from_parts(head, bytes.into())).await)
}

pub(crate) async fn answer_in_time(
    State(time_limit): State<Duration>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let late = |_| {
        format!(
            "no answer was ready within {time_limit:?}, and a change may or may not have been made; try again"
        )
    };
    Ok(timeout(time_limit, next.run(request))
        .await
        .map_err(|it| ErrorKind::Unavailable.because(late(it)))?)
}

pub(crate) async fn add_safe_headers(mut response: Response) -> Response {
    let defaults = [
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, INERT),
        (
            HeaderName::from_static("cross-origin-resource-policy"),
            "same-origin",
        ),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in defaults {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn collect(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let broken = |error| ErrorKind::Malformed.because(format!("the body broke off: {error}"));
    let mut chunks = body.into_data_stream();
    let mut kept = BytesMut::new();
    let mut seen = 0;
    while seen <= MAX_DISCARDED_BYTES
        && let Some(chunk) = chunks.try_next().await.map_err(broken)?
    {
        seen += chunk.len();
        if seen <= limit {
            kept.extend_from_slice(&chunk);
        }
    }
    if seen > limit {
        Err(too_large(limit))
    } else {
        Ok(kept.freeze())
    }
}

pub(crate) fn too_large(limit: usize) -> Problem {
    ErrorKind::TooLarge
        .because(format!(
            "the body is larger than {} KiB; shorten it",
            limit >> 10
        ))
        .into()
}
