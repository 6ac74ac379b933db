//! Works in a running container that someone else owns, such as a benchmark's. Its confinement is
//! its owner's affair.

use async_trait::async_trait;
use bollard::{
    container::AttachContainerResults,
    exec::{CreateExecOptions, StartExecResults},
    query_parameters::UploadToContainerOptions,
};
use triyoke_connection::{Backend, DaemonOptions, Owner, SandboxError, Started};

use super::{Docker, attachment};
use crate::{EngineError, layout::DAEMON};

/// Where to work. What is left out is as the container has it.
#[derive(Clone, Debug)]
pub struct Host {
    pub container: String,
    pub user: Option<String>,
    pub workdir: Option<String>,
}

/// The back end for a container that someone else runs. Never creates or removes a container.
pub struct Guest {
    docker: Docker,
    host: Host,
}

impl Guest {
    pub fn new(docker: Docker, host: Host) -> Self {
        Self { docker, host }
    }
}

#[async_trait]
impl Backend for Guest {
    /// Puts the daemon into the container.
    async fn prepare(&self) -> Result<(), SandboxError> {
        let archive = bollard::body_full(self.docker.images.daemon_archive()?.into());
        let root = UploadToContainerOptions {
            path: "/".to_owned(),
            ..Default::default()
        };
        let uploaded = self
            .docker
            .client
            .upload_to_container(&self.host.container, Some(root), archive)
            .await;
        Ok(uploaded.map_err(EngineError::during("put the daemon into the container"))?)
    }

    async fn start(&self, _: &Owner) -> Result<Started, SandboxError> {
        let client = &self.docker.client;
        let Host {
            container,
            user,
            workdir,
        } = self.host.clone();
        let options = DaemonOptions {
            workspace: ".".into(),
            guest: true,
            ..DaemonOptions::default()
        };
        let exec = CreateExecOptions {
            cmd: Some([vec![DAEMON.to_owned()], options.to_args()].concat()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            working_dir: workdir,
            user,
            ..Default::default()
        };
        let started = async {
            client
                .start_exec(&client.create_exec(&container, exec).await?.id, None)
                .await
        };
        // No other container will do, so waiting would not help.
        let refuse = |cause: String| {
            SandboxError::Setup(format!("cannot work in container {container}: {cause}"))
        };
        match started
            .await
            .map_err(|error| refuse(crate::error::describe(&error)))?
        {
            StartExecResults::Attached { output, input } => {
                let stream =
                    attachment::stream(container.clone(), AttachContainerResults { output, input });
                Ok(Started {
                    id: container,
                    stream,
                })
            }
            StartExecResults::Detached => Err(refuse("the engine gave no stream".to_owned())),
        }
    }

    async fn remove(&self, _: &str) -> Result<(), SandboxError> {
        Ok(())
    }

    async fn list(&self, _: &str) -> Result<Vec<(String, Owner)>, SandboxError> {
        Ok(Vec::new())
    }
}
