//! What handlers learn from the guard.

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
};
use blake3::Hash;
use serde::Deserialize;
use triyoke_client::{ErrorKind, wire::AppQuery};
use triyoke_domain::{Origin, Run, RunId};
use triyoke_runs::{AppDetail, RunsError};

use crate::{AppState, Grant, Problem, api::Query};

/// The holder of a valid token. The guard has already refused writes that it may not make.
#[derive(Clone)]
pub struct Caller {
    pub grant: Grant,
    pub(crate) token: Hash,
}

/// The run that the path's `{id}` names. Another tenant's run is reported exactly like one that
/// does not exist.
pub struct OwnRun(pub Run);

/// The app that the path's `{name}` names: the caller's, or for an operator that of `?tenant=`.
pub struct OwnApp(pub AppDetail);

impl Caller {
    /// The only tenant whose runs it sees. None for an operator, who sees all.
    pub fn scope(&self) -> Option<&str> {
        (!self.grant.operator).then_some(&self.grant.tenant)
    }

    pub fn origin(&self) -> Origin {
        Origin::of_tenant(&self.grant.tenant)
    }

    pub fn require_operator(&self) -> Result<(), Problem> {
        if self.grant.operator {
            return Ok(());
        }
        let reason = "this covers all tenants, so it needs an operator's token";
        Err(ErrorKind::Forbidden.because(reason).into())
    }

    /// Resolves when a long answer must end: the server is stopping, or the token was revoked.
    pub async fn until_stopped_or_revoked(self, state: AppState) {
        let revoked = async {
            loop {
                tokio::time::sleep(state.settings.keep_alive).await;
                if state.tokens.grant(self.token).await == Ok(None) {
                    return;
                }
            }
        };
        state.shutdown.run_until_cancelled(revoked).await;
    }
}

impl FromRequestParts<AppState> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Problem> {
        let caller = parts.extensions.get::<Self>().cloned();
        Ok(caller
            .ok_or_else(|| ErrorKind::Internal.because("this route is not behind the guard"))?)
    }
}

impl FromRequestParts<AppState> for OwnRun {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Named {
            id: RunId,
        }
        let caller = Caller::from_request_parts(parts, state).await?;
        let no_id = |_| {
            ErrorKind::NotFound
                .because("there is no such run; an id is up to 40 lowercase letters and digits")
        };
        let Path(Named { id }) = Path::from_request_parts(parts, state)
            .await
            .map_err(no_id)?;
        let run = state.runs.run(&id).await?;
        if caller
            .scope()
            .is_some_and(|tenant| tenant != run.origin.tenant)
        {
            return Err(RunsError::NotFound(id).into());
        }
        Ok(Self(run))
    }
}

impl FromRequestParts<AppState> for OwnApp {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, state).await?;
        let unseen = || ErrorKind::NotFound.because("there is no such app");
        let Query(AppQuery { tenant }) = Query::from_request_parts(parts, state).await?;
        let Path(name) = Path::<String>::from_request_parts(parts, state)
            .await
            .map_err(|_| unseen())?;
        let tenant = tenant.unwrap_or_else(|| caller.grant.tenant.clone());
        if caller.scope().is_some_and(|own| own != tenant) {
            return Err(unseen().into());
        }
        Ok(Self(state.runs.app(&tenant, &name).await?))
    }
}
