//! Why a back end could not do what it was asked.

use std::path::PathBuf;

use triyoke_connection::SandboxError;

/// Why sandboxes cannot be had. Each message holds its cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("sandbox.{name} {problem}")]
    Setting { name: &'static str, problem: String },
    #[error("with sandbox.profiles.{name}, {cause}")]
    Profile {
        name: String,
        cause: Box<EngineError>,
    },
    #[error("cannot use sandbox.ca_bundle {}: {problem}", .path.display())]
    CaBundle { path: PathBuf, problem: String },
    #[error(
        "cannot reach Docker: {0}. Install or start Docker and check that `docker info` works for \
         this user, or name an engine with DOCKER_HOST or `docker context use`"
    )]
    NoDocker(String),
    #[error("this Docker engine runs {0} containers; switch it to Linux containers")]
    NotLinux(String),
    #[error("cannot pull {image}: {cause}. Check sandbox.image, or `docker pull` it first")]
    Pull { image: String, cause: String },
    #[error(
        "cannot build the sandbox image. The engine cannot pull ({pull}), and building without a \
         registry failed: {cause}. Mend that, set sandbox.registry, or `docker load` an \
         image and name it in sandbox.image"
    )]
    Bootstrap { pull: String, cause: String },
    #[error(
        "cannot build the sandbox daemon for {architecture} on the engine: {cause}. Put \
         sandbox-daemon-{architecture} from a release archive beside this program"
    )]
    Daemon { architecture: String, cause: String },
    #[error("cannot build {image}: {cause}. Check sandbox.packages and sandbox.image")]
    Build { image: String, cause: String },
    #[error("Docker cannot {action}: {cause}")]
    Request { action: &'static str, cause: String },
    #[error(
        "cannot find a Kubernetes cluster: {0}. Give this pod a service account's token, or set KUBECONFIG"
    )]
    NoCluster(String),
    #[error("Kubernetes cannot {action} now: {cause}")]
    ClusterBusy { action: &'static str, cause: String },
    #[error(
        "Kubernetes refuses to {action}: {cause}. Check the workers' Role and the settings under sandbox"
    )]
    ClusterRefuses { action: &'static str, cause: String },
    #[error(
        "the sandbox's pod cannot run: {0}. sandbox.image needs bash, git and the daemon, which \
         sandbox.kubernetes.daemon_image can add"
    )]
    BrokenPod(String),
    #[error(
        "this cluster does not enforce the sandboxes' NetworkPolicy: a sandbox could connect to its worker, so \
         nothing was run in it. Use a network plugin that enforces policies, remove any policy that lets sandboxes \
         out, or set sandbox.backend to \"docker\""
    )]
    OpenNetwork,
}

impl EngineError {
    /// Names the operation that failed. For `map_err`. An engine that does not answer is told from
    /// one that says no.
    pub(crate) fn during(action: &'static str) -> impl Fn(bollard::errors::Error) -> Self {
        move |error| match error {
            bollard::errors::Error::DockerResponseServerError { message: cause, .. } => {
                Self::Request { action, cause }
            }
            error => Self::NoDocker(describe(&error)),
        }
    }
}

impl From<EngineError> for SandboxError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::NoDocker(_)
            | EngineError::Request { .. }
            | EngineError::ClusterBusy { .. } => Self::Unavailable(error.to_string()),
            _ => Self::Setup(error.to_string()),
        }
    }
}

/// The innermost cause, since the HTTP client's own messages say nothing.
pub(crate) fn describe(error: &bollard::errors::Error) -> String {
    use bollard::errors::Error;
    match error {
        Error::DockerResponseServerError { message, .. } => message.clone(),
        Error::DockerStreamError { error } => error.clone(),
        error => innermost(error),
    }
}

pub(crate) fn innermost(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}

pub(crate) fn status_of(error: &bollard::errors::Error) -> Option<u16> {
    match error {
        bollard::errors::Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// The error for a setting that cannot be used.
pub(crate) fn refuse(name: &'static str, problem: impl Into<String>) -> Result<(), EngineError> {
    Err(EngineError::Setting {
        name,
        problem: problem.into(),
    })
}
