//! How a back end starts the daemon.

use std::{io, net::SocketAddr, path::PathBuf, str::FromStr};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Holds the secret that a connection to `--listen` must present. Commands never see it.
pub const SECRET_VARIABLE: &str = "TRIYOKE_SANDBOX_SECRET";

/// The daemon's exit status when it could reach the address in `--cut-off-from`.
pub const NOT_CUT_OFF: u8 = 3;

/// The daemon's command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonOptions {
    /// `--workspace`: where commands start, and what snapshots hold.
    pub workspace: PathBuf,
    /// `--home`: the user's home folder, which a reset restores.
    pub home: Option<PathBuf>,
    /// `--scratch`, once for each: the folders for temporary files, which a reset restores. The
    /// first is the main one.
    pub scratch: Vec<PathBuf>,
    /// `--listen`: serve one TCP connection in place of standard input and output.
    pub listen: Option<SocketAddr>,
    /// `--cut-off-from`: serve nobody while a connection can be made to this port of the worker's.
    pub cut_off_from: Option<SocketAddr>,
    /// `--disk-limit`, in bytes. The daemon enforces it.
    pub disk_limit: Option<u64>,
    /// `--memory-limit`, in bytes. The engine enforces it, and the daemon names it in notices.
    pub memory_limit: Option<u64>,
    /// `--process-limit`. The daemon names it in notices, and watches it where the engine does not
    /// enforce it.
    pub process_limit: Option<u64>,
    /// `--guest true`: the container is someone else's. Commands use its network, and outlive the
    /// connection.
    pub guest: bool,
}

impl Default for DaemonOptions {
    fn default() -> Self {
        Self {
            workspace: "/workspace".into(),
            home: None,
            scratch: Vec::new(),
            listen: None,
            cut_off_from: None,
            disk_limit: None,
            memory_limit: None,
            process_limit: None,
            guest: false,
        }
    }
}

impl DaemonOptions {
    pub fn to_args(&self) -> Vec<String> {
        let text = |path: &PathBuf| path.display().to_string();
        let scratch = self.scratch.iter().map(|it| ("--scratch", Some(text(it))));
        let flags = [
            ("--workspace", Some(text(&self.workspace))),
            ("--home", self.home.as_ref().map(text)),
            ("--listen", self.listen.map(|address| address.to_string())),
            (
                "--cut-off-from",
                self.cut_off_from.map(|address| address.to_string()),
            ),
            (
                "--disk-limit",
                self.disk_limit.map(|limit| limit.to_string()),
            ),
            (
                "--memory-limit",
                self.memory_limit.map(|limit| limit.to_string()),
            ),
            (
                "--process-limit",
                self.process_limit.map(|limit| limit.to_string()),
            ),
            ("--guest", self.guest.then(|| true.to_string())),
        ];
        flags
            .into_iter()
            .chain(scratch)
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .collect()
    }

    pub fn from_args(mut args: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self::default();
        while let Some(flag) = args.next() {
            match flag.as_str() {
                "--workspace" => options.workspace = parse(&flag, args.next())?,
                "--home" => options.home = Some(parse(&flag, args.next())?),
                "--scratch" => options.scratch.push(parse(&flag, args.next())?),
                "--listen" => options.listen = Some(parse(&flag, args.next())?),
                "--cut-off-from" => options.cut_off_from = Some(parse(&flag, args.next())?),
                "--disk-limit" => options.disk_limit = Some(parse(&flag, args.next())?),
                "--memory-limit" => options.memory_limit = Some(parse(&flag, args.next())?),
                "--process-limit" => options.process_limit = Some(parse(&flag, args.next())?),
                "--guest" => options.guest = parse(&flag, args.next())?,
                _ => {
                    return Err(format!(
                        "unknown argument {flag}; use --workspace DIR, --home DIR, --scratch DIR, --listen ADDR, \
                         --cut-off-from ADDR, --disk-limit BYTES, --memory-limit BYTES, --process-limit N or \
                         --guest true"
                    ));
                }
            }
        }
        Ok(options)
    }
}

/// The first message to a daemon that listens. It returns once the daemon has taken the secret and
/// tested its network.
pub async fn present_secret(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    secret: &str,
) -> io::Result<()> {
    crate::send(stream, &secret).await?;
    stream.read_u8().await.map(drop)
}

/// The daemon's answer to [`present_secret`].
pub async fn admit(stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    stream.write_u8(1).await
}

fn parse<T: FromStr<Err: std::fmt::Display>>(
    flag: &str,
    value: Option<String>,
) -> Result<T, String> {
    let value = value.ok_or_else(|| format!("{flag} needs a value"))?;
    value
        .parse()
        .map_err(|error| format!("{flag} {value}: {error}"))
}
