//! The worker's own requests to addresses that a job names.

use std::{
    error::Error,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio_rustls::TlsConnector;
use url::Url;

use crate::{
    Incident, Policy, Reach,
    dial::{Dialled, dial, target_of_url},
    forward::{Answer, open_tunnel, pass_on},
    hosts::Target,
    upstream::Scheme,
};

const USER_AGENT: &str = concat!("triyoke/", env!("CARGO_PKG_VERSION"));

/// Connects as the proxy does for a sandbox with [`Reach::Public`], and follows no redirect. Cheap
/// to clone.
#[derive(Clone)]
pub struct Client {
    policy: Policy,
    timeout: Duration,
    ca_file: Option<PathBuf>,
    /// Loaded once and late, since reading the system's certificates is slow and most runs need
    /// none.
    tls: Arc<OnceLock<Result<Arc<ClientConfig>, rustls::Error>>>,
}

/// One request to an http(s) URL.
pub struct Call<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: String,
    /// No more of the answer's body is waited for.
    pub max_answer_bytes: usize,
}

type Cause = Box<dyn Error + Send + Sync>;

impl Client {
    /// `timeout` is for a whole call.
    pub fn new(policy: Policy, timeout: Duration) -> Self {
        Self {
            policy,
            timeout,
            ca_file: None,
            tls: Arc::default(),
        }
    }

    /// With a PEM file, trusts the authorities in it in place of the system's.
    pub fn trusting(self, ca_file: Option<PathBuf>) -> Self {
        Self {
            ca_file,
            tls: Arc::default(),
            ..self
        }
    }

    /// Returns the status and the body. An incident names the host and never the path, which may be
    /// a secret.
    pub async fn send(&self, call: Call<'_>) -> Result<(StatusCode, Vec<u8>), Incident> {
        self.ask(call)
            .await
            .map(|answer| (answer.status(), answer.into_body()))
    }

