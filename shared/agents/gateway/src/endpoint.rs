//! The Messages API on a sandbox's loopback. It holds no key, and only passes calls on.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    time::timeout,
};
use triyoke_connection::{Stream, Tunnel};
use triyoke_domain::proof::ModelReply;
use triyoke_model::{AppCall, Billing, Forwarded};
use triyoke_workspace::{ModelTape, Played};

/// How many calls of an app are made at the same time.
pub(crate) const AT_ONCE: usize = 4;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// A call of the app, and the way back for its answer.
pub(crate) struct WaitingCall {
    pub call: AppCall,
    pub reply: oneshot::Sender<Forwarded>,
}

pub(crate) struct Endpoint {
    calls: mpsc::Sender<WaitingCall>,
    /// Taken before a body is read, which bounds the memory that an app can tie up.
    slots: Semaphore,
    tape: ModelTape,
}

impl Endpoint {
    pub fn new(calls: mpsc::Sender<WaitingCall>, tape: ModelTape) -> Arc<Self> {
        Arc::new(Self {
            calls,
            tape,
            slots: Semaphore::new(AT_ONCE),
        })
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Forwarded, Forwarded> {
        if (request.method(), request.uri().path()) != (&Method::POST, "/v1/messages") {
            return Err(refusal(
                404,
                "not_found_error",
                "only POST /v1/messages is served here",
            ));
        }
        let _slot = self.slots.acquire().await;
        let body = timeout(
            UPLOAD_TIMEOUT,
            Limited::new(request.into_body(), AppCall::MAX_BYTES).collect(),
        )
        .await;
        let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes());
        let body = body.ok_or_else(|| {
            refusal(
                413,
                "request_too_large",
                "a request may take 16 MiB and one minute",
            )
        })?;
        let call = AppCall::parse(&body)
            .map_err(|error| refusal(400, "invalid_request_error", &error.message))?;
        let request = blake3::hash(&body).to_hex()[..16].to_owned();
        match self.tape.play(&request) {
            Played::Live => self.ask(call, request).await,
            Played::Reply(reply) => Ok(unbilled(reply.status, reply.content_type, reply.body)),
            Played::RunOut => {
                let message = "the app calls its model more often than when this check was made";
                Err(refusal(400, "invalid_request_error", message))
            }
        }
    }

    async fn ask(&self, call: AppCall, request: String) -> Result<Forwarded, Forwarded> {
        let (reply, answered) = oneshot::channel();
        let _ = self.calls.send(WaitingCall { call, reply }).await;
        let answer = answered
            .await
            .map_err(|_| refusal(503, "api_error", "the run has stopped"))?;
        self.tape.note(ModelReply {
            request,
            status: answer.status,
            content_type: answer.content_type.clone(),
            body: String::from_utf8_lossy(&answer.body).into_owned(),
        });
        Ok(answer)
    }
}

#[async_trait]
impl Tunnel for Endpoint {
    async fn serve(&self, stream: Box<dyn Stream>) {
        let service = service_fn(|request| async move {
            let (Ok(answer) | Err(answer)) = self.answer(request).await;
            let response = Response::builder()
                .status(answer.status)
                .header(CONTENT_TYPE, answer.content_type);
            Ok::<Response<Full<Bytes>>, Infallible>(
                response.body(Full::new(answer.body)).unwrap_or_default(),
            )
        });
        // A connection that breaks is the app's own affair.
        let _ = http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }
}

fn refusal(status: u16, kind: &str, message: &str) -> Forwarded {
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    unbilled(status, "application/json".to_owned(), body.to_string())
}

fn unbilled(status: u16, content_type: String, body: String) -> Forwarded {
    Forwarded {
        status,
        content_type,
        body: body.into(),
        billing: Billing::None,
        failure: None,
    }
}
