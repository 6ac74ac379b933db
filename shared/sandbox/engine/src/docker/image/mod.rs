//! Gets the sandbox image onto the engine: a base, and a thin layer with the daemon.

mod bootstrap;
mod definition;
mod requests;

use std::{
    fs::{File, TryLockError},
    time::Duration,
};

use bytes::Bytes;

pub use self::requests::Rebuild;
use self::{
    definition::{Daemon, Definition, PARENTS},
    requests::{build, image_id, pull},
};
use crate::{EngineError, SandboxSettings, layout::DAEMON};

/// Empty where the build could not make one.
const EMBEDDED_DAEMON: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sandbox-daemon"));
const LOCK_POLL: Duration = Duration::from_millis(100);

pub(super) struct Images {
    base: Base,
    daemon: Daemon,
    ca_bundle: Option<Vec<u8>>,
    architecture: String,
    /// Empty, or ends with a slash.
    registry_prefix: String,
}

enum Base {
    Default(Definition),
    Operators(String),
}

impl Images {
    pub fn new(settings: &SandboxSettings, architecture: &str) -> Result<Self, EngineError> {
        let base = match &settings.image {
            Some(image) => Base::Operators(image.clone()),
            None => Base::Default(Definition::base(&settings.packages).map_err(unpackable)?),
        };
        let daemon = match daemon_binary(architecture) {
            Some(binary) => Daemon::Binary(binary),
            None => Daemon::Image(Definition::daemon().map_err(unpackable)?),
        };
        Ok(Self {
            base,
            daemon,
            ca_bundle: settings.read_ca_bundle()?,
            architecture: architecture.to_owned(),
            registry_prefix: settings
                .registry
                .iter()
                .map(|name| format!("{}/", name.trim_end_matches('/')))
                .collect(),
        })
    }

    /// The daemon as an archive to unpack at a container's root.
    pub fn daemon_archive(&self) -> Result<Vec<u8>, EngineError> {
        let Daemon::Binary(binary) = &self.daemon else {
            let cause = "a container that Triyoke did not start needs it as a file".to_owned();
            return Err(EngineError::Daemon {
                architecture: self.architecture.clone(),
                cause,
            });
        };
        let mut archive = tar::Builder::new(Vec::new());
        definition::add_file(&mut archive, DAEMON, binary)
            .and_then(|()| archive.into_inner())
            .map_err(unpackable)
    }

    /// A digest of how Triyoke's own image is made, which unlike its id is the same on every engine.
    /// None for the operator's image.
    pub fn definition_name(&self) -> Option<&str> {
        matches!(self.base, Base::Default(_)).then(|| self.base_name())
    }

    /// The sandbox image's name, if the engine has it.
    pub async fn find(&self, client: &bollard::Docker) -> Result<Option<String>, EngineError> {
        let Some(base) = image_id(client, self.base_name()).await? else {
            return Ok(None);
        };
        let name = self.layer(&base)?.name;
        Ok(image_id(client, &name).await?.map(|_| name))
    }

    /// Makes what is missing, and returns the sandbox image's name.
    pub async fn ensure(
        &self,
        client: &bollard::Docker,
        rebuild: Rebuild,
    ) -> Result<String, EngineError> {
        if rebuild == Rebuild::IfMissing
            && let Some(name) = self.find(client).await?
        {
            return Ok(name);
        }
        let _lock = lock_builds().await;
        let layer = self.layer(&self.ensure_base(client, rebuild).await?)?;
        if rebuild == Rebuild::Always || image_id(client, &layer.name).await?.is_none() {
            self.ensure_daemon(client).await?;
            tracing::info!(image = layer.name, "adding the daemon to the sandbox image");
            build(client, &layer, &self.registry_prefix, rebuild)
                .await
                .map_err(failed(&layer.name))?;
        }
        Ok(layer.name)
    }

