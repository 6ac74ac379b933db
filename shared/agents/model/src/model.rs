//! One model at one provider.

use std::{convert::Infallible, fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use reqwest::{
    Body, Client, Method, RequestBuilder, Response,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
};
use secrecy::ExposeSecret;
use serde_json::Value;
use triyoke_domain::text::Mask;
use url::Url;

use crate::{
    Ask, Billing, CallError, CallErrorKind, History, ModelInfo, Protocol,
    catalog::Limits,
    protocol,
    provider::Provider,
    stream::{self, Timeouts, within},
};
use triyoke_transcript::Reply;

const ANTHROPIC_VERSION: &str = "2026-10-21";
const MAX_ERROR_BYTES: usize = 1 << 20;
const VERIFY_TIMEOUT: Duration = Duration::from_secs(30);
const LIMITS_TIMEOUT: Duration = Duration::from_secs(10);

/// The client for one model. Cheap to clone.
#[derive(Clone)]
pub struct Model {
    info: Arc<ModelInfo>,
    provider: Arc<Provider>,
    client: Client,
    base: Url,
    pub(crate) timeouts: Timeouts,
}

impl Model {
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Makes exactly one attempt. Dropping the future abandons the call.
    pub async fn reply(&self, history: &History, ask: Ask) -> Result<Reply, CallError> {
        let attempt = within(
            self.timeouts.overall,
            "deadline",
            self.attempt(history, &ask),
        )
        .await;
        attempt.flatten().map_err(|error| self.explained(error))
    }

    /// Proves the key and the model's name with a free call. A server that has no such route
    /// passes.
    pub async fn verify(&self) -> Result<(), CallError> {
        let route: &[&str] = if self.info.provider == "openrouter" {
            &["key"]
        } else {
            &["models", &self.info.name]
        };
        let ask = async {
            let response = self
                .request(Method::GET, route)
                .send()
                .await
                .map_err(CallError::transport)?;
            let status = response.status().as_u16();
            let Err(error) = accepted(response).await else {
                return Ok(());
            };
            let names_model =
                error.message.contains(&self.info.name) && !error.message.contains("/models/");
            match (status, error.kind) {
                // A key may be allowed to call a model but not to look it up.
                (401 | 403, _) if error.message.contains("scope") => Ok(()),
                (404, _) if names_model => Err(CallError {
                    message: format!("check the model's name: {}", error.message),
                    ..error
                }),
                (300..=399, _) => Err(error),
                (501, _) | (_, CallErrorKind::Invalid) => Ok(()),
                _ => Err(error),
            }
        };
        let late = || {
            CallError::broken("no answer in 30 s; check the provider's base URL and the network")
        };
        let outcome = tokio::time::timeout(VERIFY_TIMEOUT, ask)
            .await
            .unwrap_or_else(|_| Err(late()));
        outcome.map_err(|error| {
            self.explained(CallError {
                billing: Billing::None,
                ..error
            })
        })
    }

    /// The body that [`Model::reply`] sends, as chunks that share the history's memory.
    pub fn request_body(&self, history: &History, ask: &Ask) -> Vec<Bytes> {
        self.body_with(history, ask, |_| {})
    }

    /// The same, after a `change` to the members that are not part of the history.
    pub(crate) fn body_with(
        &self,
        history: &History,
        ask: &Ask,
        change: impl FnOnce(&mut Value),
    ) -> Vec<Bytes> {
        let ask = Ask {
            max_tokens: self.limited(ask.max_tokens),
            effort: ask.effort.min(self.info.max_effort),
            cache_key: ask.cache_key.chars().take(64).collect(),
        };
        let mut options = self.info.protocol.options(&self.info, &ask, history);
        change(&mut options);
        let mut head = options.to_string();
        head.replace_range(head.len() - 1.., ",");
        let mut chunks = protocol::encode(history, &self.info);
        chunks.insert(0, head.into());
        chunks
    }

    pub(crate) fn new(
        info: ModelInfo,
        provider: Arc<Provider>,
        client: Client,
        base: Url,
        timeouts: Timeouts,
    ) -> Self {
        Self {
            info: Arc::new(info),
            provider,
            client,
            base,
            timeouts,
        }
    }

    pub(crate) fn with_info(&self, info: ModelInfo) -> Self {
        Self {
            info: Arc::new(info),
            ..self.clone()
        }
    }

    /// `None` if the provider could not answer now. Only the `anthropic` protocol has a way to
    /// state limits.
    pub(crate) async fn ask_for_limits(&self) -> Option<Limits> {
        if self.info.protocol != Protocol::Anthropic {
            return Some(Limits::default());
        }
        let request = self
            .request(Method::GET, &["models", &self.info.name])
            .timeout(LIMITS_TIMEOUT);
        match accepted(request.send().await.ok()?).await {
            Ok(response) => {
                let body = stream::collect(response, MAX_ERROR_BYTES).await.ok()?;
                Some(serde_json::from_slice(&body).unwrap_or_default())
            }
            Err(CallError {
                kind: CallErrorKind::Transient { .. } | CallErrorKind::RateLimited { .. },
                ..
            }) => None,
            Err(_) => Some(Limits::default()),
        }
    }

    pub(crate) fn limited(&self, max_tokens: u64) -> u64 {
        max_tokens.clamp(1, self.info.max_output)
    }

    pub(crate) fn post(&self) -> RequestBuilder {
        self.request(Method::POST, self.info.protocol.route())
            .header(CONTENT_TYPE, "application/json")
    }

    /// Hides this provider's key and password in what it answers.
    pub(crate) fn mask(&self) -> Mask {
        Mask::of_any_length(self.provider.secrets()).with_placeholder("[key]")
    }

    pub(crate) fn explained(&self, mut error: CallError) -> CallError {
        let remedy = match error.kind {
            CallErrorKind::Auth => format!(" refused the key; check {}", self.provider.key_env),
            CallErrorKind::Quota => {
                " is out of quota; add credit or raise the limit at the provider".into()
            }
            CallErrorKind::Invalid if error.message.contains("image") => {
                " refused an image; if it cannot see, set images = false in its overrides".into()
            }
            CallErrorKind::Refused if error.message.contains("content filtering") => {
                " blocked its own reply, as it does for licence texts; steer the run away from them"
                    .into()
            }
            _ => String::new(),
        };
        error.message = format!("{}{remedy}: {}", self.info.id(), error.message);
        error.cleaned(&self.mask())
    }

    /// Returns once the provider has accepted the request.
    pub(crate) async fn send(&self, chunks: Vec<Bytes>) -> Result<Response, CallError> {
        let length: usize = chunks.iter().map(Bytes::len).sum();
        let body = Body::wrap_stream(futures::stream::iter(chunks).map(Ok::<_, Infallible>));
        let sent = self.post().header(CONTENT_LENGTH, length).body(body).send();
        let answered = async { accepted(sent.await.map_err(CallError::transport)?).await };
        within(self.timeouts.idle, "idle_timeout", answered).await?
    }

    async fn attempt(&self, history: &History, ask: &Ask) -> Result<Reply, CallError> {
        let response = self.send(self.request_body(history, ask)).await?;
        let mut body = response
            .bytes_stream()
            .map_err(CallError::transport)
            .boxed();
        let mut decoder = self.info.protocol.decoder(self.limited(ask.max_tokens));
        let decoded = stream::decode(&mut body, &mut *decoder, self.timeouts).await;
        let output = decoded.and_then(|()| decoder.finish(history.call_ids()));
        let output = output.map_err(|error| CallError {
            billing: decoder.billing().unwrap_or(error.billing),
            ..error
        })?;
        // A connection is reused only once its body has been read to the end.
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            body.next().await
        }));
        Ok(output.into_reply(&self.info, history))
    }

    fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(route);
        let request = self.client.request(method, url);
        let key = self.provider.key.as_ref().map(ExposeSecret::expose_secret);
        match (self.info.protocol, key) {
            (Protocol::Anthropic, key) => {
                let mut key = HeaderValue::from_str(key.unwrap_or("none"))
                    .expect("keys are checked to be ASCII");
                key.set_sensitive(true);
                request
                    .header("anthropic-version", ANTHROPIC_VERSION)
                    .header("x-api-key", key)
            }
            (_, Some(key)) => request.bearer_auth(key),
            (_, None) => request,
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({})", self.info.id())
    }
}

async fn accepted(response: Response) -> Result<Response, CallError> {
    if response.status().is_success() {
        return Ok(response);
    }
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    Err(CallError::http(
        status,
        &headers,
        &stream::collect(response, MAX_ERROR_BYTES)
            .await
            .unwrap_or_default(),
    ))
}
