//! Lets a request through only with a token that allows it.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, header::ACCEPT},
    middleware::Next,
    response::{IntoResponse, Response},
};
use triyoke_client::ErrorKind;

use super::{
    headers::{bearer, require_own_page, session_cookie, text},
    login,
};
use crate::{AppState, Caller, Problem, tokens::hash_of};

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
