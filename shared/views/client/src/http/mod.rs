//! The service through a server.

mod follow;

use std::{error::Error, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use triyoke_domain::{
    Job, Origin, RunId, Spec, SpecEdit, StepId, is_loopback,
    text::{headline, inert},
};
use triyoke_runs::{
    AppDetail, AppView, Filter, NewCaps, Page, RunDetail, RunView, Submission, Submitted,
};
use url::Url;

use crate::{
    ErrorKind, Events, Result, RunService, ServiceError,
    wire::{
        self, AppList, AppQuery, BundleQuery, Demand, ListQuery, PauseRequest, Problem,
        SteerRequest, TranscriptPage, TranscriptQuery,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a server takes to answer or to send a keep-alive, so silence means a dead link.
const READ_TIMEOUT: Duration = Duration::from_secs(75);
/// Shorter than a server keeps an idle connection, so that no request is sent on one that is just
/// closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// The client of a Triyoke server. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    /// `url` may end in the path under which a proxy serves the API.
    pub fn new(url: &str, token: Option<&SecretString>) -> Result<Self> {
        let plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username() == ""
                && url.password().is_none()
        };
        let base = Url::parse(url)
            .ok()
            .filter(|url| plain(url) && url.query().is_none())
            .ok_or_else(|| {
                ErrorKind::Malformed.because(
                    "TRIYOKE_URL must be a server's address alone, such as http://localhost:8080",
                )
            })?;
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut value = header(
                "TRIYOKE_TOKEN",
                &format!("Bearer {}", token.expose_secret().trim()),
            )?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        // A redirect would turn a POST into a GET, and so a command into a silent success.
        let mut builder = reqwest::Client::builder()
            .default_headers(headers)
            .redirect(redirect::Policy::none());
        // Loading the system's certificates takes longer than most commands do.
        if base.scheme() == "http" && is_loopback(&base) {
            builder = builder.no_proxy().tls_certs_only([]);
        }
        let http = builder
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build();
        Ok(Self {
            http: http.map_err(|error| ErrorKind::Internal.because(root_cause(&error)))?,
            base,
        })
    }

    /// Like a job with `continues`, but the new run belongs to the earlier run's tenant even if an
    /// operator asks.
    pub async fn continue_run(&self, id: &RunId, job: &Job, origin: &Origin) -> Result<Submitted> {
        self.start(self.of_run(Method::POST, id, &["continue"]), job, origin)
            .await
    }

    pub async fn spec(&self, id: &RunId) -> Result<Spec> {
        self.json(self.of_run(Method::GET, id, &["spec"])).await
    }

    pub async fn open_preview(&self, id: &RunId) -> Result<wire::PreviewLink> {
        self.json(self.of_run(Method::POST, id, &["preview"])).await
    }

    pub async fn stop_preview(&self, id: &RunId) -> Result<()> {
        let request = self.of_run(Method::DELETE, id, &["preview"]);
        self.send(request).await.map(drop)
    }

    pub async fn demand(&self) -> Result<Demand> {
        self.json(self.request(Method::GET, &["v1", "demand"]))
            .await
    }

    pub async fn metrics(&self) -> Result<String> {
        Ok(
            String::from_utf8_lossy(&self.bytes(self.request(Method::GET, &["metrics"])).await?)
                .into_owned(),
        )
    }

    pub async fn openapi(&self) -> Result<Value> {
        self.json(self.request(Method::GET, &["openapi.json"]))
            .await
    }

    pub async fn job_schema(&self) -> Result<Value> {
        self.json(self.request(Method::GET, &["v1", "job.schema.json"]))
            .await
    }

    pub async fn alive(&self) -> Result<()> {
        self.send(self.request(Method::GET, &["healthz"]))
            .await
            .map(drop)
    }

    pub async fn ready(&self) -> Result<()> {
        self.send(self.request(Method::GET, &["readyz"]))
            .await
            .map(drop)
    }

    fn of_apps(&self, method: Method, tenant: Option<&str>, name: &[&str]) -> RequestBuilder {
        let query = AppQuery {
            tenant: tenant.map(str::to_owned),
        };
        self.request(method, &[&["v1", "apps"], name].concat())
            .query(&query)
    }

    fn of_run(&self, method: Method, id: &RunId, rest: &[&str]) -> RequestBuilder {
        self.request(method, &[&["v1", "runs", id.as_str()], rest].concat())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request
            .send()
            .await
            .map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json::<Problem>().await {
            Ok(problem) => problem.code.because(inert(&problem.detail)),
            Err(_) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                ErrorKind::Unavailable
                    .because(format!("{} answered {status}; try again later", self.base))
            }
            Err(_) => self.unexpected_answer(status),
        })
    }

    fn unreachable(&self, error: &dyn Error) -> ServiceError {
        let base = &self.base;
        let cause = root_cause(error);
        ErrorKind::Unavailable.because(format!(
            "cannot reach {base} ({cause}); check TRIYOKE_URL and the server"
        ))
    }

    fn unexpected_answer(&self, answer: impl ToString) -> ServiceError {
        let base = &self.base;
        let answer = headline(&answer.to_string(), 200);
        ErrorKind::Malformed.because(format!(
            "{base} does not answer like a Triyoke server of this version ({answer}); check TRIYOKE_URL"
        ))
    }

    fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(segments);
        self.http.request(method, url)
    }

    async fn bytes(&self, request: RequestBuilder) -> Result<Bytes> {
        self.send(request)
            .await?
            .bytes()
            .await
            .map_err(|error| self.unreachable(&error))
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.decode(self.send(request).await?).await
    }

    async fn decode<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let bytes = response
            .bytes()
            .await
            .map_err(|error| self.unreachable(&error))?;
        serde_json::from_slice(&bytes).map_err(|error| self.unexpected_answer(error))
    }

    async fn command(&self, id: &RunId, verb: &str, body: &impl Serialize) -> Result<RunView> {
        self.json(self.of_run(Method::POST, id, &[verb]).json(body))
            .await
    }

    async fn start(
        &self,
        mut request: RequestBuilder,
        job: &Job,
        origin: &Origin,
    ) -> Result<Submitted> {
        // JSON has no NaN, so a cap that is not a number would arrive as no cap at all.
        job.validate()?;
        for (name, value) in [
            (wire::IDEMPOTENCY_KEY, &origin.idempotency_key),
            (wire::TRACEPARENT, &origin.traceparent),
        ] {
            if let Some(value) = value {
                request = request.header(name, header(name, value)?);
            }
        }
        let response = self.send(request.json(job)).await?;
        let created = response.status() == StatusCode::CREATED;
        Ok(Submitted {
            id: self.decode::<RunView>(response).await?.id,
            created,
        })
    }
}

