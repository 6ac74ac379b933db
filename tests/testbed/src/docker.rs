//! The Docker engine, from outside.

use std::{path::PathBuf, process::Command};

use tokio::{
    io,
    net::{UnixListener, UnixStream},
    task::JoinSet,
};

/// A socket that leads to the Docker engine. Dropping it looks to a worker as if the engine had
/// stopped.
pub struct EngineRelay {
    socket: PathBuf,
    _serving: JoinSet<()>,
}

/// Runs the `docker` command, and returns the lines that it prints.
pub fn docker(arguments: &[&str]) -> Vec<String> {
    let output = Command::new("docker")
        .args(arguments)
        .output()
        .expect("cannot run docker");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(str::to_owned)
        .collect()
}

impl EngineRelay {
    pub fn start(socket: PathBuf) -> Self {
        let host = docker(&[
            "context",
            "inspect",
            "--format",
            "{{.Endpoints.docker.Host}}",
        ])
        .concat();
        let engine = PathBuf::from(
            host.strip_prefix("unix://")
                .expect("this test needs an engine on a Unix socket"),
        );
        let listener = UnixListener::bind(&socket).unwrap();
        let mut serving = JoinSet::new();
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                let mut engine = UnixStream::connect(&engine).await.unwrap();
                connections
                    .spawn(async move { io::copy_bidirectional(&mut client, &mut engine).await });
            }
        });
        Self {
            socket,
            _serving: serving,
        }
    }
}

impl Drop for EngineRelay {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}
