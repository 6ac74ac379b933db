//! The proxy as a client: it passes on one request, or opens one tunnel.

use std::time::Duration;

use bytes::Bytes;
use http::{
    Method, Request, Response, StatusCode, Uri, Version,
    header::{self, HeaderMap, HeaderValue},
};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Incoming};
use hyper_util::rt::TokioIo;
use triyoke_connection::Stream;

use crate::dial::{Dialled, UPSTREAM_HINT, Via};

/// The size of a request line with its headers; more is answered with 431.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;
const ANSWER_DEADLINE: Duration = Duration::from_secs(300);
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub(crate) type Answer = Response<Either<Incoming, Full<Bytes>>>;

/// What hyper can send as a request's body.
pub trait Payload:
    Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static
{
}

impl<B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static> Payload for B {}

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Request(#[from] http::Error),
    #[error("no answer within {} s", ANSWER_DEADLINE.as_secs())]
    Silent,
    #[error("the upstream proxy answered 407; check the credentials in HTTPS_PROXY and HTTP_PROXY")]
    UpstreamCredentials,
    #[error("the upstream proxy answered {0}; {UPSTREAM_HINT}")]
    Upstream(u16),
}

/// Sends one request on. Redirects are handed back, so that the client's next request is checked
/// like any other.
pub(crate) async fn pass_on(
    mut request: Request<impl Payload>,
    stream: impl Stream + 'static,
    via: Option<Via>,
) -> Result<Answer, ForwardError> {
    readdress(&mut request, via.as_ref())?;
    let mut response = send(request, stream).await?;
    let status = response.status();
    if via.is_some() && status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        return Err(ForwardError::UpstreamCredentials);
    }
    drop_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    // Some proxies quote the request, credentials included, on their error pages.
    if via.is_some_and(|via| via.credentials.is_some()) && status.as_u16() >= 400 {
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().remove(header::CONTENT_ENCODING);
        return Ok(response.map(|_| Either::Right(Full::default())));
    }
    Ok(response.map(Either::Left))
}

pub(crate) async fn open_tunnel(
    Dialled { stream, via }: Dialled,
) -> Result<Box<dyn Stream>, ForwardError> {
    let Some(via) = via else {
        return Ok(Box::new(stream));
    };
    let mut request = Request::builder()
        .method(Method::CONNECT)
        .uri(&via.authority)
        .header(header::HOST, &via.authority);
    if let Some(credentials) = via.credentials {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    let response = send(request.body(Empty::<Bytes>::new())?, stream).await?;
    match response.status().as_u16() {
        200..300 => Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?))),
        407 => Err(ForwardError::UpstreamCredentials),
        status => Err(ForwardError::Upstream(status)),
    }
}

/// Addresses a request to its next hop. `Host` comes from the URL that was checked, so it cannot
/// name another site at that address.
fn readdress<B>(request: &mut Request<B>, via: Option<&Via>) -> Result<(), http::Error> {
    let uri = request.uri().clone();
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let query = uri.query().map(|query| format!("?{query}"));
    let path = format!("{}{}", uri.path(), query.unwrap_or_default());
    let headers = request.headers_mut();
    drop_hop_by_hop(headers);
    headers.insert(header::HOST, HeaderValue::from_str(host)?);
    if let Some(credentials) = via.and_then(|via| via.credentials.clone()) {
        headers.insert(header::PROXY_AUTHORIZATION, credentials);
    }
    *request.uri_mut() = match via {
        Some(via) => Uri::try_from(format!("http://{}{path}", via.authority))?,
        None => Uri::try_from(path)?,
    };
    Ok(())
}

/// Removes the headers that a proxy must not pass on.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(header::CONNECTION).iter();
    let names = lists
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(','));
    let names: Vec<String> = names.map(|name| name.trim().to_owned()).collect();
    for name in names.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// Sends one request as it is, and waits for the head of its answer.
pub async fn send(
    request: Request<impl Payload>,
    stream: impl Stream + 'static,
) -> Result<Response<Incoming>, ForwardError> {
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .handshake(TokioIo::new(stream))
        .await?;
    // Ends when the response is read or dropped; its errors surface through the response.
    tokio::spawn(connection.with_upgrades());
    let answer = tokio::time::timeout(ANSWER_DEADLINE, sender.send_request(request)).await;
    Ok(answer.map_err(|_| ForwardError::Silent)??)
}
