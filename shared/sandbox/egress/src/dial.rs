//! From a target to an open connection, directly or through the upstream proxy.

use std::{io, net::SocketAddr, time::Duration};

use http::HeaderValue;
use hyper_util::client::proxy::matcher::Intercept;
use tokio::net::TcpStream;
use url::Url;

use crate::{Incident, Policy, Reach, Refusal, hosts::Target, policy::Admission, upstream::Scheme};

const CONNECT_DEADLINE: Duration = Duration::from_secs(20);
/// How long an address has to itself before the next is tried beside it, as where IPv6 is broken.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
pub(crate) const UPSTREAM_HINT: &str = "if the upstream proxy needs names, list the host with \
    --allow-host or set egress.upstream_resolves";

/// An open connection to the target, or to the upstream proxy when `via` is set.
pub(crate) struct Dialled {
    pub stream: TcpStream,
    pub via: Option<Via>,
}

/// What to ask of the upstream proxy.
pub(crate) struct Via {
    /// The checked address, or the name where the operator vouches for it.
    pub authority: String,
    pub credentials: Option<HeaderValue>,
}

impl Policy {
    /// The checked addresses of an http(s) URL that a job names, for a program that makes its own
    /// connections and can be held to them. `None` if the way leads through the upstream proxy,
    /// which takes a [`crate::Gateway`].
    pub async fn direct_addresses(&self, url: &Url) -> Result<Option<Vec<SocketAddr>>, Incident> {
        let (target, scheme) = target_of_url(url)?;
        let refused = |refusal| Incident::refused(&target, &refusal);
        let admission = self.admit(&target, Reach::Public).map_err(refused)?;
        if self.upstream.for_target(&target, scheme).is_some() {
            return Ok(None);
        }
        admission.resolve(&target).await.map(Some).map_err(refused)
    }
}

pub(crate) fn target_of_url(url: &Url) -> Result<(Target, Scheme), Incident> {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let malformed = || Incident::Refused {
        host: host.to_owned(),
        port,
        reason: Refusal::Malformed.to_string(),
    };
    let scheme = if url.scheme() == "http" {
        Scheme::Http
    } else {
        Scheme::Connect
    };
    Ok((Target::parse(host, port).ok_or_else(malformed)?, scheme))
}

pub(crate) async fn dial(
    policy: &Policy,
    reach: Reach,
    target: &Target,
    scheme: Scheme,
) -> Result<Dialled, Incident> {
    let refused = |refusal| Incident::refused(target, &refusal);
    let admission = policy.admit(target, reach).map_err(refused)?;
    let Some(proxy) = policy.upstream.for_target(target, scheme) else {
        let addresses = admission.resolve(target).await.map_err(refused)?;
        let stream = connect(addresses).await;
        let stream = stream.map_err(|cause| Incident::unreachable(target, cause))?;
        return Ok(Dialled { stream, via: None });
    };
    let authority = authority_for_upstream(target, admission, policy.upstream.resolves).await;
    let via = Some(Via {
        authority: authority.map_err(refused)?,
        credentials: proxy.basic_auth().cloned(),
    });
    let stream = connect_to_upstream(&proxy).await.map_err(|cause| {
        Incident::unreachable(target, format!("the upstream proxy is down: {cause}"))
    })?;
    Ok(Dialled { stream, via })
}

async fn authority_for_upstream(
    target: &Target,
    admission: Admission,
    upstream_resolves: bool,
) -> Result<String, Refusal> {
    if admission == Admission::Listed || (upstream_resolves && target.literal().is_none()) {
        return Ok(target.to_string());
    }
    match admission.resolve(target).await {
        // Many company proxies have no IPv6 route.
        Ok(found) => Ok(found
            .iter()
            .find(|a| a.is_ipv4())
            .unwrap_or(&found[0])
            .to_string()),
        Err(Refusal::Unresolved { host, cause }) => {
            let cause = format!("{cause}; {UPSTREAM_HINT}");
            Err(Refusal::Unresolved { host, cause })
        }
        Err(refusal) => Err(refusal),
    }
}

async fn connect_to_upstream(proxy: &Intercept) -> io::Result<TcpStream> {
    let host = proxy.uri().host().unwrap_or_default();
    let port = proxy.uri().port_u16().unwrap_or(80);
    connect(
        tokio::net::lookup_host(format!("{host}:{port}"))
            .await?
            .collect(),
    )
    .await
}

/// `addresses` is never empty: a lookup that finds nothing fails.
async fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let attempts = addresses
        .into_iter()
        .take(MAX_ADDRESSES)
        .zip(0..)
        .map(|(address, rank)| {
            Box::pin(async move {
                if rank > 0 {
                    tokio::time::sleep(HEAD_START * rank).await;
                }
                TcpStream::connect(address).await
            })
        });
    let first = futures::future::select_ok(attempts);
    let (stream, _) = tokio::time::timeout(CONNECT_DEADLINE, first).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}
