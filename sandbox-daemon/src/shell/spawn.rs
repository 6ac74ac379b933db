//! Starts a script in a fresh bash, in a session of its own.

use std::{
    collections::BTreeMap,
    ffi::{CString, OsStr, OsString},
    fs::File,
    io::{self, PipeWriter, Write},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
};

use nix::{
    spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp},
    sys::{
        memfd::{MFdFlags, memfd_create},
        signal::{SigSet, Signal},
    },
    unistd::Pid,
};
use triyoke_protocol::{DaemonOptions, SECRET_VARIABLE, Script, limits};

/// The shell offers itself to the OOM killer, and waits at its [`Gate`], which is descriptor 4. The
/// script arrives on descriptor 3, so its size is not bound by that of an argument, and a
/// `pkill -f` in it does not match its own shell.
const PRELUDE: &str = "{ echo 1000 >/proc/self/oom_score_adj; } 2>&-; read -u 4 __text || exit; SECONDS=0; \
                       cd -- \"$1\" || exit; shift; \
                       IFS= read -r -N 9999999 -u 3 __text; exec 3<&- 4<&-; eval \"$__text\"";

/// Nobody is there to page, edit or answer, and output should arrive as it is written.
const UNATTENDED: [(&str, &str); 10] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
];

pub struct Launcher {
    workspace: PathBuf,
    bash: PathBuf,
    env: BTreeMap<OsString, OsString>,
}

/// Holds back a shell that has started. If it is dropped, the shell exits and runs nothing.
pub struct Gate {
    script: File,
    signal: PipeWriter,
}

pub struct Streams<'a> {
    pub input: BorrowedFd<'a>,
    pub output: BorrowedFd<'a>,
    pub error: BorrowedFd<'a>,
}

impl Launcher {
    pub fn new(options: &DaemonOptions, proxy_port: u16) -> Self {
        let proxy = format!("http://127.0.0.1:{proxy_port}");
        let loopback = "localhost,127.0.0.1,::1,0.0.0.0";
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
            .map(|name| (name, proxy.as_str()));
        let exemptions = [("NO_PROXY", loopback), ("no_proxy", loopback)];
        // Native modules are then built with no download of Node's headers.
        let headers = Some(("npm_config_nodedir", "/opt/node"))
            .filter(|_| std::path::Path::new("/opt/node/include/node").is_dir());
        let network = proxies
            .into_iter()
            .chain(exemptions)
            .chain([("NODE_USE_ENV_PROXY", "1")])
            .filter(|_| !options.guest);
        let ours = UNATTENDED
            .into_iter()
            .chain(network)
            .chain(headers)
            .map(|(name, value)| (name.into(), value.into()));
        let mut env: BTreeMap<_, _> = std::env::vars_os()
            .filter(|(name, _)| name != SECRET_VARIABLE)
            .chain(ours)
            .collect();
        // Otherwise every command would search PATH for bash, and bash the user database for a
        // login shell.
        let bash = which::which("bash").unwrap_or_else(|_| "bash".into());
        env.entry("SHELL".into())
            .or_insert_with(|| bash.clone().into());
        Self {
            workspace: options.workspace.clone(),
            bash,
            env,
        }
    }

    /// The new process leads a session, so it has no terminal and `kill 0` stays within it.
    pub fn launch(&self, script: &Script, streams: &Streams) -> io::Result<(Pid, Gate)> {
        let text = memory_file()?;
        let (waiting, signal) = io::pipe()?;
        let mut actions = PosixSpawnFileActions::init()?;
        let sources = [
            streams.input,
            streams.output,
            streams.error,
            text.as_fd(),
            waiting.as_fd(),
        ];
        for (target, source) in (0..).zip(sources) {
            actions.add_dup2(source.as_raw_fd(), target)?;
        }
        let mut attributes = PosixSpawnAttr::init()?;
        let new_session = PosixSpawnFlags::from_bits_retain(libc::POSIX_SPAWN_SETSID as _);
        attributes.set_flags(new_session | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;
        // Rust programs ignore SIGPIPE, which `yes | head` must not inherit.
        attributes.set_sigdefault(&SigSet::from(Signal::SIGPIPE))?;
        let cwd = CString::new(
            self.directory(script.cwd.as_deref())?
                .as_os_str()
                .as_bytes(),
        )?;
        let bash = CString::new(self.bash.as_os_str().as_bytes())?;
        let arguments = [
            bash.as_c_str(),
            c"-c",
            &CString::new(PRELUDE)?,
            c"bash",
            &cwd,
        ];
        let pid = posix_spawnp(
            &bash,
            &actions,
            &attributes,
            &arguments,
            &self.environment(&script.env)?,
        )?;
        Ok((
            pid,
            Gate {
                script: text,
                signal,
            },
        ))
    }

    fn directory(&self, cwd: Option<&str>) -> io::Result<PathBuf> {
        if !self.workspace.is_dir() {
            std::fs::create_dir_all(&self.workspace)?;
        }
        match cwd.map(|cwd| self.workspace.join(Path::new(cwd))) {
            Some(cwd) if !cwd.is_dir() => Err(io::Error::other(format!(
                "{} is not a folder",
                cwd.display()
            ))),
            cwd => Ok(cwd.unwrap_or_else(|| self.workspace.clone())),
        }
    }

    fn environment(&self, extra: &[(String, String)]) -> io::Result<Vec<CString>> {
        let inherited = self
            .env
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        let kept =
            inherited.filter(|(name, _)| extra.iter().all(|(other, _)| *name != other.as_str()));
        kept.chain(
            extra
                .iter()
                .map(|(name, value)| (OsStr::new(name), OsStr::new(value))),
        )
        .map(|(name, value)| {
            Ok(CString::new(
                [name.as_bytes(), b"=", value.as_bytes()].concat(),
            )?)
        })
        .collect()
    }
}

impl Gate {
    /// Has the shell run `text`. Fails if the shell has gone.
    pub fn open(mut self, text: &str) -> io::Result<()> {
        if text.len() > limits::TEXT_BYTES {
            return Err(io::Error::other(format!(
                "it is over the limit of {} bytes",
                limits::TEXT_BYTES
            )));
        }
        if text.contains('\0') {
            return Err(io::Error::other(
                "it holds a NUL character, which bash cannot read",
            ));
        }
        self.script.write_all_at(text.as_bytes(), 0)?;
        self.signal.write_all(b"\n")
    }
}

pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"triyoke", MFdFlags::MFD_CLOEXEC)?.into())
}

pub fn no_input() -> io::Result<File> {
    File::open("/dev/null")
}

pub fn cannot_start(error: io::Error) -> String {
    format!("The command could not start: {error}.")
}
