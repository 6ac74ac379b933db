//! Sandboxes as containers on a Docker engine.

mod attachment;
mod container;
mod description;
mod guest;
mod image;

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use bollard::query_parameters::{
    AttachContainerOptions, ListContainersOptions, RemoveContainerOptions,
};
use tokio::sync::Mutex;
use triyoke_connection::{Backend, Owner, SandboxError, Started, Stream};

use self::image::Images;
pub use self::{
    description::EngineDescription,
    guest::{Guest, Host},
    image::Rebuild,
};
use crate::{
    EngineError, SandboxSettings,
    error::{describe, status_of},
    layout,
};

const GREETING_DEADLINE: Duration = Duration::from_secs(30);
const REMOVAL_POLL: Duration = Duration::from_millis(50);
const REMOVAL_ATTEMPTS: u32 = 1200;

/// The Docker back end. Every call opens its own connection, so an engine that restarts fails only
/// the calls in flight.
pub struct Docker {
    client: bollard::Docker,
    engine: EngineDescription,
    settings: SandboxSettings,
    images: Images,
    /// The sandbox image, once it has been seen on the engine.
    known_image: Mutex<Option<String>>,
}

impl Docker {
    /// Finds the engine as the `docker` command does: by `DOCKER_HOST`, else by the current
    /// context.
    pub async fn connect(settings: &SandboxSettings) -> Result<Self, EngineError> {
        Self::over(bollard::Docker::connect_with_defaults(), settings).await
    }

    /// Uses the engine at `host`, written as for `DOCKER_HOST`.
    pub async fn connect_to(host: &str, settings: &SandboxSettings) -> Result<Self, EngineError> {
        Self::over(bollard::Docker::connect_with_host(host), settings).await
    }

    pub fn description(&self) -> &EngineDescription {
        &self.engine
    }

    /// The name of the sandbox image for these settings, if the engine has it. Builds nothing.
    pub async fn find_image(&self) -> Result<Option<String>, EngineError> {
        self.images.find(&self.client).await
    }

    /// Returns the sandbox image's name. Progress is reported through `tracing`.
    pub async fn build_image(&self, rebuild: Rebuild) -> Result<String, EngineError> {
        self.image(rebuild, |_| false).await
    }

    async fn over(
        client: Result<bollard::Docker, bollard::errors::Error>,
        settings: &SandboxSettings,
    ) -> Result<Self, EngineError> {
        settings.check()?;
        let greeting = tokio::time::timeout(GREETING_DEADLINE, async {
            client?.negotiate_version().await
        });
        let client = greeting
            .await
            .unwrap_or(Err(bollard::errors::Error::RequestTimeoutError));
        let client = client.map_err(|error| EngineError::NoDocker(describe(&error)))?;
        let engine = EngineDescription::of(&client).await?;
        if let Some(runtime) = settings
            .runtime
            .as_ref()
            .filter(|runtime| !engine.runtimes.contains(runtime))
        {
            let problem = format!(
                "is {runtime:?}, but the engine has only {}",
                engine.runtimes.join(", ")
            );
            return Err(EngineError::Setting {
                name: "runtime",
                problem,
            });
        }
        for limit in &engine.unenforced {
            tracing::warn!(
                "this Docker engine cannot limit a sandbox's {limit}; enable that cgroup controller"
            );
        }
        let images = Images::new(settings, &engine.architecture)?;
        Ok(Self {
            client,
            engine,
            settings: settings.clone(),
            images,
            known_image: Mutex::default(),
        })
    }

    /// Asks the engine again unless the known image is to be `trusted`.
    async fn image(
        &self,
        rebuild: Rebuild,
        trusted: impl Fn(&str) -> bool,
    ) -> Result<String, EngineError> {
        let mut known = self.known_image.lock().await;
        if let Some(name) = known.as_deref().filter(|name| trusted(name)) {
            return Ok(name.to_owned());
        }
        match self.images.ensure(&self.client, rebuild).await {
            Ok(name) => Ok(known.insert(name).clone()),
            Err(error) => {
                // A build that the engine's restart cut short is no fault of the settings.
                self.client
                    .ping()
                    .await
                    .map_err(EngineError::during("answer"))?;
                Err(error)
            }
        }
    }

    async fn create(&self, owner: &Owner) -> Result<String, EngineError> {
        let create = async |image: String| {
            let body = container::container(&image, owner, &self.settings, &self.engine);
            self.client.create_container(None, body).await
        };
        let mut created = create(self.image(Rebuild::IfMissing, |_| true).await?).await;
        if created
            .as_ref()
            .is_err_and(|error| status_of(error) == Some(404))
        {
            tracing::info!("the sandbox image was removed from the engine");
            created = create(self.build_image(Rebuild::IfMissing).await?).await;
        }
        Ok(created.map_err(EngineError::during("create a sandbox"))?.id)
    }

    /// Attaches before starting, so that none of the daemon's output is lost.
    async fn launch(&self, id: &str) -> Result<Box<dyn Stream>, bollard::errors::Error> {
        let all = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self.client.attach_container(id, Some(all)).await?;
        self.client.start_container(id, None).await?;
        Ok(attachment::stream(id.to_owned(), attached))
    }
}

#[async_trait]
impl Backend for Docker {
    async fn prepare(&self) -> Result<(), SandboxError> {
        self.build_image(Rebuild::IfMissing).await?;
        Ok(())
    }

    async fn start(&self, owner: &Owner) -> Result<Started, SandboxError> {
        let id = self.create(owner).await?;
        match self.launch(&id).await {
            Ok(stream) => Ok(Started { id, stream }),
            Err(error) => {
                if let Err(error) = self.remove(&id).await {
                    tracing::warn!(sandbox = id, %error, "a sandbox that did not start is left to the sweep");
                }
                Err(EngineError::during("start a sandbox")(error).into())
            }
        }
    }

    async fn likeness(&self, id: &str) -> Result<Option<String>, SandboxError> {
        let image = match self.images.definition_name() {
            Some(name) => Some(name.to_owned()),
            None => {
                let found = self.client.inspect_container(id, None).await;
                let found = found.map_err(EngineError::during("inspect a sandbox"))?;
                // The name of Triyoke's layer is a digest of the id of the image below it.
                found.config.and_then(|config| config.image)
            }
        };
        Ok(image.map(|image| layout::likeness(&image, &self.settings)))
    }

    async fn remove(&self, id: &str) -> Result<(), SandboxError> {
        let options = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        let mut attempts = 1;
        while let Err(error) = self
            .client
            .remove_container(id, Some(options.clone()))
            .await
        {
            match status_of(&error) {
                Some(404) => break,
                // The engine is already removing it.
                Some(409) if attempts < REMOVAL_ATTEMPTS => tokio::time::sleep(REMOVAL_POLL).await,
                _ => return Err(EngineError::during("remove a sandbox")(error).into()),
            }
            attempts += 1;
        }
        Ok(())
    }

    async fn list(&self, installation: &str) -> Result<Vec<(String, Owner)>, SandboxError> {
        let label = format!("{}={installation}", layout::INSTALLATION);
        let filters = Some(HashMap::from([("label".to_owned(), vec![label])]));
        let options = ListContainersOptions {
            all: true,
            filters,
            ..Default::default()
        };
        let found = self
            .client
            .list_containers(Some(options))
            .await
            .map_err(EngineError::during("list sandboxes"))?;
        Ok(found
            .into_iter()
            .filter_map(|found| Some((found.id?, layout::owner_of(found.labels?)?)))
            .collect())
    }
}