    /// As [`Self::send`], with the answer's headers.
    pub async fn ask(&self, call: Call<'_>) -> Result<Response<Vec<u8>>, Incident> {
        let (target, scheme) = target_of_url(call.url)?;
        let sending = async {
            let dialled = dial(&self.policy, Reach::Public, &target, scheme).await?;
            self.exchange(call, &target, scheme, dialled)
                .await
                .map_err(|cause| Incident::unreachable(&target, cause))
        };
        let silent =
            |_| Incident::unreachable(&target, format!("no answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, sending)
            .await
            .map_err(silent)?
    }

    async fn exchange(
        &self,
        call: Call<'_>,
        target: &Target,
        scheme: Scheme,
        dialled: Dialled,
    ) -> Result<Response<Vec<u8>>, Cause> {
        let head = Request::builder()
            .method(call.method)
            .uri(call.url.as_str())
            .header(header::USER_AGENT, USER_AGENT);
        let head = call
            .headers
            .iter()
            .fold(head, |head, &(name, value)| head.header(name, value));
        let request = head.body(Full::<Bytes>::from(call.body))?;
        let answer = match scheme {
            Scheme::Http => pass_on(request, dialled.stream, dialled.via).await?,
            Scheme::Connect => {
                let connector = self.connector()?;
                let name = server_name(target)?;
                let tunnel = open_tunnel(dialled).await?;
                let stream = connector.connect(name, tunnel).await?;
                pass_on(request, stream, None).await?
            }
        };
        read(answer, call.max_answer_bytes).await
    }

    fn connector(&self) -> Result<TlsConnector, rustls::Error> {
        let load = || {
            self.ca_file
                .as_deref()
                .map_or_else(ClientConfig::with_platform_verifier, trusting_only)
        };
        self.tls
            .get_or_init(|| load().map(Arc::new))
            .clone()
            .map(TlsConnector::from)
    }
}

fn trusting_only(ca_file: &Path) -> Result<ClientConfig, rustls::Error> {
    let unreadable =
        |error| rustls::Error::General(format!("cannot read {}: {error}", ca_file.display()));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_file_iter(ca_file)
            .map_err(unreadable)?
            .flatten(),
    );
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn server_name(target: &Target) -> Result<ServerName<'static>, Cause> {
    Ok(match target.literal() {
        Some(address) => address.into(),
        None => target.host.to_string().try_into()?,
    })
}

async fn read(mut answer: Answer, limit: usize) -> Result<Response<Vec<u8>>, Cause> {
    let mut body = Vec::new();
    while body.len() < limit {
        let Some(frame) = answer.frame().await else {
            break;
        };
        body.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    body.truncate(limit);
    Ok(answer.map(|_| body))
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use http::{HeaderMap, Uri};
    use triyoke_testbed::{Certificates, HttpServer, PATIENCE};

    use super::*;
    use crate::{EgressSettings, Gateway};

    fn policy(listed: &[&str], upstream: Option<&Gateway>) -> Policy {
        let allow_hosts = listed.iter().map(ToString::to_string).collect();
        let variable = |name: &str| {
            upstream
                .filter(|_| name.starts_with("HTTP"))
                .map(|it| it.url().to_owned())
        };
        Policy::with_environment(
            &EgressSettings {
                allow_hosts,
                ..EgressSettings::default()
            },
            variable,
        )
        .unwrap()
    }

    fn trusting(certificates: &Certificates, policy: Policy) -> Client {
        Client::new(policy, PATIENCE).trusting(Some(certificates.ca.clone()))
    }

    async fn echoing() -> HttpServer {
        let echo = async |uri: Uri, headers: HeaderMap, body: String| {
            format!(
                "{uri} {body} {:?} {}",
                headers["x-mark"],
                headers.contains_key(header::PROXY_AUTHORIZATION)
            )
        };
        HttpServer::start(Router::new().fallback(echo)).await
    }

    async fn post(client: &Client, url: &str) -> Result<String, String> {
        let url = &url.parse().unwrap();
        let headers = &[("x-mark", "1")];
        let call = Call {
            method: Method::POST,
            url,
            headers,
            body: "sent".into(),
            max_answer_bytes: 100,
        };
        let (_, body) = client
            .send(call)
            .await
            .map_err(|incident| incident.to_string())?;
        Ok(String::from_utf8(body).unwrap())
    }

    #[tokio::test]
    async fn a_call_arrives_with_or_without_tls_and_an_upstream_proxy() {
        let plain = echoing().await;
        let certificates = Certificates::generate();
        let secure = plain.behind_tls(&certificates).await;
        let by_name = secure.host.replace("127.0.0.1", "localhost");
        let listed = [&*plain.host, &secure.host, &by_name];
        let upstream = Gateway::open(&policy(&listed, None)).await.unwrap();
        for upstream in [None, Some(&upstream)] {
            let client = trusting(&certificates, policy(&listed, upstream));
            for url in [
                plain.url("/a?b#c"),
                secure.url("/a?b"),
                format!("https://{by_name}/a?b"),
            ] {
                assert_eq!(
                    post(&client, &url).await.as_deref(),
                    Ok(r#"/a?b sent "1" false"#),
                    "{url}"
                );
            }
        }
    }

    #[tokio::test]
    async fn a_failure_names_its_cause_and_never_the_path() {
        let plain = echoing().await;
        let silent = Router::new().fallback(std::future::pending::<()>);
        let untrusted = plain.behind_tls(&Certificates::generate()).await;
        let silent = HttpServer::start(silent).await;
        let policy = policy(&[&untrusted.host, &silent.host], None);
        for (server, timeout, cause) in [
            (&plain, PATIENCE, "--allow-host"),
            (&untrusted, PATIENCE, "certificate"),
            (
                &silent,
                Duration::from_millis(100),
                "no answer within 100ms",
            ),
        ] {
            let failure = post(
                &Client::new(policy.clone(), timeout),
                &server.url("/secret"),
            )
            .await
            .unwrap_err();
            assert!(
                failure.contains(cause) && !failure.contains("secret"),
                "{failure}"
            );
        }
    }
}
