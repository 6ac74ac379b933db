//! Finding, starting and ending server programs.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
};

use crate::eventually;

/// Runs its arguments, and kills its whole process group when they end or when its input is closed.
const TETHERED: &str = r#"("$@"; kill -KILL 0) & read -r _; kill -KILL 0"#;
const DETACHED: &str = r#""$@"; kill -KILL 0"#;

/// The path of a program that `scripts/test-setup` installs (`python` is the one with the
/// third-party clients), or else of one on `PATH`.
pub fn program(name: &str) -> PathBuf {
    let cache = cache();
    let mut folders = vec![
        cache.join(generation()).join("launch"),
        cache.join("s3/bin"),
        cache.join("venv/bin"),
    ];
    folders.push(cache.join("prometheus/usr/bin"));
    folders.push(cache.join("prometheus/bin"));
    // Debian's `rabbitmq-server` on PATH only switches to the service's account; the real one is
    // here.
    folders.push("/usr/lib/rabbitmq/bin".into());
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let found = folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| {
        panic!(
            "{name} is neither under {} nor on PATH; run scripts/test-setup",
            cache.display()
        )
    })
}

/// An unused port from below the range that the system hands out, so that it stays free while its
/// server restarts.
pub fn free_port() -> u16 {
    // Counting up keeps this process from being given a port twice before its server has bound it.
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    let mut candidates =
        std::iter::repeat_with(|| 10_000 + NEXT.fetch_add(1, Relaxed) % 20_000).take(1000);
    candidates
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("no free port on loopback")
}

/// Where `scripts/test-setup` keeps what it fetches.
pub fn cache() -> PathBuf {
    let default = || env::home_dir().expect("HOME is not set").join(".cache");
    env::var_os("XDG_CACHE_HOME")
        .map_or_else(default, PathBuf::from)
        .join("triyoke-tests")
}

pub(crate) fn generation() -> String {
    env::var("TRIYOKE_TEST_SERVICES").unwrap_or_else(|_| "debian".into())
}

pub(crate) async fn is_listening(port: u16) -> bool {
    tokio::net::TcpStream::connect(("127.0.0.1", port))
        .await
        .is_ok()
}

/// A server and all its children. Dropping a tethered one kills them.
pub(crate) struct Process {
    shell: Child,
    log: PathBuf,
}

impl Process {
    pub fn tethered(command: &Command, folder: &Path) -> Self {
        Self::spawn(TETHERED, command, folder)
    }

    pub fn detached(command: &Command, folder: &Path) -> Self {
        Self::spawn(DETACHED, command, folder)
    }

    pub fn group(&self) -> u32 {
        self.shell.id()
    }

    /// Waits for `ready`, and fails with the server's output if it exits first.
    pub async fn until(&mut self, what: &str, ready: impl AsyncFn() -> bool) {
        eventually(what, async || {
            let exited = self.shell.try_wait().unwrap().is_some();
            assert!(
                !exited,
                "gave up on {what}, as it exited:\n{}",
                fs::read_to_string(&self.log).unwrap_or_default()
            );
            ready().await.then_some(())
        })
        .await;
    }

    /// Kills the server, and waits until it has let go of its port.
    pub async fn kill(self, port: u16) {
        drop(self);
        eventually("the server to die", async || {
            (!is_listening(port).await).then_some(())
        })
        .await;
    }

    /// Leaves a detached server running.
    pub fn leave(self) {
        std::mem::forget(self);
    }

    fn spawn(script: &str, command: &Command, folder: &Path) -> Self {
        let log = folder.join("output.log");
        let output = fs::File::create(&log).unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script, "sh"])
            .arg(command.get_program())
            .args(command.get_args());
        shell.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        shell.current_dir(folder).process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Self {
            shell: shell.spawn().expect("cannot start sh"),
            log,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.shell.try_wait() {
            let group = nix::unistd::Pid::from_raw(self.group() as i32);
            nix::sys::signal::killpg(group, nix::sys::signal::SIGKILL).ok();
            self.shell.wait().ok();
        }
    }
}
