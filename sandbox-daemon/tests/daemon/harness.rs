use std::{ops::Deref, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use async_trait::async_trait;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};
use triyoke_connection::{
    Command, DaemonOptions, Exit, Output, Sandbox, SandboxError, Stream, Tunnel,
};

/// Longer than anything takes on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

pub struct Daemon {
    pub sandbox: Sandbox,
    pub process: Child,
    pub home: TempDir,
}

impl Deref for Daemon {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Daemon {
    pub async fn start() -> Self {
        Self::with(DaemonOptions::default()).await
    }

    pub async fn with(options: DaemonOptions) -> Self {
        Self::within(tempfile::tempdir().unwrap(), options).await
    }

    /// With a home folder and two scratch folders, `$TMPDIR` and `$SHM`, that a reset restores.
    pub async fn with_places() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folders = ["home", "tmp", "shm"].map(|name| root.path().join(name));
        for folder in &folders {
            std::fs::create_dir(folder).unwrap();
        }
        let options = DaemonOptions {
            home: Some(folders[0].clone()),
            scratch: folders[1..].to_vec(),
            ..DaemonOptions::default()
        };
        let daemon = Self::within(root, options).await;
        for (name, folder) in ["HOME", "TMPDIR", "SHM"].into_iter().zip(folders) {
            daemon.set_env(name, folder.display().to_string());
        }
        daemon
    }

    async fn within(home: TempDir, options: DaemonOptions) -> Self {
        let mut process = program(&home, options).spawn().unwrap();
        let sandbox = Sandbox::connect(stdio(&mut process), Arc::new(Greeter("proxy")))
            .await
            .unwrap();
        Self {
            sandbox,
            process,
            home,
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join("workspace").join(path)
    }

    pub async fn output(&self, script: &str) -> Output {
        self.run(Command::new(script)).await.unwrap()
    }

    /// The text of a command that must succeed.
    pub async fn sh(&self, script: &str) -> String {
        let output = self.output(script).await;
        assert_eq!(output.exit, Exit::Code(0), "{script}: {}", output.text);
        output.text
    }

    pub async fn until(&self, condition: &str) {
        self.sh(&format!("until {condition}; do sleep 0.02; done"))
            .await;
    }

    /// Whether the process whose id is, or will be, in this file runs.
    pub async fn is_running(&self, pid_file: &str) -> bool {
        self.until(&format!("test -s {pid_file}")).await;
        self.output(&format!("kill -0 $(cat {pid_file})"))
            .await
            .exit
            .success()
    }
}

pub fn program(home: &TempDir, options: DaemonOptions) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_sandbox-daemon"));
    command.args(
        DaemonOptions {
            workspace: home.path().join("workspace"),
            ..options
        }
        .to_args(),
    );
    command.env("HOME", home.path()).env("TMPDIR", home.path());
    std::fs::write(
        home.path().join(".gitconfig"),
        "[user]\nname = Test\nemail = test@example.com\n",
    )
    .unwrap();
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    command
}

pub fn stdio(process: &mut Child) -> Box<dyn Stream> {
    Box::new(tokio::io::join(
        process.stdout.take().unwrap(),
        process.stdin.take().unwrap(),
    ))
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, SandboxError>, words: &str) {
    assert!(
        matches!(&result, Err(SandboxError::Refused(message)) if message.contains(words)),
        "{result:?}"
    );
}

#[track_caller]
pub fn assert_notice(notices: &[String], words: &str) {
    assert!(
        notices.iter().any(|notice| notice.contains(words)),
        "{notices:?}"
    );
}

/// Answers four bytes with its name and those bytes.
pub struct Greeter(pub &'static str);

#[async_trait]
impl Tunnel for Greeter {
    async fn serve(&self, mut stream: Box<dyn Stream>) {
        let mut heard = [0; 4];
        stream.read_exact(&mut heard).await.unwrap();
        stream
            .write_all(&[self.0.as_bytes(), &heard].concat())
            .await
            .unwrap();
    }
}
