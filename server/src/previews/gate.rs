//! Takes every request for a preview's host, and lets through those with a pass.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{
        HeaderValue,
        header::{AUTHORIZATION, CACHE_CONTROL, HOST, SET_COOKIE},
    },
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use tokio::{net::TcpStream, time::timeout};
use triyoke_client::ErrorKind;
use triyoke_domain::RunId;
use triyoke_runs::{PreviewHolder, now};
use url::Url;

use super::{Phase, address, headers, pages, relay::relay, wake_by_id};
use crate::{
    AppState, Problem,
    access::headers::{bearer, cookie, text},
    capacity::holding,
    tokens::hash_of,
};

/// The one path of a preview that is not the app's. Its query is a link's secret.
pub(super) const ENTRANCE: &str = "/.triyoke/enter";
/// Marks a request from another replica, which is never passed to a third.
const RELAYED: &str = "triyoke-relayed";
/// How long a browser waits for a start before it is shown that one is under way.
const BLANK_FOR: Duration = Duration::from_secs(2);
const REPLICA_PATIENCE: Duration = Duration::from_secs(3);

/// A request's preview.
struct Visit {
    state: AppState,
    run: RunId,
    origin: Url,
}

pub(crate) async fn gate(State(state): State<AppState>, request: Request, next: Next) -> Response {
    let base = state.settings.previews.url.as_ref();
    let host = text(request.headers(), HOST).unwrap_or_default();
    let Some((run, origin)) = address::named_by(base, host) else {
        return next.run(request).await;
    };
    let visit = Visit { state, run, origin };
    let answer = if request.uri().path() == ENTRANCE {
        let secret = request.uri().query().unwrap_or_default();
        visit.enter(secret).await
    } else {
        visit.admit(request).await
    };
    answer.unwrap_or_else(|problem| pages::refusal(&problem))
}

impl Visit {
    /// Exchanges a link for a cookie.
    async fn enter(&self, secret: &str) -> Result<Response, Problem> {
        let pass = self.state.tokens.pass_of_link(secret, &self.run).await?;
        let pass = pass.ok_or_else(no_pass)?;
        let is_secure = self.origin.scheme() == "https";
        let cookie = format!(
            "{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}",
            headers::pass_cookie(&self.origin),
            pass.cookie(secret),
            (pass.expires_at - now()) / 1000 + 1,
            if is_secure { "; Secure" } else { "" },
        );
        let start = self.origin.origin().ascii_serialization() + &pass.path;
        let headers = [(SET_COOKIE, cookie), (CACHE_CONTROL, "no-store".to_owned())];
        Ok((headers, Redirect::to(&start)).into_response())
    }

    async fn admit(&self, mut request: Request) -> Result<Response, Problem> {
        let Self { state, run, origin } = self;
        if headers::is_foreign(request.method(), request.headers(), origin) {
            let reason = "only the app's own pages may call it";
            return Err(ErrorKind::Forbidden.because(reason).into());
        }
        let cookie = cookie(request.headers(), headers::pass_cookie(origin));
        let cookie = cookie.ok_or_else(no_pass)?.to_owned();
        let pass = state.tokens.pass_of_cookie(&cookie, run).await?;
        let pass = pass.ok_or_else(no_pass)?;
        // A client that follows a link may send its token of Triyoke's everywhere.
        if let Some(token) = bearer(request.headers()).map(hash_of)
            && state.tokens.grant(token).await?.is_some()
        {
            request.headers_mut().remove(AUTHORIZATION);
        }
        let permit = state.previews.free.clone().try_acquire_owned();
        let crowded = |_| ErrorKind::Unavailable.because("previews have too many open connections");
        let permit = Arc::new(permit.map_err(crowded)?);
        let holder = match state.runs.previews(&pass.tenant).await?.get(run) {
            Some(holder) => *holder,
            // A forgotten tab that keeps reconnecting must not wake it.
            None if !headers::wants_page(request.headers()) => return Ok(pages::asleep()),
            None => wake_by_id(state, run).await?,
        };
        let (shut_out, websockets_permit) = (self.until_shut_out(cookie), permit.clone());
        let until = async move {
            shut_out.await;
            drop(websockets_permit);
        };
        let response = if holder.server == state.previews.own_address {
            self.ask_app(request, holder, until).await
        } else {
            ask_replica(request, holder, until).await
        };
        Ok(holding(response, permit))
    }

    async fn ask_app(
        &self,
        request: Request,
        holder: PreviewHolder,
        until: impl Future + Send + 'static,
    ) -> Response {
        let is_page = request.method().is_safe() && headers::wants_page(request.headers());
        let patience = match is_page {
            true => BLANK_FOR,
            false => self.state.settings.request_timeout,
        };
        match self.phase_within(patience, holder).await {
            Phase::Starting => pages::starting(),
            Phase::Failed(report) => pages::failed("The app did not start", &report),
            Phase::Awake(awake) => {
                let answer = awake.answer(request, &self.origin, until).await;
                answer
                    .unwrap_or_else(|it| pages::failed("The app does not answer", &it.to_string()))
            }
        }
    }

    /// A hold that this process does not know is its predecessor's, and soon lapses.
    async fn phase_within(&self, patience: Duration, holder: PreviewHolder) -> Phase {
        let watcher = self.state.previews.phases().get(&holder.token).cloned();
        let Some(mut watcher) = watcher else {
            return Phase::Starting;
        };
        let started = watcher.wait_for(|phase| !matches!(phase, Phase::Starting));
        match timeout(patience, started).await {
            Ok(Ok(phase)) => phase.clone(),
            _ => Phase::Starting,
        }
    }

    /// Resolves when the server stops, or the pass has expired or lost its token.
    fn until_shut_out(&self, cookie: String) -> impl Future + Send + use<> {
        let (state, run) = (self.state.clone(), self.run.clone());
        let shutdown = state.shutdown.clone();
        shutdown.run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(state.settings.keep_alive).await;
                if let Ok(None) = state.tokens.pass_of_cookie(&cookie, &run).await {
                    return;
                }
            }
        })
    }
}

/// The holder checks the pass again. If it has died, its hold soon lapses and the next visit wakes
/// the preview elsewhere.
async fn ask_replica(
    mut request: Request,
    holder: PreviewHolder,
    until: impl Future + Send + 'static,
) -> Response {
    let mark = HeaderValue::from_static("1");
    if request.headers_mut().insert(RELAYED, mark).is_some() {
        return pages::starting();
    }
    let Ok(Ok(stream)) = timeout(REPLICA_PATIENCE, TcpStream::connect(holder.server)).await else {
        let advice = "cannot reach the replica that holds a preview; if this lasts, check server.previews.own_address";
        tracing::warn!(replica = %holder.server, "{advice}");
        return pages::starting();
    };
    let _ = stream.set_nodelay(true);
    let answer = relay(request, stream, until).await;
    answer.unwrap_or_else(|error| pages::failed("The app does not answer", &error.to_string()))
}

/// The same for a run that does not exist.
fn no_pass() -> Problem {
    let advice = "it needs a link that has not expired. Choose “Try it” on the run's page, or ask for a new link";
    ErrorKind::Forbidden.because(advice).into()
}
