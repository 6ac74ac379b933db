//! Named apps.

use axum::{
    Json,
    extract::{Path, State},
    response::NoContent,
};
use schemars::JsonSchema;
use serde::Deserialize;
use triyoke_client::{
    ErrorKind,
    wire::{AppList, AppQuery},
};
use triyoke_runs::AppDetail;

use super::{
    describe::{Describe, Operation},
    extract::Query,
};
use crate::{AppState, Caller, OwnApp, Problem};

pub(super) async fn list_apps(
    State(state): State<AppState>,
    caller: Caller,
    Query(query): Query<AppQuery>,
) -> Result<Json<AppList>, Problem> {
    let asked = query.tenant.as_deref();
    let mut apps = state.runs.apps(caller.scope().or(asked)).await?;
    apps.retain(|app| asked.is_none_or(|tenant| tenant == app.tenant));
    Ok(Json(AppList { apps }))
}

pub(super) async fn show_app(OwnApp(app): OwnApp) -> Result<Json<AppDetail>, Problem> {
    Ok(Json(app))
}

pub(super) async fn delete_app(
    State(state): State<AppState>,
    OwnApp(detail): OwnApp,
) -> Result<NoContent, Problem> {
    state
        .runs
        .delete_app(&detail.app.tenant, &detail.app.name)
        .await?;
    Ok(NoContent)
}

impl Describe for OwnApp {
    fn describe(operation: &mut Operation) {
        #[derive(Deserialize, JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Named {
            /// The app's name.
            name: String,
        }
        Path::<Named>::describe(operation);
        Query::<AppQuery>::describe(operation);
        operation.fail(ErrorKind::NotFound, "The token sees no such app");
    }
}
