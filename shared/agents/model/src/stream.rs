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
    Billing, CallError,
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
pub(crate) async fn within<T>(
    limit: Duration,
    setting: &str,
    work: impl Future<Output = T>,
) -> Result<T, CallError> {
    timeout(limit, work)
        .await
        .map_err(|_| timed_out(limit, setting))
}

/// Feeds the body's events to `decoder` until its reply is complete or the body ends.
pub(crate) async fn decode(
    body: impl Stream<Item = Result<Bytes, CallError>> + Send,
    decoder: &mut dyn Decoder,
    timeouts: Timeouts,
) -> Result<(), CallError> {
    let total = &AtomicUsize::new(0);
    let unparsed = &AtomicUsize::new(0);
    let guarded = stream::try_unfold(Box::pin(body), move |mut body| async move {
        let Some(chunk) = within(timeouts.idle, "idle_timeout", body.try_next()).await?? else {
            return Ok(None);
        };
        let exceeds = |count: &AtomicUsize, limit| {
            count.fetch_add(chunk.len(), Relaxed) + chunk.len() > limit
        };
        if exceeds(total, MAX_STREAM_BYTES) || exceeds(unparsed, MAX_EVENT_BYTES) {
            return Err(too_large(
                "the reply is over the limit of 16 MiB for an event or 128 MiB in all",
            ));
        }
        Ok(Some((chunk, body)))
    });
    let mut events = pin!(SseByteStream::new(guarded.boxed()));
    let mut moved = Instant::now();
    loop {
        let next = timeout(timeouts.ping.saturating_sub(moved.elapsed()), events.next()).await;
        let Some(event) = next.map_err(|_| timed_out(timeouts.ping, "ping_timeout"))? else {
            return Ok(());
        };
        unparsed.store(0, Relaxed);
        let Some(data) = event
            .map_err(unreadable)?
            .data
            .filter(|data| !data.is_empty())
        else {
            continue;
        };
        match decoder.event(&data)? {
            Flow::Waiting => {}
            Flow::Moved => moved = Instant::now(),
            Flow::Complete => return Ok(()),
        }
    }
}

/// As [`decode`], for a body that is already in memory.
pub(crate) fn decode_buffered(body: Bytes, decoder: &mut dyn Decoder) -> Result<(), CallError> {
    let mut events = SseByteStream::new(stream::iter([Ok::<_, Infallible>(body)]));
    while let Some(Some(Ok(event))) = events.next().now_or_never() {
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            decoder.event(&data)?;
        }
    }
    Ok(())
}

