//! Previews: a run's app in a sandbox, served from an origin of its own.
//!
//! Invariant: a request for a preview's host never reaches the dashboard's routes, and reaches the
//! app only with a pass for that one preview. The app gets neither the pass nor a login.

mod address;
mod awake;
mod gate;
mod headers;
mod keeper;
mod pages;
mod relay;
mod settings;
mod tls;

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::http::HeaderMap;
pub(crate) use gate::gate;
use keeper::{Keeper, Phase};
pub use settings::PreviewSettings;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::TaskTracker;
use triyoke_client::{ErrorKind, wire::PreviewLink};
use triyoke_domain::{App, Launch, Run, RunId, Status, text::counted};
use triyoke_runs::PreviewHolder;
use triyoke_store::Version;

use crate::{
    AppState, Caller, Problem, ServerSettings, access::headers::text, capacity::Capacity,
    tokens::Pass,
};

const STOP_POLL: Duration = Duration::from_millis(100);

/// The previews whose sandboxes this replica holds.
#[derive(Clone)]
pub struct Previews {
    own_address: SocketAddr,
    /// By their holders' tokens.
    phases: Arc<Mutex<HashMap<Version, watch::Receiver<Phase>>>>,
    keepers: TaskTracker,
    /// The connections that visitors may hold, so that they never starve the dashboard and probes.
    free: Arc<Semaphore>,
}

impl Previews {
    pub(crate) fn new(settings: &ServerSettings, bound: SocketAddr) -> Self {
        let connections = Capacity::of_this_process(settings).connections;
        Self {
            free: Arc::new(Semaphore::new(connections.div_ceil(8))),
            own_address: settings.previews.address_for_replicas(bound),
            phases: Arc::default(),
            keepers: TaskTracker::new(),
        }
    }

    /// After the shutdown, waits until every sandbox is removed.
    pub(crate) async fn ended(&self) {
        self.keepers.close();
        self.keepers.wait().await;
    }

    fn phases(&self) -> MutexGuard<'_, HashMap<Version, watch::Receiver<Phase>>> {
        self.phases.lock().expect("no holder panics")
    }
}

/// The app that a run offers to try: the one that it delivered, if that has a start command.
pub(crate) fn offered(status: Status, head: Option<&App>) -> Option<&App> {
    head.filter(|app| status.is_final() && app.launch.start.is_some())
}

/// Wakes the run's preview, and makes a link that opens it for `valid_for`.
pub(crate) async fn open(
    state: &AppState,
    caller: &Caller,
    run: &Run,
    request: &HeaderMap,
    valid_for: Duration,
) -> Result<PreviewLink, Problem> {
    let settings = &state.settings.previews;
    let dashboard = text(request, "host").unwrap_or_default();
    let mut url = address::origin_of(settings.url.as_ref(), dashboard, &run.id)
        .map_err(|problem| ErrorKind::Refused.because(problem))?;
    let app = app_of(state, run).await?;
    let (_, path) =
        Launch::local_address(app.launch.url()).map_err(|it| ErrorKind::Refused.because(it))?;
    wake(state, run, app).await?;
    let pass = Pass::new(run, caller.token, path, valid_for, settings.link_ttl);
    let secret = state.tokens.issue_pass(&pass).await?;
    url.set_path(gate::ENTRANCE);
    url.set_query(Some(&secret));
    let expires_at = jiff::Timestamp::from_millisecond(pass.link_expires_at);
    Ok(PreviewLink {
        url: url.into(),
        expires_at: format!("{:.0}", expires_at.unwrap_or(jiff::Timestamp::MAX)),
    })
}

/// Puts the run's preview to sleep. Its place is free once its holder has removed the sandbox.
pub(crate) async fn stop(state: &AppState, run: &Run) -> Result<(), Problem> {
    let tenant = &run.origin.tenant;
    let Some(holder) = state.runs.stop_preview(tenant, &run.id).await? else {
        return Ok(());
    };
    while state.runs.previews(tenant).await?.get(&run.id) == Some(&holder) {
        tokio::time::sleep(STOP_POLL).await;
    }
    Ok(())
}

async fn app_of(state: &AppState, run: &Run) -> Result<App, Problem> {
    let progress = state.runs.progress(&run.id).await?;
    let app = offered(run.status, progress.head.as_ref()).cloned();
    let lack = match run.status.is_final() {
        true => "has no app with a start command",
        false => "has not ended, so it has delivered no app yet",
    };
    Ok(app.ok_or_else(|| ErrorKind::Refused.because(format!("run {} {lack}", run.id)))?)
}

/// Who holds the preview of the run `id`, once it is woken.
async fn wake_by_id(state: &AppState, id: &RunId) -> Result<PreviewHolder, Problem> {
    let run = state.runs.run(id).await?;
    wake(state, &run, app_of(state, &run).await?).await
}

/// Starts the preview here unless some replica holds it, and returns who holds it then.
async fn wake(state: &AppState, run: &Run, app: App) -> Result<PreviewHolder, Problem> {
    let limit = state.settings.previews.per_tenant;
    if limit == 0 {
        let reason = "previews are off on this server, since server.previews.per_tenant is 0";
        return Err(ErrorKind::Refused.because(reason).into());
    }
    let claimant = PreviewHolder {
        server: state.previews.own_address,
        token: Version::new(),
    };
    let tenant = &run.origin.tenant;
    let claim = state.runs.claim_preview(tenant, &run.id, claimant, limit);
    let holder = claim.await?.ok_or_else(|| {
        ErrorKind::WrongStatus.because(format!(
            "a tenant may have {} awake at once; stop one, or wait until one sleeps",
            counted(limit, "preview")
        ))
    })?;
    if holder == claimant {
        let keeper = Keeper {
            state: state.clone(),
            run: run.clone(),
            app,
            holder,
        };
        keeper.spawn();
    }
    Ok(holder)
}