    /// Returns the base's id.
    async fn ensure_base(
        &self,
        client: &bollard::Docker,
        rebuild: Rebuild,
    ) -> Result<String, EngineError> {
        let name = self.base_name();
        match (&self.base, image_id(client, name).await?) {
            (_, Some(id)) if rebuild == Rebuild::IfMissing => return Ok(id),
            (Base::Default(definition), _) => {
                self.build_default(client, definition, rebuild).await?
            }
            (Base::Operators(_), present) => match (pull(client, name).await, present) {
                (Ok(()), _) => {}
                (Err(cause), Some(_)) => tracing::warn!("keeping the engine's {name}: {cause}"),
                (Err(cause), None) => {
                    return Err(EngineError::Pull {
                        image: name.into(),
                        cause,
                    });
                }
            },
        }
        let id = image_id(client, name).await?;
        id.ok_or_else(|| failed(name)("it was removed as soon as it was made".into()))
    }

    async fn build_default(
        &self,
        client: &bollard::Docker,
        definition: &Definition,
        rebuild: Rebuild,
    ) -> Result<(), EngineError> {
        tracing::info!(
            image = definition.name,
            "building the sandbox image; this takes a few minutes"
        );
        for parent in PARENTS.map(|parent| format!("{}{parent}", self.registry_prefix)) {
            if let Err(pull) = pull(client, &parent).await
                && image_id(client, &parent).await?.is_none()
            {
                if !cfg!(target_os = "linux") || own_architecture() != self.architecture {
                    let cause = format!("it needs a Linux host on {}", self.architecture);
                    return Err(EngineError::Bootstrap { pull, cause });
                }
                tracing::info!(
                    "the engine cannot pull, so the image comes from this host's mirrors"
                );
                let imported = bootstrap::import(client, definition).await;
                return imported.map_err(|cause| EngineError::Bootstrap { pull, cause });
            }
        }
        build(client, definition, &self.registry_prefix, rebuild)
            .await
            .map_err(failed(&definition.name))
    }

    async fn ensure_daemon(&self, client: &bollard::Docker) -> Result<(), EngineError> {
        if let Daemon::Image(image) = &self.daemon
            && image_id(client, &image.name).await?.is_none()
        {
            let architecture = self.architecture.clone();
            tracing::info!("compiling the sandbox daemon for {architecture} on the engine");
            let built = build(client, image, &self.registry_prefix, Rebuild::IfMissing).await;
            built.map_err(|cause| EngineError::Daemon {
                architecture,
                cause,
            })?;
        }
        Ok(())
    }

    fn base_name(&self) -> &str {
        match &self.base {
            Base::Default(Definition { name, .. }) | Base::Operators(name) => name,
        }
    }

    fn layer(&self, base: &str) -> Result<Definition, EngineError> {
        Definition::layer(base, &self.daemon, self.ca_bundle.as_deref()).map_err(unpackable)
    }
}

/// The embedded daemon if it suits the engine, or else the one that a release archive puts beside
/// the program. `architecture` is in Docker's words.
fn daemon_binary(architecture: &str) -> Option<Bytes> {
    if own_architecture() == architecture && !EMBEDDED_DAEMON.is_empty() {
        return Some(Bytes::from_static(EMBEDDED_DAEMON));
    }
    let program = std::env::current_exe().ok()?.canonicalize().ok()?;
    let beside = program.with_file_name(format!("sandbox-daemon-{architecture}"));
    std::fs::read(beside).ok().map(Bytes::from)
}

fn own_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Lets one builder on this host work while the others wait for its result. It only saves work:
/// builders that share no lock make equal images, and a tag is set in one step.
async fn lock_builds() -> Option<File> {
    let path = std::env::temp_dir().join("triyoke-image.lock");
    let lock = File::create_new(&path)
        .or_else(|_| File::open(&path))
        .ok()?;
    let taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    if taken() {
        tracing::info!("waiting for another build of the sandbox image");
        while taken() {
            tokio::time::sleep(LOCK_POLL).await;
        }
    }
    Some(lock)
}

fn failed(image: &str) -> impl Fn(String) -> EngineError {
    move |cause| EngineError::Build {
        image: image.to_owned(),
        cause,
    }
}

fn unpackable(error: std::io::Error) -> EngineError {
    failed("the sandbox image")(error.to_string())
}