pub(crate) async fn collect(
    mut response: reqwest::Response,
    limit: usize,
) -> Result<Bytes, CallError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(CallError::transport)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(&format!(
                "the response is over the limit of {limit} bytes"
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

fn timed_out(limit: Duration, setting: &str) -> CallError {
    CallError::broken(format!(
        "gave up waiting after {} (the model setting {setting})",
        format_duration(limit)
    ))
}

fn too_large(message: &str) -> CallError {
    CallError {
        billing: Billing::Unknown,
        ..CallError::invalid(message)
    }
}

fn unreadable(error: sse_stream::Error) -> CallError {
    let own = match &error {
        sse_stream::Error::Body(cause) => cause.downcast_ref::<CallError>().cloned(),
        _ => None,
    };
    own.unwrap_or_else(|| CallError::broken(format!("unreadable stream: {error}")))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;
    use crate::Protocol;

    fn protocols() -> impl Strategy<Value = Protocol> {
        select(vec![
            Protocol::Anthropic,
            Protocol::Responses,
            Protocol::Chat,
        ])
    }

    /// A reply that says `text` and passes it to a call. It is complete only with its last event.
    fn events(protocol: Protocol, text: &str) -> Vec<Value> {
        let arguments = json!({"text": text}).to_string();
        let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let delta =
            |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let done = |item| json!({"type": "response.output_item.done", "item": item});
        let chunk = |delta| json!({"choices": [{"delta": delta}]});
        match protocol {
            Protocol::Anthropic => vec![
                json!({
                    "type": "content_block_start",
                    "index": 0,
                    "content_block": {"type": "text", "text": ""},
                }),
                delta(0, json!({"type": "text_delta", "text": text})),
                json!({
                    "type": "content_block_start",
                    "index": 1,
                    "content_block": {"type": "tool_use", "name": "f"},
                }),
                delta(1, json!({"type": "input_json_delta", "partial_json": head})),
                json!({"type": "from_the_future"}),
                delta(1, json!({"type": "input_json_delta", "partial_json": tail})),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
                json!({"type": "message_stop"}),
            ],
            Protocol::Responses => vec![
                done(json!({"type": "message", "content": [{"text": text}]})),
                done(json!({"type": "function_call", "name": "f", "arguments": arguments})),
                json!({"type": "response.completed", "response": {}}),
            ],
            Protocol::Chat => vec![
                chunk(json!({"content": text})),
                chunk(json!({
                    "tool_calls": [{"index": 0, "function": {"name": "f", "arguments": head}}],
                })),
                chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": tail}}]})),
                json!({"choices": [{"finish_reason": "tool_calls"}]}),
            ],
        }
    }

    fn framed(events: &[Value], newline: &str) -> Bytes {
        events
            .iter()
            .map(|event| format!(": hi{newline}data: {event}{newline}{newline}"))
            .collect::<String>()
            .into()
    }

    /// The text and each call's input, from `body` cut into chunks of the given sizes.
    fn read(
        protocol: Protocol,
        mut body: Bytes,
        sizes: &[usize],
    ) -> Result<(String, Vec<Value>), CallError> {
        let chunks = sizes
            .iter()
            .cycle()
            .map_while(|&size| (!body.is_empty()).then(|| Ok(body.split_to(size.min(body.len())))));
        let timeouts = Timeouts {
            idle: Duration::MAX,
            ping: Duration::MAX,
            overall: Duration::MAX,
        };
        let mut decoder = protocol.decoder(100);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        runtime.block_on(decode(stream::iter(chunks), &mut *decoder, timeouts))?;
        let output = decoder.finish(&HashSet::new())?;
        Ok((
            output.text,
            output.calls.into_iter().map(|call| call.input).collect(),
        ))
    }

    /// Replaces the `nth` value inside `value`, counting depth first.
    fn replace(value: &mut Value, nth: &mut usize, with: &Value) {
        *nth = nth.wrapping_sub(1);
        match value {
            _ if *nth == usize::MAX => *value = with.clone(),
            Value::Array(items) => items.iter_mut().for_each(|item| replace(item, nth, with)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| replace(member, nth, with)),
            _ => {}
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_chunking_gives_the_same_reply(
            protocol in protocols(), text in "a(?s:.){0,30}", newline in "\n|\r\n", sizes in vec(1..60usize, 1..9),
        ) {
            let reply = read(protocol, framed(&events(protocol, &text), &newline), &sizes);
            prop_assert_eq!(reply, Ok((text.clone(), vec![json!({"text": text})])));
        }

        #[test]
        fn a_stream_cut_anywhere_gives_no_reply(
            protocol in protocols(),
            cut in any::<prop::sample::Index>(),
        ) {
            let body = framed(&events(protocol, "héllo"), "\n");
            prop_assert!(read(protocol, body.slice(..cut.index(body.len())), &[7]).is_err());
        }

        #[test]
        fn a_value_of_the_wrong_type_gives_a_failure_or_calls_that_can_be_sent_back(
            protocol in protocols(),
            mut nth in 1..50usize,
            wrong in select(vec![json!(null), json!(-1), json!("x"), json!([1]), json!({})]),
        ) {
            let mut events = events(protocol, "hi");
            events.iter_mut().for_each(|event| replace(event, &mut nth, &wrong));
            let (_, inputs) = read(protocol, framed(&events, "\n"), &[64]).unwrap_or_default();
            prop_assert!(inputs.iter().all(Value::is_object));
        }
    }
}
