//! Exchanges a token for a browser's cookie.

use std::{net::SocketAddr, time::Duration};

use axum::{
    Form, Router,
    extract::{Query, State},
    http::{
        HeaderMap, HeaderName, StatusCode, Uri,
        header::{SET_COOKIE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use maud::html;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::headers::{SESSION_COOKIE, require_own_page, session_cookie, text};
use crate::{AppState, Problem, ServerSettings, dashboard, tokens::hash_of};

#[derive(Deserialize)]
struct Login {
    token: Option<SecretString>,
    /// The page to go on to.
    #[serde(default)]
    next: String,
}

/// The link that logs a browser in. Proxies log queries, so behind one the token is in the
/// fragment, which no browser sends. The login page's script puts it into the form.
pub fn login_link(settings: &ServerSettings, bound: SocketAddr, secret: &SecretString) -> String {
    let mut link = settings.url(bound);
    link.set_path("/login");
    let token = format!("token={}", secret.expose_secret());
    match settings.public_url {
        Some(_) => link.set_fragment(Some(&token)),
        None => link.set_query(Some(&token)),
    }
    link.into()
}

pub(crate) fn login_routes() -> Router<AppState> {
    Router::new()
        .route("/login", get(follow_link).post(send_form))
        .route("/logout", post(log_out))
}

/// What a browser with no session gets in place of the page at `wanted`.
pub(super) fn challenge(wanted: &Uri) -> impl IntoResponse + use<> {
    refusal(
        wanted.path_and_query().map_or("/", |path| path.as_str()),
        None,
    )
}

async fn follow_link(
    State(state): State<AppState>,
    headers: HeaderMap,
    Query(login): Query<Login>,
) -> Result<Response, Problem> {
    log_in(&state, &headers, login).await
}

async fn send_form(
    State(state): State<AppState>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Result<Response, Problem> {
    require_own_page(&headers, state.settings.public_url.as_ref())?;
    log_in(&state, &headers, login).await
}

async fn log_in(state: &AppState, headers: &HeaderMap, login: Login) -> Result<Response, Problem> {
    let next = own_path(&login.next);
    let Some(secret) = &login.token else {
        return Ok(page(next, None));
    };
    let token = hash_of(secret.expose_secret().trim());
    if state.tokens.grant(token).await?.is_none() {
        return Ok(refusal(
            next,
            Some("That token is unknown, or has been revoked."),
        ));
    }
    let ttl = state.settings.session_ttl;
    let cookie = state.tokens.open_session(token, ttl).await?;
    Ok((set_cookie(state, headers, &cookie, ttl), Redirect::to(next)).into_response())
}

async fn log_out(State(state): State<AppState>, headers: HeaderMap) -> Result<Response, Problem> {
    require_own_page(&headers, state.settings.public_url.as_ref())?;
    if let Some(cookie) = session_cookie(&headers) {
        state.tokens.close_session(cookie).await?;
    }
    Ok((
        set_cookie(&state, &headers, "", Duration::ZERO),
        Redirect::to("/login"),
    )
        .into_response())
}

fn set_cookie(
    state: &AppState,
    headers: &HeaderMap,
    value: &str,
    ttl: Duration,
) -> [(HeaderName, String); 1] {
    let schemes = [
        state.settings.public_url.as_ref().map(Url::scheme),
        text(headers, "x-forwarded-proto"),
    ];
    let secure = if schemes.contains(&Some("https")) {
        "; Secure"
    } else {
        ""
    };
    let seconds = ttl.as_secs();
    [(
        SET_COOKIE,
        format!(
            "{SESSION_COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        ),
    )]
}

/// `next` if it is a path on this server, and else `/`.
///
/// Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks while they
/// do.
fn own_path(next: &str) -> &str {
    let plain = next
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if plain && next.starts_with('/') && !next.starts_with("//") {
        next
    } else {
        "/"
    }
}

fn refusal(next: &str, complaint: Option<&str>) -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [(WWW_AUTHENTICATE, "Bearer")],
        page(next, complaint),
    )
        .into_response()
}

fn page(next: &str, complaint: Option<&str>) -> Response {
    let form = html! {
        form method="post" action="/login" {
            label {
                "Token" input name="token" type="password" autocomplete="current-password" required
                autofocus;
            }
            input name="next" type="hidden" value=(next);
            @if let Some(complaint) = complaint { p role="alert" { (complaint) } }
            button.primary { "Log in" }
        }
        p.quiet {
            "The server printed a token at its first start. " code {
                "triyoke token create"
            }
            " makes another."
        }
        script type="module" src=(dashboard::asset_address("login.js")) {}
    };
    dashboard::notice("Log in", form)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_login_leads_only_to_the_servers_own_pages(next in r"(https:)?[/\\\t\n .@:?#aé]{0,8}") {
            let base = Url::parse("http://localhost:8080/login").unwrap();
            prop_assert_eq!(base.join(own_path(&next)).unwrap().origin(), base.origin());
        }
    }
}
