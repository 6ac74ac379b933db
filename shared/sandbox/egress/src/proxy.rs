//! The proxy as a server: it reads a sandbox's requests and checks each one.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{Either, Full};
use hyper::{body::Incoming, ext::ReasonPhrase, upgrade::OnUpgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{Mutex, Semaphore},
};
use triyoke_connection::{Stream, Tunnel, limits::OPEN_CHANNELS};

use crate::{
    Incident, Policy, Reach,
    dial::dial,
    forward::{Answer, MAX_HEAD_BYTES, open_tunnel, pass_on},
    hosts::Target,
    incident::Incidents,
    upstream::Scheme,
};

const IDLE_DEADLINE: Duration = Duration::from_secs(120);
const HALF_CLOSED_DEADLINE: Duration = Duration::from_secs(60);
const RELAY_BUFFER_BYTES: usize = 64 * 1024;

/// The HTTP proxy for one sandbox. Clones share their incidents and their connection limit.
#[derive(Debug, Clone)]
pub struct Proxy {
    policy: Policy,
    reach: Reach,
    incidents: Arc<Incidents>,
    connections: Arc<Semaphore>,
    activity: Arc<AtomicU64>,
    /// The `Proxy-Authorization` that each request must have.
    login: Option<Arc<str>>,
}

/// An accepted CONNECT, whose bytes flow once the answer has been written.
type Accepted = Mutex<Option<(OnUpgrade, Box<dyn Stream>)>>;

impl Proxy {
    pub fn new(policy: Policy, reach: Reach) -> Self {
        let connections = Arc::new(Semaphore::new(OPEN_CHANNELS));
        Self {
            policy,
            reach,
            incidents: Arc::default(),
            connections,
            activity: Arc::default(),
            login: None,
        }
    }

    pub(crate) fn requiring(self, login: &str) -> Self {
        Self {
            login: Some(login.into()),
            ..self
        }
    }

    /// Rises whenever a connection begins or ends.
    pub fn activity(&self) -> u64 {
        self.activity.load(Ordering::Relaxed)
    }

    /// The distinct incidents since the last call, oldest first.
    pub fn take_incidents(&self) -> Vec<Incident> {
        self.incidents.take()
    }

    /// Whether a host that was unreachable does not exist, so that no wait would help. In doubt, it
    /// exists.
    pub async fn is_missing(&self, host: &str, port: u16) -> bool {
        self.policy.is_missing(host, port, self.reach).await
    }

    async fn serve_connection(&self, client: Box<dyn Stream>) -> hyper::Result<()> {
        let accepted = Accepted::default();
        let service = hyper::service::service_fn(|request| async {
            Ok::<_, Infallible>(self.answer(request, &accepted).await)
        });
        hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_DEADLINE)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await?;
        if let Some((upgrade, server)) = accepted.into_inner() {
            relay(TokioIo::new(upgrade.await?), server).await;
        }
        Ok(())
    }

    async fn answer(&self, request: Request<Incoming>, accepted: &Accepted) -> Answer {
        let given = request
            .headers()
            .get(header::PROXY_AUTHORIZATION)
            .map(HeaderValue::as_bytes);
        if self
            .login
            .as_ref()
            .is_some_and(|login| given != Some(login.as_bytes()))
        {
            return explain(
                StatusCode::PROXY_AUTHENTICATION_REQUIRED,
                "this proxy is private",
            );
        }
        let Some((target, scheme)) = target_of(&request) else {
            let usage = "this proxy takes CONNECT host:port, or a request for an http:// URL";
            return explain(StatusCode::BAD_REQUEST, usage);
        };
        let answer = self.carry(request, &target, scheme, accepted).await;
        answer.unwrap_or_else(|incident| {
            let status = match incident {
                Incident::Refused { .. } => StatusCode::FORBIDDEN,
                Incident::Unreachable { .. } => StatusCode::BAD_GATEWAY,
            };
            let answer = explain(status, &incident.to_string());
            self.incidents.record(incident);
            answer
        })
    }

    async fn carry(
        &self,
        request: Request<Incoming>,
        target: &Target,
        scheme: Scheme,
        accepted: &Accepted,
    ) -> Result<Answer, Incident> {
        let failed = |error| Incident::unreachable(target, error);
        let dialled = dial(&self.policy, self.reach, target, scheme).await?;
        if scheme == Scheme::Connect {
            let server = open_tunnel(dialled).await.map_err(failed)?;
            *accepted.lock().await = Some((hyper::upgrade::on(request), server));
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let answer = pass_on(request, dialled.stream, dialled.via)
            .await
            .map_err(failed)?;
        if answer.status().is_server_error() {
            let cause = format!("it answered {}", answer.status().as_u16());
            self.incidents.record(Incident::unreachable(target, cause));
        }
        Ok(answer)
    }
}

#[async_trait]
impl Tunnel for Proxy {
    async fn serve(&self, stream: Box<dyn Stream>) {
        // A connection can outlive the daemon's end of it, so an honest sandbox may get here with
        // every permit taken.
        let _permit = self.connections.acquire().await;
        self.activity.fetch_add(1, Ordering::Relaxed);
        if let Err(error) = self.serve_connection(stream).await {
            tracing::debug!(%error, "a proxy connection ended early");
        }
        self.activity.fetch_add(1, Ordering::Relaxed);
    }
}

/// Where a request wants to go. TRACE is left out: it would echo the upstream proxy's credentials
/// into the sandbox.
fn target_of<B>(request: &Request<B>) -> Option<(Target, Scheme)> {
    let uri = request.uri();
    let (scheme, port) = match (request.method(), uri.scheme_str()) {
        (&Method::CONNECT, None) => (Scheme::Connect, uri.port_u16()?),
        (&Method::CONNECT | &Method::TRACE, _) => return None,
        (_, Some("http")) => (Scheme::Http, uri.port_u16().unwrap_or(80)),
        _ => return None,
    };
    Some((Target::parse(uri.host()?, port)?, scheme))
}

/// An answer of our own. Its text is also the reason phrase, which is all that most clients show of
/// a failed CONNECT.
fn explain(status: StatusCode, text: &str) -> Answer {
    let mut answer = Response::new(Either::Right(Full::from(format!("{text}\n"))));
    *answer.status_mut() = status;
    let plain = HeaderValue::from_static("text/plain; charset=utf-8");
    answer.headers_mut().insert(header::CONTENT_TYPE, plain);
    if let Ok(phrase) = ReasonPhrase::try_from(text.as_bytes()) {
        answer.extensions_mut().insert(phrase);
    }
    answer
}

/// Copies both ways. Once one side has finished, the other gets a deadline, so that no peer holds a
/// slot for ever.
async fn relay(client: impl Stream, server: impl Stream) {
    let (from_client, to_client) = tokio::io::split(client);
    let (from_server, to_server) = tokio::io::split(server);
    let outbound = std::pin::pin!(pump(from_client, to_server));
    let inbound = std::pin::pin!(pump(from_server, to_client));
    let (_, rest) = futures::future::select(outbound, inbound)
        .await
        .factor_first();
    let _ = tokio::time::timeout(HALF_CLOSED_DEADLINE, rest).await;
}

/// Copies one way. A broken connection ends the stream like a closed one; the peer's own protocol
/// tells them apart.
async fn pump(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    let mut from = tokio::io::BufReader::with_capacity(RELAY_BUFFER_BYTES, from);
    let _ = tokio::io::copy_buf(&mut from, &mut to).await;
    let _ = to.shutdown().await;
}
