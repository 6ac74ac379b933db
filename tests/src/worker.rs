//! One worker process.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use triyoke_domain::Role;
use triyoke_testbed::eventually;

/// Dropping it kills the process.
pub struct WorkerProcess {
    pub role: Role,
    /// As it appears in events.
    pub name: String,
    child: Child,
    log: PathBuf,
}

/// One of the workspace's programs, which `scripts/test` builds first. `TRIYOKE_TEST_BINARIES`
/// names another folder.
pub fn binary(name: &str) -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").map_or(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../target"),
        PathBuf::from,
    );
    let path = env::var_os("TRIYOKE_TEST_BINARIES")
        .map_or(target.join("debug"), PathBuf::from)
        .join(name);
    assert!(
        path.is_file(),
        "{} is missing; run `cargo build --workspace`",
        path.display()
    );
    path
}

impl WorkerProcess {
    pub(crate) fn spawn(
        role: Role,
        name: String,
        variables: &BTreeMap<String, String>,
        folder: &Path,
    ) -> Self {
        let log = folder.join(format!("{name}.log"));
        let mut command = Command::new(binary(&format!("{role}-worker")));
        for (inherited, _) in env::vars()
            .filter(|(name, _)| name.starts_with("TRIYOKE_") || name.ends_with("_API_KEY"))
        {
            command.env_remove(inherited);
        }
        command.envs(variables).env("TRIYOKE_WORKER__NAME", &name);
        let child = command
            .stdin(Stdio::null())
            .stderr(fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        Self {
            role,
            name,
            child,
            log,
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub async fn ready(&mut self) {
        // The first worker on an engine builds the sandbox image, which no deadline here should cut
        // short.
        while !self.log().contains(r#""message":"ready""#) {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "{} exited:\n{}",
                self.name,
                self.log()
            );
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the worker to exit", async || {
            self.child.try_wait().unwrap()
        })
        .await
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- {}\n{}",
                self.name,
                &log[log.ceil_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}
