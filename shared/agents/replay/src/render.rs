//! From an answer to an HTTP response.

use std::{io, time::Duration};

use axum::{body::Body, http::header::CONTENT_TYPE, response::Response};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Answer, Ending, Request, Usage, answer::Content, outline::tokens};

const THOUGHT: &str = "(scripted)";
const PING_EVERY: Duration = Duration::from_millis(50);

pub(crate) fn fixed(answer: &Answer) -> Option<Response> {
    let (status, content_type, body) = answer.fixed.clone()?;
    Some(response(answer, status, content_type, body.into()))
}

pub(crate) fn message(answer: &Answer, request: &Request, usage: Usage) -> Response {
    let has_calls = answer
        .blocks
        .iter()
        .any(|block| matches!(block, Content::Call { .. }));
    let stop_reason =
        answer
            .stop_reason
            .as_deref()
            .unwrap_or(if has_calls { "tool_use" } else { "end_turn" });
    let mut message = json!({
        "id": format!("msg_{}", &request.fingerprint()[..24]),
        "type": "message",
        "role": "assistant",
        "model": request.model(),
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    });
    let blocks = blocks(answer, request);
    if request.options.stream {
        return response(
            answer,
            200,
            "text/event-stream",
            streamed(answer, events(message, blocks, stop_reason)),
        );
    }
    message["content"] = blocks.into_iter().map(|block| block.whole).collect();
    message["stop_reason"] = stop_reason.into();
    response(answer, 200, "application/json", message.to_string().into())
}

/// The tokens to report for an answer. Never above `max_tokens`, as with the real service.
pub(crate) fn output_tokens(answer: &Answer, request: &Request) -> u64 {
    let size = |block: &Content| match block {
        Content::Text(text)
        | Content::Call {
            arguments: text, ..
        } => tokens(text),
    };
    answer
        .blocks
        .iter()
        .map(size)
        .sum::<u64>()
        .max(1)
        .min(request.max_tokens())
}

struct Block {
    whole: Value,
    start: Value,
    deltas: [Value; 2],
}

/// Ids and signatures come from the prompt, so a repeated request gets the same bytes.
fn blocks(answer: &Answer, request: &Request) -> Vec<Block> {
    let signature = request.fingerprint();
    let thinking = (!answer.blocks.is_empty() && !answer.skips_thinking).then(|| Block {
        whole: json!({"type": "thinking", "thinking": THOUGHT, "signature": signature}),
        start: json!({"type": "thinking", "thinking": "", "signature": ""}),
        deltas: [
            json!({"type": "thinking_delta", "thinking": THOUGHT}),
            json!({"type": "signature_delta", "signature": signature}),
        ],
    });
    let content = answer
        .blocks
        .iter()
        .enumerate()
        .map(|(number, block)| match block {
            Content::Text(text) => Block {
                whole: json!({"type": "text", "text": text}),
                start: json!({"type": "text", "text": ""}),
                deltas: halves(text).map(|half| json!({"type": "text_delta", "text": half})),
            },
            Content::Call { name, arguments } => {
                let id = format!("toolu_{}_{number}", &signature[..16]);
                let call = |input: Value| {
                    json!({
                        "type": "tool_use",
                        "id": id,
                        "name": name,
                        "input": input,
                    })
                };
                Block {
                    whole: call(serde_json::from_str(arguments).unwrap_or_else(|_| json!({}))),
                    start: call(json!({})),
                    deltas: halves(arguments).map(|half| {
                        json!({
                            "type": "input_json_delta",
                            "partial_json": half,
                        })
                    }),
                }
            }
        });
    thinking.into_iter().chain(content).collect()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

fn events(mut message: Value, blocks: Vec<Block>, stop_reason: &str) -> Vec<String> {
    let usage = json!({"output_tokens": message["usage"]["output_tokens"]});
    message["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in blocks.into_iter().enumerate() {
        events.push(
            json!({"type": "content_block_start", "index": index, "content_block": block.start}),
        );
        events.extend(
            block.deltas.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason, "stop_sequence": null});
    events.extend([
        json!({"type": "message_delta", "delta": delta, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    events.iter().map(frame).collect()
}

fn frame(event: &Value) -> String {
    format!(
        "event: {}\ndata: {event}\n\n",
        event["type"].as_str().unwrap_or_default()
    )
}

fn streamed(answer: &Answer, mut events: Vec<String>) -> Body {
    let pace = answer.pace;
    let ending = match answer.interruption {
        None if pace.is_zero() => return events.concat().into(),
        None => Ending::Close,
        Some((count, ending)) => {
            events.truncate(count.min(events.len() - 2));
            ending
        }
    };
    let paced = stream::iter(events).then(move |event| after(pace, Ok(event)));
    Body::from_stream(paced.chain(tail(ending)))
}

fn tail(ending: Ending) -> BoxStream<'static, io::Result<String>> {
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    match ending {
        Ending::Close => stream::empty().boxed(),
        Ending::Reset => stream::once(after(
            PING_EVERY,
            Err(io::ErrorKind::ConnectionReset.into()),
        ))
        .boxed(),
        Ending::Stall => stream::pending().boxed(),
        Ending::Pings => stream::repeat(())
            .then(|()| after(PING_EVERY, Ok(frame(&json!({"type": "ping"})))))
            .boxed(),
        Ending::Overloaded => stream::iter([Ok(frame(&overloaded))]).boxed(),
    }
}

async fn after<T>(wait: Duration, item: T) -> T {
    sleep(wait).await;
    item
}

fn response(answer: &Answer, status: u16, content_type: &str, body: Body) -> Response {
    let start = Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type);
    let response = answer
        .headers
        .iter()
        .fold(start, |response, (name, value)| {
            response.header(name, value)
        });
    response
        .body(body)
        .expect("a script gives a valid status and valid headers")
}
