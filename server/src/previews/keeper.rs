//! One waking of a preview, from its claim to the removal of its sandbox.

use std::{error::Error, sync::Arc, time::Duration};

use tokio::sync::watch;
use triyoke_connection::{Backend, Owner};
use triyoke_domain::{App, Run};
use triyoke_egress::{Proxy, Reach};
use triyoke_runs::{PREVIEW_STEP, PreviewHolder};
use triyoke_workspace::Preview;

use super::awake::Awake;
use crate::AppState;

/// How long visitors are told why a start failed, before a visit tries again.
const FAILURE_SHOWN_FOR: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) enum Phase {
    Starting,
    Awake(Arc<Awake>),
    Failed(String),
}

pub(super) struct Keeper {
    pub state: AppState,
    pub run: Run,
    pub app: App,
    pub holder: PreviewHolder,
}

/// A sandbox's id, and what removes it.
type Made = Option<(Arc<dyn Backend>, String)>;

impl Keeper {
    pub fn spawn(self) {
        let previews = self.state.previews.clone();
        let (phase, watcher) = watch::channel(Phase::Starting);
        previews.phases().insert(self.holder.token, watcher);
        previews.keepers.spawn(self.keep(phase));
    }

    async fn keep(self, phase: watch::Sender<Phase>) {
        let Self { state, run, .. } = &self;
        let mut made = None;
        tokio::select! {
            () = self.show(&phase, &mut made) => {}
            () = self.renew_while_held() => {}
            () = state.shutdown.cancelled() => {}
        }
        state.previews.phases().remove(&self.holder.token);
        drop(phase);
        // A hold that cannot be released lapses, and the sweep removes a sandbox that is left.
        if let Some((backend, id)) = made
            && let Err(error) = backend.remove(&id).await
        {
            tracing::warn!(sandbox = id, %error, "cannot remove a sandbox now");
        }
        let tenant = &run.origin.tenant;
        let _ = state
            .runs
            .release_preview(tenant, &run.id, self.holder)
            .await;
    }

    /// Returns when the preview should sleep.
    async fn show(&self, phase: &watch::Sender<Phase>, made: &mut Made) {
        match self.start(made).await.map(Arc::new) {
            Ok(awake) => {
                phase.send_replace(Phase::Awake(awake.clone()));
                tokio::select! {
                    () = awake.until_idle(self.state.settings.previews.idle) => {}
                    _ = awake.sandbox.closed() => {}
                }
            }
            Err(error) => {
                let report = self.state.runs.mask().apply(error.to_string());
                tracing::info!(run = %self.run.id, "a preview did not start");
                phase.send_replace(Phase::Failed(report));
                tokio::time::sleep(FAILURE_SHOWN_FOR).await;
            }
        }
    }

    async fn start(&self, made: &mut Made) -> Result<Awake, Box<dyn Error + Send + Sync>> {
        let Self {
            state, run, app, ..
        } = self;
        let runs = &state.runs;
        let record = runs.job_record(&run.id).await?;
        let (backend, egress) = state.hooks.sandboxes_for(run, &record.job).await?;
        let preview = Preview {
            job: &record.job,
            app,
            bundles: runs.bundles(&run.id, &[&app.commit]).await?,
            attachments: runs.attached_files(&run.id, &record).await?,
        };
        let owner = Owner {
            installation: runs.installation().await?,
            run: run.id.to_string(),
            step: PREVIEW_STEP.to_owned(),
            token: self.holder.token.to_string(),
        };
        backend.prepare().await?;
        let started = backend.start(&owner).await?;
        *made = Some((backend, started.id));
        let reach = match record.confidential {
            true => Reach::ListedOnly,
            false => Reach::Public,
        };
        let launched = preview.start(started.stream, Proxy::new(egress, reach));
        let running = launched.await?.map_err(|fault| fault.report)?;
        Awake::new(running.workspace.sandbox.clone(), &app.launch)
    }

    /// An outage of the store ends nothing.
    async fn renew_while_held(&self) {
        let Self { state, run, .. } = self;
        loop {
            tokio::time::sleep(state.runs.timing().renew_every).await;
            let tenant = &run.origin.tenant;
            if state.runs.renew_preview(tenant, &run.id, self.holder).await == Ok(false) {
                return;
            }
        }
    }
}
