//! Reads a response within limits of time and size.

use std::{
    convert::Infallible,
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use humantime::format_duration;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use crate::{
    Billing, Failure,
    protocol::{Decoder, Flow},
};

const MAX_EVENT_BYTES: usize = 16 << 20;
/// Streams frame each token in up to 400 bytes.
const MAX_STREAM_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub idle: Duration,
    pub ping: Duration,
    pub overall: Duration,
}

/// Awaits `work`, or fails naming the setting that ran out.
pub(crate) async fn within<T>(limit: Duration, setting: &str, work: impl Future<Output = T>) -> Result<T, Failure> {
    timeout(limit, work).await.map_err(|_| timed_out(limit, setting))
}

/// Feeds the body's events to `decoder` until its reply is complete or the body ends.
pub(crate) async fn decode(
    body: impl Stream<Item = Result<Bytes, Failure>>,
    decoder: &mut dyn Decoder,
    timeouts: Timeouts,
) -> Result<(), Failure> {
    let (total, unparsed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let body = pin!(body);
    let guarded = stream::try_unfold(body, async |mut body| {
        let Some(chunk) = within(timeouts.idle, "idle_timeout", body.try_next()).await?? else { return Ok(None) };
        let exceeds = |count: &AtomicUsize, limit| count.fetch_add(chunk.len(), Relaxed) + chunk.len() > limit;
        if exceeds(&total, MAX_STREAM_BYTES) || exceeds(&unparsed, MAX_EVENT_BYTES) {
            return Err(too_large("the reply is over the limit of 16 MiB for an event or 128 MiB in all"));
        }
        Ok(Some((chunk, body)))
    });
    let mut events = pin!(SseByteStream::new(guarded));
    let mut moved = Instant::now();
    loop {
        let next = timeout(timeouts.ping.saturating_sub(moved.elapsed()), events.next()).await;
        let Some(event) = next.map_err(|_| timed_out(timeouts.ping, "ping_timeout"))? else { return Ok(()) };
        unparsed.store(0, Relaxed);
        let Some(data) = event.map_err(unreadable)?.data.filter(|data| !data.is_empty()) else { continue };
        match decoder.event(&data)? {
            Flow::Waiting => {}
            Flow::Moved => moved = Instant::now(),
            Flow::Complete => return Ok(()),
        }
    }
}

/// As [`decode`], for a body that is already in memory.
pub(crate) fn decode_buffered(body: Bytes, decoder: &mut dyn Decoder) {
    let mut events = SseByteStream::new(stream::iter([Ok::<_, Infallible>(body)]));
    while let Some(Some(Ok(event))) = events.next().now_or_never() {
        if event.data.is_some_and(|data| decoder.event(&data).is_err()) {
            return;
        }
    }
}

pub(crate) async fn collect(mut response: reqwest::Response, limit: usize) -> Result<Bytes, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Failure::transport)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(&format!("the response is over the limit of {limit} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

fn timed_out(limit: Duration, setting: &str) -> Failure {
    Failure::broken(format!("gave up waiting after {} (the model setting {setting})", format_duration(limit)))
}

fn too_large(message: &str) -> Failure {
    Failure { billing: Billing::Unknown, ..Failure::invalid(message) }
}

fn unreadable(error: sse_stream::Error) -> Failure {
    let own = match &error {
        sse_stream::Error::Body(cause) => cause.downcast_ref::<Failure>().cloned(),
        _ => None,
    };
    own.unwrap_or_else(|| Failure::broken(format!("unreadable stream: {error}")))
}
