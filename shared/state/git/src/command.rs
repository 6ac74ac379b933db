//! Runs one git command, within limits.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};

use nix::{sys::signal, unistd::Pid};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};
use triyoke_domain::text::headline;

use crate::{GitError, limits::MAX_REPOSITORY_BYTES};

const LOCAL_DEADLINE: Duration = Duration::from_secs(600);
const MAX_ERROR_BYTES: u64 = 64 << 10;
const ALWAYS: [(&str, &str); 5] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("protocol.allow", "never"),
];

/// Git's full path. With a bare name, a command that has its own environment is started by a fork,
/// whose cost grows with our memory.
static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| which::which("git").unwrap_or_else(|_| "git".into()));

/// Where a command runs, which decides what configuration it obeys.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// A repository that we made. None of this machine's git configuration is read, nor its
    /// `.netrc`.
    Ours(&'a Path),
    /// A user's repository, only ever read. Their ignore rules and trust are in their
    /// configuration.
    Users(&'a Path),
}

pub(crate) struct Git<'a> {
    command: Command,
    config: Vec<(String, String)>,
    input: &'a [u8],
    deadline: Duration,
}

/// What a command printed, up to the limit that was asked for.
pub(crate) struct Output {
    pub bytes: Vec<u8>,
    pub cut: bool,
}

/// Kills git's helpers along with it, unless it has exited by itself.
struct ProcessGroup(Child);

impl Place<'_> {
    pub fn git<'a>(self, args: &[&str]) -> Git<'a> {
        match self {
            Self::Ours(dir) => Git::new(dir, args, &["PATH", "TMPDIR"])
                .env("GIT_CONFIG_NOSYSTEM", "1")
                .env("GIT_ATTR_NOSYSTEM", "1")
                .env("HOME", "/dev/null"),
            Self::Users(dir) => Git::new(
                dir,
                args,
                &[
                    "PATH",
                    "TMPDIR",
                    "HOME",
                    "XDG_CONFIG_HOME",
                    "GIT_CONFIG_GLOBAL",
                ],
            ),
        }
    }

    /// The full id of the commit that `name` stands for, if there is one.
    pub async fn resolve(self, name: &str) -> Result<Option<String>, GitError> {
        let peeled = format!("{name}^{{commit}}");
        match self
            .git(&[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &peeled,
            ])
            .text()
            .await
        {
            Ok(id) => Ok(Some(id).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))),
            Err(GitError::Failed { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl<'a> Git<'a> {
    /// Sets a configuration value. It is passed in the environment, which other users cannot read
    /// as they can arguments.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub async fn text(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes().await?)
            .trim_end()
            .to_owned())
    }

    pub async fn bytes(self) -> Result<Vec<u8>, GitError> {
        let output = self.up_to(MAX_REPOSITORY_BYTES).await?;
        if output.cut {
            Err(GitError::TooLarge)
        } else {
            Ok(output.bytes)
        }
    }

    /// Stops the command once it has printed more than `limit` bytes.
    pub async fn up_to(mut self, limit: usize) -> Result<Output, GitError> {
        self.command
            .env("GIT_CONFIG_COUNT", self.config.len().to_string());
        for (index, (key, value)) in self.config.iter().enumerate() {
            self.command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let mut group = ProcessGroup(self.command.spawn().map_err(GitError::NoGit)?);
        tokio::time::timeout(self.deadline, self.feed_and_read(&mut group.0, limit))
            .await
            .unwrap_or_else(|_| {
                let allowed = humantime::format_duration(self.deadline);
                Err(GitError::Unavailable(format!(
                    "git {} took longer than {allowed}",
                    self.name()
                )))
            })
    }

    fn new(dir: &Path, args: &[&str], inherited: &[&str]) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command
            .arg("-C")
            .arg(dir)
            .args(args)
            .env_clear()
            .process_group(0);
        command.envs(
            inherited
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command.envs([
            ("LC_ALL", "C"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
        ]);
        command.envs([
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOC_LIMIT", "1g"),
        ]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let config = ALWAYS.map(|(key, value)| (key.into(), value.into())).into();
        Self {
            command,
            config,
            input: &[],
            deadline: LOCAL_DEADLINE,
        }
    }

    fn name(&self) -> String {
        self.command
            .as_std()
            .get_args()
            .nth(2)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    async fn feed_and_read(&self, child: &mut Child, limit: usize) -> Result<Output, GitError> {
        let mut stdin = child.stdin.take().expect("it is piped");
        let stdout = child.stdout.take().expect("it is piped");
        let stderr = child.stderr.take().expect("it is piped");
        // A command that stops reading says why through its exit status.
        let feed = async move { drop(stdin.write_all(self.input).await) };
        // Closing the pipe at the limit ends a command that has more to print.
        let (_, bytes, error_text) =
            tokio::join!(feed, read(stdout, limit as u64 + 1), drain(stderr));
        let mut bytes = bytes?;
        let cut = bytes.len() > limit;
        bytes.truncate(limit);
        if cut || child.wait().await?.success() {
            return Ok(Output { bytes, cut });
        }
        let error_text = String::from_utf8_lossy(&error_text?).into_owned();
        let lines: Vec<&str> = error_text
            .lines()
            .filter(|line| !line.starts_with("hint:"))
            .collect();
        Err(GitError::Failed {
            command: self.name(),
            message: headline(&lines.join(" "), 1000),
        })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            // It may have exited a moment ago.
            let _ = signal::killpg(Pid::from_raw(leader as i32), signal::SIGKILL);
        }
    }
}

async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(limit).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

async fn drain(mut pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let start = read(&mut pipe, MAX_ERROR_BYTES).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(start)
}
