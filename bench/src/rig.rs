//! What sections share: a broker, the peers, and ways to start programs.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::Command;
use triyoke_domain::{Job, Middleware, Mode, Role};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::RabbitServer;
use triyoke_tests::{Fleet, Setup};

pub struct Rig {
    pub rabbit: RabbitServer,
    peers: PathBuf,
}

impl Rig {
    pub async fn start(peers: PathBuf) -> Self {
        Self {
            rabbit: RabbitServer::start().await,
            peers,
        }
    }

    /// Workers on a Redis that syncs every write. Their model keeps no requests.
    pub async fn fleet(
        &self,
        roles: &[Role],
        settings: &str,
        script: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> Fleet {
        let roles = roles.to_vec();
        let settings = settings.to_owned();
        let amqp_url = Some(self.rabbit.vhost().await);
        let mut setup = Setup {
            roles,
            settings,
            amqp_url,
            ..Setup::default()
        };
        setup.model.keep_requests = false;
        setup.start(script).await
    }

    /// A program of the peers' Python environment.
    pub fn peer(&self, program: &str) -> Command {
        let mut command = isolated(self.peers.join("bin").join(program));
        command
            .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
            .env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }
}

pub fn in_peers(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("peers")
        .join(file)
}

/// It gets none of the user's keys, settings or tracing, and is killed when it is dropped.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let kept = env::vars().filter(|(name, _)| {
        ["PATH", "HOME", "LANG"].contains(&&**name) || name.starts_with("DOCKER_")
    });
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(kept)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

/// What a command that must succeed prints.
pub async fn output(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// One generator's conversation, with a cap that no section reaches.
pub fn solo() -> Job {
    let middleware = Middleware {
        checklist: false,
        ..Middleware::default()
    };
    Job {
        mode: Mode::Solo,
        middleware,
        max_usd: Some(100_000.0),
        ..Job::new("Run the commands.")
    }
}
