//! Lets a request through only with a token that allows it.

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap,
        header::{ACCEPT, AUTHORIZATION, AsHeaderName, COOKIE, HOST, ORIGIN},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use triyoke_client::ErrorKind;
use url::Url;

use super::{Caller, login, tokens::hash_of};
use crate::{AppState, Problem};

pub(super) const SESSION_COOKIE: &str = "triyoke_session";

pub(crate) async fn guard(
    State(state): State<AppState>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let headers = request.headers();
    let writes = !request.method().is_safe();
    let Some(caller) = identify(&state, headers).await? else {
        if !writes && text(headers, ACCEPT).is_some_and(|accepted| accepted.contains("text/html")) {
            return Ok(login::challenge(request.uri()).into_response());
        }
        let advice = "send a valid token as `Authorization: Bearer TOKEN`; the `triyoke` command reads TRIYOKE_TOKEN";
        return Err(ErrorKind::Unauthorized.because(advice).into());
    };
    if writes && caller.grant.read_only {
        return Err(ErrorKind::Forbidden
            .because("this token is read-only")
            .into());
    }
    if writes && bearer(headers).is_none() {
        require_own_page(headers, state.settings.public_url.as_ref())?;
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// `SameSite` is not enough: an app under preview on another port of this host counts as the same site.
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
    let pairs = headers
        .get_all(COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs
        .find(|(name, _)| *name == SESSION_COOKIE)
        .map(|(_, value)| value)
}

pub(super) fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

async fn identify(state: &AppState, headers: &HeaderMap) -> Result<Option<Caller>, Problem> {
    let token = match (bearer(headers), session_cookie(headers)) {
        (Some(secret), _) => Some(hash_of(secret)),
        (None, Some(cookie)) => state.tokens.session_token(cookie).await?,
        (None, None) => None,
    };
    let Some(token) = token else { return Ok(None) };
    Ok(state
        .tokens
        .grant(token)
        .await?
        .map(|grant| Caller { grant, token }))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
