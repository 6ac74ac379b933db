//! Requests and replies. Postcard is positional, so any change here needs a new [`VERSION`].

use std::{fmt, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use triyoke_snapshot::Entry;

pub const VERSION: u32 = 2;

/// Opens a channel from the daemon, for a connection to its proxy. Other channels open with their
/// port.
pub const PROXY_TUNNEL: u16 = 0;

/// The error is a sentence for the model.
pub type Reply<T> = Result<T, String>;

/// The first message on a channel that the worker opens. Each comment names the [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The proxy's port. Heartbeats follow in both directions.
    Hello { version: u32, heartbeat: Duration },
    /// [`Output`]. The bytes of standard input follow the request.
    Run {
        script: Script,
        timeout: Duration,
        stdin_bytes: u64,
        output_cap: usize,
    },
    /// [`JobId`].
    StartJob(Script),
    /// [`JobOutput`].
    JobOutput { job: JobId, wait: Duration },
    /// [`JobOutput`].
    StopJob(JobId),
    /// `()`.
    StopAll,
    /// [`PipedId`]. The channel then joins the process's standard input and output.
    SpawnPiped(Script),
    /// `String`.
    PipedStderr(PipedId),
    /// `()`.
    StopPiped(PipedId),
    /// `()`. The channel then joins a connection to that loopback port.
    ConnectPort(u16),
    /// The port that was bound.
    ServePort(u16),
    /// `String`.
    ReadText {
        path: String,
        first_line: u64,
        max_lines: u64,
    },
    /// The length, as `u64`. The bytes follow.
    ReadBytes { path: String, max: u64 },
    /// `()`. The bytes follow the request.
    WriteFile { path: String, length: u64 },
    /// `String`.
    EditFile {
        path: String,
        old: String,
        new: String,
        replace_all: bool,
    },
    /// Many [`SnapshotPart`]s. Unless `received` numbers the last snapshot, its changes are sent
    /// again.
    Snapshot { received: u64 },
    /// After `entries` pairs of path and [`Entry`]: a count, as `usize`, and that many hashes.
    /// Then, once the worker has sent each of those blobs, `()`.
    Restore { entries: usize },
    /// `()`.
    Mark,
    /// `()`.
    Reset,
    /// `()`. The files at the `kept` paths stay.
    TakeAway { kept: Vec<String> },
    /// [`Confined`], or else why this sandbox cannot confine a command, as a `Result`.
    RunConfined {
        script: Script,
        timeout: Duration,
        confinement: Confinement,
    },
}

/// What a check's command may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    pub freedom: Freedom,
    /// The app has a start command, and nothing may stand in for its server.
    pub is_served: bool,
}

/// What a check's command may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Freedom {
    /// Only files of its own in `/tmp`.
    Scratch,
    /// New files and the app's data too. It changes none of the commit's files, and installs
    /// nothing.
    Tool,
}

/// What a check's command did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confined {
    pub output: Output,
    /// What it tried that it may not, such as "it writes to app.py". It was ended at that point.
    pub trespass: Option<String>,
}

/// Text for a fresh bash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub text: String,
    pub cwd: Option<String>,
    pub env: Vec<(String, String)>,
}

/// What a command did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Standard output and error as they came. Over the cap, the middle gives way to a count of its
    /// bytes.
    pub text: String,
    pub exit: Exit,
    /// Sentences for the model: exhausted limits, and background jobs that began or ended.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u32);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PipedId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobOutput {
    /// What the job wrote since it was last read, capped like a command's output.
    pub text: String,
    /// `None` while the job runs.
    pub exit: Option<Exit>,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SnapshotPart {
    /// The worker computes the hash itself.
    Blob(Bytes),
    Changed(String, Entry),
    Removed(String),
    End {
        number: u64,
        notices: Vec<String>,
    },
}
