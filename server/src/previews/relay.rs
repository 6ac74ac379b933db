//! Passes one request on over a stream, with the WebSocket that it may open.

use axum::{
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, StatusCode, Version,
        header::{CONNECTION, UPGRADE},
    },
    response::Response,
};
use hyper_util::rt::TokioIo;
use tokio::io::copy_bidirectional;
use triyoke_connection::Stream;
use triyoke_egress::{ForwardError, drop_hop_by_hop, send};

/// An upgraded connection lasts until either side ends it, or `until` resolves.
pub(super) async fn relay(
    mut request: Request,
    stream: impl Stream + 'static,
    until: impl Future + Send + 'static,
) -> Result<Response, ForwardError> {
    let visitor = hyper::upgrade::on(&mut request);
    keep_only_upgrade(request.headers_mut());
    let mut response = send(request, stream).await?;
    *response.version_mut() = Version::HTTP_11;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        drop_hop_by_hop(response.headers_mut());
        return Ok(response.map(Body::new));
    }
    keep_only_upgrade(response.headers_mut());
    let app = hyper::upgrade::on(&mut response);
    tokio::spawn(async move {
        if let Ok((visitor, app)) = tokio::try_join!(visitor, app) {
            let (mut visitor, mut app) = (TokioIo::new(visitor), TokioIo::new(app));
            tokio::select! {
                _ = copy_bidirectional(&mut visitor, &mut app) => {}
                _ = until => {}
            }
        }
    });
    Ok(response.map(Body::new))
}

/// Drops the headers that are for one hop, but for those that open a WebSocket.
fn keep_only_upgrade(headers: &mut HeaderMap) {
    let protocol = headers.get(UPGRADE).cloned();
    drop_hop_by_hop(headers);
    if let Some(protocol) = protocol.filter(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}
