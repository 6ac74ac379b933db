//! Requests to addresses that a job chose.

use std::{
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{Client, Proxy, RequestBuilder, Response, redirect};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use triyoke_egress::{Gateway, Incident, Policy};

use crate::failure::Failure;

#[derive(Clone)]
pub(crate) struct Http {
    pub policy: Policy,
    timeout: Duration,
    /// Loaded once and late, since reading the system's certificates is slow and most runs need none.
    tls: Arc<OnceLock<Result<ClientConfig, rustls::Error>>>,
}

/// A client that follows no redirect, and connects only through the egress proxy.
pub(crate) struct Session {
    pub client: Client,
    gateway: Gateway,
}

impl Http {
    pub fn new(policy: Policy, timeout: Duration) -> Self {
        Self { policy, timeout, tls: Arc::default() }
    }

    pub async fn session(&self) -> Result<Session, Failure> {
        self.open().await.map_err(|error| Failure::Transient(format!("cannot make an HTTP client: {error}")))
    }

    async fn open(&self) -> Result<Session, Box<dyn Error + Send + Sync>> {
        let gateway = Gateway::open(&self.policy).await?;
        let client = Client::builder()
            .tls_backend_preconfigured(self.tls.get_or_init(ClientConfig::with_platform_verifier).clone()?)
            .proxy(Proxy::all(gateway.url())?)
            .redirect(redirect::Policy::none())
            .timeout(self.timeout)
            .user_agent(concat!("triyoke/", env!("CARGO_PKG_VERSION")))
            .build()?;
        Ok(Session { client, gateway })
    }
}

impl Session {
    /// Its failures name the host and never the path, which may be a secret.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let answer = request.send().await;
        match self.gateway.incident() {
            Some(Incident::Refused { reason, .. }) => Err(Failure::Permanent(reason)),
            Some(Incident::Unreachable { reason, .. }) => Err(Failure::Transient(reason)),
            None => answer.map_err(unreachable),
        }
    }
}

pub(crate) fn unreachable(error: reqwest::Error) -> Failure {
    let host = error.url().and_then(|url| url.host_str()).unwrap_or("the server").to_owned();
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    Failure::Transient(format!("no answer from {host}: {}", cause.unwrap_or(&error)))
}
