//! One process's connections to everything outside it.

use std::{collections::BTreeMap, env, sync::Arc, time::Duration};

use triyoke_broker::Broker;
use triyoke_connection::{Command, Owner, Sandbox, Started};
use triyoke_courier::Courier;
use triyoke_domain::{AdmittedJob, DEFAULT_TENANT, Job, JobError, text::Mask};
use triyoke_egress::{Proxy, Reach};
use triyoke_extensions::Extensions;
use triyoke_git::Remotes;
use triyoke_model::Models;
use triyoke_runs::{LeaseSettings, Runs};
use triyoke_step::{Profile, SETUP_LIFETIME, Services, check_models};
use triyoke_store::{Shelf, Store};

use crate::{PROMPT_NAMES, Settings, SetupError, lazy_backend::LazyBackend, prompts::load_prompts};

#[derive(Clone)]
pub struct Node {
    pub settings: Arc<Settings>,
    pub services: Arc<Services>,
    pub courier: Courier,
    pub(crate) name: Arc<str>,
}

/// How a process reaches workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queues {
    /// RabbitMQ, which must be set.
    Broker,
    /// The workers are in this process.
    InProcess,
    /// Not at all: steps are due at once, and some other process's sweep publishes them.
    BySweep,
}

impl Node {
    /// Reaches the store and the queues. It calls no model and no sandbox engine.
    pub async fn connect(settings: Settings, queues: Queues) -> Result<Self, SetupError> {
        let models =
            Models::new(&settings.models, |name| env::var(name).ok()).map_err(SetupError::of)?;
        Self::connect_with_models(settings, queues, models).await
    }

    pub async fn connect_with_models(
        mut settings: Settings,
        queues: Queues,
        models: Models,
    ) -> Result<Self, SetupError> {
        settings.policy.prompt_names = Some(&PROMPT_NAMES);
        let egress = triyoke_egress::Policy::new(&settings.egress).map_err(SetupError::of)?;
        let remotes = Remotes::new(&settings.git, egress.clone()).map_err(SetupError::of)?;
        let prompts = settings
            .agent
            .prompts_dir
            .as_deref()
            .map(load_prompts)
            .transpose();
        let prompts = prompts
            .map_err(|error| SetupError(format!("agent.prompts_dir: {error}")))?
            .unwrap_or_default();
        let skills_dir = settings.agent.skills_dir.as_deref();
        let extensions =
            Extensions::load(skills_dir, &settings.agent.mcp, |name| env::var(name).ok())
                .map_err(SetupError)?;
        let mask = Mask::new(
            [
                settings.secrets(),
                models.secrets(),
                remotes.secrets(),
                extensions.secrets(),
                settings.courier.secrets(),
            ]
            .concat(),
        );

        let store = Store::open(&settings.store).await.map_err(SetupError::of)?;
        let setups = setups(&settings, &store);
        let (broker, timing) = match queues {
            Queues::Broker => (
                Broker::amqp(&settings.broker)
                    .await
                    .map_err(SetupError::of)?,
                settings.lease,
            ),
            Queues::InProcess => (Broker::local(), settings.lease),
            Queues::BySweep => (
                Broker::local(),
                LeaseSettings {
                    republish_after: Duration::ZERO,
                    ..settings.lease
                },
            ),
        };
        let runs = Runs::new(store, broker, settings.policy.clone(), timing, mask)
            .with_model_check(model_check(&settings, &models))
            .with_egress(egress.clone());
        let courier = Courier::new(runs.clone(), &settings.courier, egress.clone(), remotes)
            .map_err(SetupError::of)?;
        let services = Services {
            installation: runs.installation().await.map_err(SetupError::of)?,
            backend: Arc::new(LazyBackend::new(settings.sandbox.clone())),
            profiles: profiles(&settings)?,
            settings: settings.agent.clone(),
            resting: Default::default(),
            setups,
            runs,
            models,
            egress,
            prompts,
            extensions,
        };
        let host = nix::unistd::gethostname()
            .unwrap_or_default()
            .display()
            .to_string();
        let name = settings
            .worker
            .name
            .clone()
            .unwrap_or_else(|| format!("{host}:{}", std::process::id()))
            .into();
        Ok(Self {
            settings: Arc::new(settings),
            services: Arc::new(services),
            courier,
            name,
        })
    }

