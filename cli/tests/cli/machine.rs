//! A user's machine: an empty home, a folder to work in, and a scripted model.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use triyoke_replay::{Answer, ModelServer, Request, ServerOptions};
use triyoke_testbed::{PATIENCE, eventually};

pub const KEY: &str = "sk-test-marker-0123456789";
pub const SOLO: [&str; 3] = ["Two files", "--mode", "solo"];

pub struct Machine {
    pub model: ModelServer,
    folder: TempDir,
    variables: Vec<(String, String)>,
}

/// A command that is still running. It is killed when dropped.
pub struct Running {
    child: Child,
    output: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Keeps the model from answering its second turn until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

/// Writes `first.txt`, copies it to `second.txt` in another turn, and submits.
pub fn two_files(request: &Request) -> Answer {
    match request.turn() {
        0 => Answer::call(
            "write_file",
            json!({"path": "first.txt", "content": "kept\n"}),
        ),
        1 => Answer::call(
            "bash",
            json!({"command": "cp first.txt second.txt # \u{1b}]0;title\u{7}"}),
        ),
        _ => Answer::call("submit", json!({"summary": "Write two files"})),
    }
}

impl Machine {
    pub async fn new(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let options = ServerOptions {
            key: Some(KEY.to_owned()),
            ..ServerOptions::default()
        };
        let model = ModelServer::start_with(options, script).await.unwrap();
        let folder = TempDir::new().unwrap();
        ["home", "work"]
            .into_iter()
            .for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
        let mut machine = Self {
            folder,
            variables: Vec::new(),
            model,
        };
        let docker_config =
            env::var("DOCKER_CONFIG").or(env::var("HOME").map(|home| home + "/.docker"));
        machine.set("DOCKER_CONFIG", &docker_config.unwrap_or_default());
        let url = machine.model.url().to_owned();
        machine.set("ANTHROPIC_BASE_URL", &url);
        machine.set("ANTHROPIC_API_KEY", KEY);
        machine
    }

    pub async fn gated() -> (Self, Gate) {
        let gate = Gate::default();
        let open = gate.0.clone();
        let script = move |request: &Request| {
            if request.turn() == 1 && !open.load(Ordering::SeqCst) {
                Answer::later(std::future::pending())
            } else {
                two_files(request)
            }
        };
        (Self::new(script).await, gate)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder
            .path()
            .canonicalize()
            .unwrap()
            .join("work")
            .join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn git(&self, folder: &str, arguments: &[&str]) -> String {
        let mut git = std::process::Command::new("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@localhost",
            "-c",
            "commit.gpgsign=false",
        ]);
        let output = git
            .args(arguments)
            .current_dir(self.path(folder))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_triyoke"), arguments)
    }

    fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        let ours = ["TRIYOKE_", "ANTHROPIC_", "OPENAI_", "OTEL_", "RUST_LOG"];
        command
            .env_clear()
            .envs(env::vars().filter(|(name, _)| !ours.iter().any(|it| name.starts_with(it))));
        command
            .env("HOME", self.folder.path().join("home"))
            .envs(self.variables.clone());
        command
            .args(arguments)
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(self.command(arguments))
    }

    /// Starts the command from a shell that first runs `preamble`.
    pub fn start_after(&self, preamble: &str, arguments: &[&str]) -> Running {
        let script = format!(r#"{preamble} && exec "$0" "$@""#);
        Running::start(self.program(
            "bash",
            &[&["-c", &script, env!("CARGO_BIN_EXE_triyoke")], arguments].concat(),
        ))
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).end().await
    }

    /// The one value that a successful command prints with `--json`.
    pub async fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat())
            .await
            .exits(0)
            .json()
    }

    pub async fn until_asked(&self, times: usize) {
        eventually("a model request", async || {
            (self.model.request_count() >= times).then_some(())
        })
        .await;
    }
}

impl Running {
    fn start(mut command: Command) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name| fs::File::create(output.path().join(name)).unwrap();
        Self {
            child: command
                .stdout(file("out"))
                .stderr(file("err"))
                .spawn()
                .unwrap(),
            output,
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), signal).unwrap();
    }

    pub async fn first_value(&self) -> Value {
        let printed = async || serde_json::from_str(&read(self.output.path(), "out")).ok();
        eventually("a value on stdout", printed).await
    }

    pub async fn end(mut self) -> Ran {
        let ended = tokio::time::timeout(PATIENCE, self.child.wait()).await;
        let stdout = read(self.output.path(), "out");
        let stderr = read(self.output.path(), "err");
        for text in [&stdout, &stderr] {
            assert!(!text.contains(KEY) && !text.contains('\u{1b}'), "{text}");
        }
        let code = ended
            .unwrap_or_else(|_| panic!("the command did not end:\n{stderr}"))
            .unwrap()
            .code();
        Ran {
            code,
            stdout,
            stderr,
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {self:#?}"
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

pub fn id_of(run: &Value) -> &str {
    run["id"].as_str().unwrap()
}

pub async fn until_no_sandbox(run: &str) {
    let filter = format!("label=triyoke.run={run}");
    let is_clean = async || {
        let listed = Command::new("docker")
            .args(["ps", "--all", "--quiet", "--filter", &filter])
            .output()
            .await
            .unwrap();
        (listed.status.success() && listed.stdout.is_empty()).then_some(())
    };
    eventually("the run's sandboxes to go", is_clean).await;
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}
