//! Takes jobs in from RabbitMQ, and carries runs' news and apps out: events, replies, webhooks,
//! pushes.
//!
//! Invariant: a job is acknowledged only once it is stored or among the dead letters, and an
//! announcement leaves its outbox only once it has arrived or its failure is in the run's events.
//! Any number of couriers may run at once.

mod delivery;
mod destination;
mod dispatch;
mod error;
mod event;
mod github;
mod intake;
mod retry;
mod settings;
mod upstream;
mod verdict;
mod webhook;

use std::{sync::Arc, time::Duration};

pub use error::SendError;
pub use event::event_schema;
pub use settings::{CourierSettings, SettingsError, TenantSettings};
use triyoke_domain::{DEFAULT_TENANT, Job, JobError};
use triyoke_egress::{Client, Policy, Reach, Refusal};
use triyoke_git::Remotes;
use triyoke_runs::Runs;
pub use upstream::{Look, Tip};
use url::Url;

use crate::webhook::Receivers;

/// A submission waits no longer for a name server. The address is checked again whenever it is
/// used.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(2);

/// Takes queued jobs in, and sends what runs announce. Cheap to clone.
#[derive(Clone)]
pub struct Courier {
    runs: Runs,
    settings: Arc<CourierSettings>,
    policy: Policy,
    client: Client,
    remotes: Remotes,
    receivers: Receivers,
}

impl Courier {
    pub fn new(
        runs: Runs,
        settings: &CourierSettings,
        policy: Policy,
        remotes: Remotes,
    ) -> Result<Self, SettingsError> {
        settings.check()?;
        let client = Client::new(policy.clone(), settings.timeout);
        // Otherwise any tenant could leave its name out, and have the default tenant's logins and
        // no limits.
        let has_tenants = (runs
            .policy()
            .tenants
            .keys()
            .chain(settings.tenants.keys())
            .chain(remotes.tenants()))
        .any(|name| name != DEFAULT_TENANT);
        let settings = CourierSettings {
            require_user_id: settings.require_user_id || has_tenants,
            ..settings.clone()
        };
        let remotes = remotes.with_github(
            settings.github_url.clone(),
            settings.github_api(),
            settings.timeout,
        );
        Ok(Self {
            runs,
            settings: Arc::new(settings),
            policy,
            client,
            remotes,
            receivers: Receivers::default(),
        })
    }

    pub fn remotes(&self) -> &Remotes {
        &self.remotes
    }

    /// Refuses a `webhook` or a `deliver` that could not be served, before anything is spent on the
    /// job.
    pub async fn check(&self, job: &Job, tenant: &str) -> Result<(), JobError> {
        if job.webhook.is_none() && job.deliver.is_none() {
            return Ok(());
        }
        job.check_destinations()?;
        if let Some(url) = job.webhook.as_deref().and_then(|url| Url::parse(url).ok()) {
            self.settings.signing_keys(tenant)?;
            self.check_address("webhook", &url).await?;
        }
        match self.destination(job, tenant)? {
            Some(destination) => {
                self.check_address("deliver.remote", &destination.remote)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn check_address(&self, key: &str, url: &Url) -> Result<(), JobError> {
        let host = url.host_str().unwrap_or("");
        let port = url.port_or_known_default().unwrap_or(0);
        match tokio::time::timeout(
            LOOKUP_PATIENCE,
            self.policy.resolve(host, port, Reach::Public),
        )
        .await
        {
            Ok(Ok(_) | Err(Refusal::Unresolved { .. })) | Err(_) => Ok(()),
            Ok(Err(refusal)) => Err(JobError(format!("{key}: {refusal}"))),
        }
    }
}
