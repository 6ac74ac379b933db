//! What a request's headers say about its sender.

use axum::http::{
    HeaderMap,
    header::{AUTHORIZATION, AsHeaderName, COOKIE, HOST, ORIGIN},
};
use triyoke_client::ErrorKind;
use url::Url;

use crate::Problem;

pub(crate) const SESSION_COOKIE: &str = "triyoke_session";

/// Refuses a request that another site's page sent.
///
/// `SameSite` is not enough: an app under preview on another port of this host counts as the same
/// site.
pub(super) fn require_own_page(
    headers: &HeaderMap,
    public_url: Option<&Url>,
) -> Result<(), Problem> {
    let is_own = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == text(headers, HOST))
            || public_url.is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    // Browsers send Sec-Fetch-Site only to HTTPS and loopback addresses.
    let own = match text(headers, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => text(headers, ORIGIN).is_some_and(is_own),
    };
    let advice = "only this server's own pages may make changes with its cookie; other programs send a bearer token";
    if own {
        Ok(())
    } else {
        Err(ErrorKind::Forbidden.because(advice).into())
    }
}

pub(super) fn session_cookie(headers: &HeaderMap) -> Option<&str> {
    cookie(headers, SESSION_COOKIE)
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let pairs = headers
        .get_all(COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs
        .find(|(name, _)| *name == wanted)
        .map(|(_, value)| value)
}

pub(crate) fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