#[async_trait]
impl RunService for Client {
    async fn submit(&self, submission: Submission) -> Result<Submitted> {
        if submission.local_repo.is_some() {
            return Err(ErrorKind::Refused
                .because("a server cannot take a folder as repo; push it and give its URL"));
        }
        self.start(
            self.request(Method::POST, &["v1", "runs"]),
            &submission.job,
            &submission.origin,
        )
        .await
    }

    async fn list(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let query = ListQuery::of(filter, cursor, limit);
        let labels: Vec<_> = query.label.iter().map(|label| ("label", label)).collect();
        let request = self.request(Method::GET, &["v1", "runs"]).query(&labels);
        self.json(request.query(&ListQuery {
            label: Vec::new(),
            ..query
        }))
        .await
    }

    async fn view(&self, id: &RunId) -> Result<RunView> {
        self.json(self.of_run(Method::GET, id, &[])).await
    }

    async fn detail(&self, id: &RunId) -> Result<RunDetail> {
        self.json(self.of_run(Method::GET, id, &["detail"])).await
    }

    fn follow(&self, id: &RunId, from: u64) -> Events {
        follow::events(self.clone(), id.clone(), from)
    }

    async fn pause(&self, id: &RunId, reason: Option<&str>) -> Result<RunView> {
        self.command(
            id,
            "pause",
            &PauseRequest {
                reason: reason.map(str::to_owned),
            },
        )
        .await
    }

    async fn resume(&self, id: &RunId, caps: NewCaps) -> Result<RunView> {
        caps.max_usd
            .map(triyoke_domain::job::check_usd)
            .transpose()?;
        self.command(id, "resume", &caps).await
    }

    async fn cancel(&self, id: &RunId) -> Result<RunView> {
        self.json(self.of_run(Method::POST, id, &["cancel"])).await
    }

    async fn deliver(&self, id: &RunId) -> Result<RunView> {
        self.json(self.of_run(Method::POST, id, &["deliver"])).await
    }

    async fn steer(&self, id: &RunId, message: &str) -> Result<RunView> {
        self.command(
            id,
            "steer",
            &SteerRequest {
                message: message.to_owned(),
            },
        )
        .await
    }

    async fn approve(&self, id: &RunId, edit: &SpecEdit) -> Result<RunView> {
        self.command(id, "approve", edit).await
    }

    async fn delete(&self, id: &RunId) -> Result<()> {
        self.send(self.of_run(Method::DELETE, id, &[]))
            .await
            .map(drop)
    }

    async fn apps(&self, tenant: Option<&str>) -> Result<Vec<AppView>> {
        let list: AppList = self.json(self.of_apps(Method::GET, tenant, &[])).await?;
        Ok(list.apps)
    }

    async fn app(&self, tenant: Option<&str>, name: &str) -> Result<AppDetail> {
        self.json(self.of_apps(Method::GET, tenant, &[name])).await
    }

    async fn delete_app(&self, tenant: Option<&str>, name: &str) -> Result<()> {
        self.send(self.of_apps(Method::DELETE, tenant, &[name]))
            .await
            .map(drop)
    }

    async fn blob(&self, id: &RunId, hash: &str) -> Result<Bytes> {
        self.bytes(self.of_run(Method::GET, id, &["blobs", hash]))
            .await
    }

    async fn bundle(&self, id: &RunId, round: Option<&str>) -> Result<Bytes> {
        let query = BundleQuery {
            round: round.map(str::to_owned),
        };
        self.bytes(self.of_run(Method::GET, id, &["bundle"]).query(&query))
            .await
    }

    async fn transcript(&self, step: &StepId, from: u64, limit: usize) -> Result<TranscriptPage> {
        let query = TranscriptQuery {
            from,
            limit: Some(limit.clamp(1, wire::MAX_ENTRIES)),
        };
        self.json(
            self.of_run(Method::GET, &step.run, &["steps", &step.name, "transcript"])
                .query(&query),
        )
        .await
    }
}

fn header(name: &str, value: &str) -> Result<HeaderValue> {
    HeaderValue::from_bytes(value.as_bytes())
        .map_err(|_| ErrorKind::Malformed.because(format!("{name} must be one line of text")))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
