use std::{
    io::Cursor,
    sync::{Arc, Mutex},
};

use axum::{Router, http::HeaderMap};
use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};
use triyoke_model::*;
use triyoke_replay::{Answer, ModelServer, Request};
use triyoke_transcript::{Reply, ToolCall, ToolSpec};

pub const KEY: &str = "sk-marker-0123456789";
pub const OPUS: &str = "anthropic/claude-opus-5-5";

pub fn model_at(url: &str, id: &str, settings: ModelSettings) -> Model {
    let mut settings = settings;
    let provider = id.split_once('/').unwrap().0;
    settings
        .providers
        .entry(provider.into())
        .or_default()
        .base_url = Some(url.into());
    Models::new(&settings, |name| {
        name.ends_with("_API_KEY").then(|| KEY.into())
    })
    .unwrap()
    .get(id)
    .unwrap()
}

/// A model that is never called.
pub fn offline(id: &str) -> Model {
    model_at("http://127.0.0.1", id, ModelSettings::default())
}

pub async fn scripted(
    script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
) -> (ModelServer, Model) {
    let server = ModelServer::start(script).await.unwrap();
    let model = model_at(server.url(), OPUS, ModelSettings::default());
    (server, model)
}

/// A server that gives one response on every route, and keeps each request's path and headers.
pub struct Canned {
    pub url: String,
    pub seen: Arc<Mutex<Vec<(String, HeaderMap)>>>,
}

pub async fn canned(status: u16, body: impl Into<String>) -> Canned {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let canned = Canned {
        url: format!("http://{}/v1", listener.local_addr().unwrap()),
        seen: Arc::default(),
    };
    let seen = canned.seen.clone();
    let body = body.into();
    let respond = async move |uri: axum::http::Uri, headers: HeaderMap, _: String| {
        seen.lock().unwrap().push((uri.path().to_owned(), headers));
        (axum::http::StatusCode::from_u16(status).unwrap(), body)
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(respond)).into_future());
    canned
}

pub fn sse(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| {
            format!(
                "data: {}\n\n",
                event.as_str().map_or(event.to_string(), Into::into)
            )
        })
        .collect()
}

pub fn ask() -> Ask {
    Ask {
        max_tokens: 8000,
        effort: Effort::Xhigh,
        cache_key: "run-1".into(),
    }
}

pub fn blank_history() -> History {
    let schema = json!({"type": "object", "properties": {"command": {"type": "string"}}});
    History::new(
        "You build apps.",
        vec![ToolSpec {
            name: "bash".into(),
            description: "Runs it.".into(),
            schema,
        }],
    )
}

pub fn history() -> History {
    let mut history = blank_history();
    history.push(Message::user("Build it."));
    history
}

/// Appends the reply, by way of its stored form, and a result with `parts` for each of its calls.
pub fn answer(history: &mut History, reply: &Reply, parts: &[Part]) {
    let result = |call: &ToolCall| ToolResult {
        call_id: call.id.clone(),
        parts: parts.to_vec(),
        is_error: call.malformed.is_some(),
    };
    let results = reply.calls.iter().map(result).collect();
    for message in [
        Message::Assistant(reply.clone()),
        Message::User {
            results,
            parts: vec![],
        },
    ] {
        history.push(serde_json::from_str(&serde_json::to_string(&message).unwrap()).unwrap());
    }
}

pub fn body(model: &Model, history: &History) -> Value {
    serde_json::from_slice(&model.request_body(history, &ask()).concat()).unwrap()
}

pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut file = Vec::new();
    RgbImage::from_pixel(width, height, [30, 90, 200].into())
        .write_to(&mut Cursor::new(&mut file), format)
        .unwrap();
    file
}

pub fn screenshot(width: u32, height: u32) -> Part {
    Part::Image(Image::new(
        "image/png",
        &picture(width, height, ImageFormat::Png),
    ))
}
