//! The HTTP side: it checks each request, asks the script, and keeps a record.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Path, State},
    http::HeaderMap,
    response::Response,
    routing::{get, post},
    serve::ListenerExt,
};
use bytes::Bytes;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Answer, Request, Usage, cache::Cache, outline::Outlines, render, rules};

const MAX_REQUEST_BYTES: usize = 128 << 20;

/// Serves on a loopback port until it is dropped.
pub struct ModelServer {
    url: String,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// Keeping them takes memory in the square of a conversation's length.
    pub keep_requests: bool,
    /// A longer prompt is refused as too long.
    pub window: u64,
    /// Of a cached prefix that asks for no longer one.
    pub cache_lifetime: Duration,
    /// The only key that is accepted. Without one, any key is.
    pub key: Option<String>,
    /// Loopback, unless containers must reach the server.
    pub address: Ipv4Addr,
    /// 0 takes a free port.
    pub port: u16,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    options: ServerOptions,
    outlines: Mutex<Outlines>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    cache: Cache,
    requests: Vec<Arc<Request>>,
    refusals: Vec<String>,
    accepted: usize,
    usage: Usage,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            keep_requests: true,
            window: 1_000_000,
            cache_lifetime: Duration::from_mins(5),
            key: None,
            address: Ipv4Addr::LOCALHOST,
            port: 0,
        }
    }
}

impl ModelServer {
    /// `script` sees only the requests that pass the rules. It must not block: see
    /// [`Answer::later`].
    pub async fn start(
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::start_with(ServerOptions::default(), script).await
    }

    pub async fn start_with(
        options: ServerOptions,
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((options.address, options.port)).await?;
        let url = format!("http://{}", listener.local_addr()?);

        let shared = Arc::new(Shared {
            script: Box::new(script),
            options,
            outlines: Default::default(),
            record: Default::default(),
        });
        let routes = Router::new()
            .route("/v1/messages", post(messages))
            .route("/v1/models/{id}", get(model))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(shared.clone());
        let stop = CancellationToken::new();
        let serving = axum::serve(
            listener.tap_io(|socket| _ = socket.set_nodelay(true)),
            routes,
        );
        tokio::spawn(
            serving
                .with_graceful_shutdown(stop.clone().cancelled_owned())
                .into_future(),
        );
        Ok(Self {
            url,
            shared,
            _stop: stop.drop_guard(),
        })
    }

    /// The value for `ANTHROPIC_BASE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The requests that reached the script, in order.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        lock(&self.shared.record).requests.clone()
    }

    /// How many requests reached the script, whether they are kept or not.
    pub fn request_count(&self) -> usize {
        lock(&self.shared.record).accepted
    }

    /// Why each request that broke a rule or overflowed the window was refused.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.shared.record).refusals.clone()
    }

    /// The sum over every message that the server began to send.
    pub fn usage(&self) -> Usage {
        lock(&self.shared.record).usage
    }
}

impl Shared {
    fn unauthorised(&self, headers: &HeaderMap) -> Option<Response> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let key = header("x-api-key").or_else(|| header("authorization")?.strip_prefix("Bearer "));
        if key.is_some_and(|key| self.options.key.as_ref().is_none_or(|wanted| wanted == key)) {
            return None;
        }
        render::fixed(&Answer::error(
            401,
            "authentication_error",
            "invalid x-api-key",
        ))
    }

    fn admit(&self, headers: &HeaderMap, body: Bytes) -> Result<Arc<Request>, String> {
        if !headers.contains_key("anthropic-version") {
            return Err("the anthropic-version header is missing".into());
        }
        let request =
            Request::parse(body, &mut lock(&self.outlines)).map_err(|error| error.to_string())?;
        rules::check(&request)?;
        let tokens = request.prompt_tokens();
        let window = self.options.window;
        if tokens > window {
            return Err(format!(
                "prompt is too long: {tokens} tokens > {window} maximum"
            ));
        }
        let request = Arc::new(request);
        if only_warms(&request) {
            return Ok(request);
        }
        let mut record = lock(&self.record);
        record.accepted += 1;
        record
            .requests
            .extend(self.options.keep_requests.then(|| request.clone()));
        Ok(request)
    }

    fn charge(&self, request: &Request, answer: &Answer) -> Usage {
        let mut record = lock(&self.record);
        let counted = Usage {
            output: render::output_tokens(answer, request),
            ..record.cache.charge(request, self.options.cache_lifetime)
        };
        let usage = *request
            .usage
            .get_or_init(|| answer.usage.unwrap_or(counted));
        record.usage.add(usage);
        usage
    }
}

async fn messages(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    if let Some(refusal) = shared.unauthorised(&headers) {
        return refusal;
    }
    let request = match shared.admit(&headers, body) {
        Ok(request) => request,
        Err(reason) => {
            let refusal = render::fixed(&Answer::error(400, "invalid_request_error", &reason));
            lock(&shared.record).refusals.push(reason);
            return refusal.unwrap_or_default();
        }
    };
    let answer = match only_warms(&request) {
        true => Answer::empty().stop_reason("max_tokens"),
        false => settled((shared.script)(&request)).await,
    };
    render::fixed(&answer)
        .unwrap_or_else(|| render::message(&answer, &request, shared.charge(&request, &answer)))
}

async fn model(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Path(id): Path<String>,
) -> Response {
    let facts = json!({
        "type": "model",
        "id": id,
        "max_input_tokens": shared.options.window,
        "max_tokens": 128_000,
    });
    shared
        .unauthorised(&headers)
        .or_else(|| render::fixed(&Answer::json(200, facts)))
        .unwrap_or_default()
}

/// Whether the request asks for no reply. It is billed, but never reaches the script.
fn only_warms(request: &Request) -> bool {
    request.max_tokens() == 0
}

async fn settled(mut answer: Answer) -> Answer {
    loop {
        // Even a sleep of zero would wait for the timer's next millisecond.
        if !answer.delay.is_zero() {
            tokio::time::sleep(answer.delay).await;
        }
        match answer.later.take() {
            Some(later) => answer = later.await,
            None => return answer,
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