    pub fn runs(&self) -> &Runs {
        &self.services.runs
    }

    /// Refuses a job that no worker with these settings could carry out. It needs no key.
    pub fn check_job(&self, job: &AdmittedJob, tenant: &str) -> Result<(), JobError> {
        self.services.extensions.check_job(job, tenant)?;
        self.services.sandboxes_for(job, tenant)?;
        self.runs().check_models(job, tenant)
    }

    /// Also refuses a `webhook` or a `deliver` that the tenant may not use.
    pub async fn check_submission(&self, job: &AdmittedJob, tenant: &str) -> Result<(), JobError> {
        self.check_job(job, tenant)?;
        self.courier.check(job, tenant).await
    }

    /// Reaches the sandbox engine, and builds the image if it is missing.
    pub async fn prepare_sandboxes(&self) -> Result<(), SetupError> {
        self.services
            .backend
            .prepare()
            .await
            .map_err(SetupError::of)
    }

    /// The same for the profile that a job of the default tenant picks.
    pub async fn prepare_sandboxes_for(&self, job: &Job) -> Result<(), SetupError> {
        let sandboxes = self.services.sandboxes_for(job, DEFAULT_TENANT);
        let (backend, _) = sandboxes.map_err(SetupError::of)?;
        backend.prepare().await.map_err(SetupError::of)
    }

    /// Starts a sandbox, runs a command in it and removes it.
    pub async fn try_sandbox(&self) -> Result<(), SetupError> {
        let Services {
            backend,
            egress,
            installation,
            ..
        } = &*self.services;
        // This is no run's id, so no sweep takes the sandbox for an orphan.
        let run = "(check)".to_owned();
        let owner = Owner {
            installation: installation.clone(),
            run,
            step: String::new(),
            token: String::new(),
        };
        let Started { id, stream } = backend.start(&owner).await.map_err(SetupError::of)?;
        let proxy = Arc::new(Proxy::new(egress.clone(), Reach::ListedOnly));
        let output = async {
            Sandbox::connect(stream, proxy)
                .await?
                .run(Command::new("git --version"))
                .await
        }
        .await;
        backend.remove(&id).await.map_err(SetupError::of)?;
        match output.map_err(SetupError::of)? {
            output if output.exit.success() => Ok(()),
            output => Err(SetupError(format!(
                "git does not run in sandbox.image: {:?}",
                output.text
            ))),
        }
    }
}

/// Set-ups are kept beside the SQLite file, or where that would be.
fn setups(settings: &Settings, store: &Store) -> Option<Shelf> {
    let limit = settings.agent.setup_cache.as_u64();
    let folder = settings.store.path.as_ref()?.with_extension("setups");
    (limit > 0).then(|| store.shelf(folder, limit, SETUP_LIFETIME))
}

fn profiles(settings: &Settings) -> Result<BTreeMap<String, Profile>, SetupError> {
    let mut profiles = BTreeMap::new();
    for (name, profile) in &settings.sandbox.profiles {
        let (sandbox, egress) = settings.for_profile(Some(name))?;
        let egress = triyoke_egress::Policy::new(&egress)
            .map_err(|error| SetupError(format!("with sandbox.profiles.{name}, {error}")))?;
        let profile = Profile {
            backend: Arc::new(LazyBackend::new(sandbox)),
            egress,
            tenants: profile.tenants.clone(),
        };
        profiles.insert(name.clone(), profile);
    }
    Ok(profiles)
}

fn model_check(
    settings: &Settings,
    models: &Models,
) -> impl Fn(&Job, &str) -> Result<(), JobError> + use<> {
    let models = models.clone();
    let Settings { agent, policy, .. } = settings.clone();
    move |job, tenant| check_models(&models, &agent, &policy, job, tenant)
}
