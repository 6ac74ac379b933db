//! The program inside every sandbox: it runs commands, edits files, takes snapshots and forwards
//! ports for one worker.
//!
//! Invariant: it signals only its own descendants, and unless it is a guest in someone else's
//! container none of them outlives its connection.

mod blocking;
mod confine;
mod files;
mod mark;
mod places;
mod ports;
mod server;
mod shell;
mod size;
mod transport;
mod workspace;

use std::{io, time::Duration};

use nix::sys::prctl;
use tokio::signal::unix::{SignalKind, signal};
use triyoke_protocol::DaemonOptions;

pub use confine::helper;
pub use files::edit::{Edited, edit};
pub use shell::capped::Capped;

/// Serves one worker until it leaves, and returns why it did.
pub fn run(mut options: DaemonOptions) -> io::Result<String> {
    let workspace = &options.workspace;
    options.workspace = std::fs::create_dir_all(workspace)
        .and_then(|()| workspace.canonicalize())
        .map_err(|error| {
            io::Error::other(format!(
                "cannot use the workspace {}: {error}",
                workspace.display()
            ))
        })?;
    // Orphans become our children, so that none can hide from `stop_all`.
    prctl::set_child_subreaper(true)?;
    // Commands run as the same user. This closes our environment and descriptors in /proc to them.
    prctl::set_dumpable(false)?;
    // A thread for file work is started now and kept, as none can be started during a fork bomb.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(4)
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .build()?;
    runtime.spawn_blocking(|| ());
    let reason = runtime.block_on(async {
        ignore_stray_signals()?;
        match options.listen {
            Some(address) => {
                let stream = transport::accept(address, options.cut_off_from).await?;
                server::serve(stream, options).await
            }
            None => server::serve(transport::standard_streams()?, options).await,
        }
    });
    runtime.shutdown_background();
    reason
}

/// A loose `pkill` must not end the sandbox. Handlers, unlike ignored signals, are not inherited.
fn ignore_stray_signals() -> io::Result<()> {
    [
        libc::SIGTERM,
        libc::SIGINT,
        libc::SIGHUP,
        libc::SIGQUIT,
        libc::SIGUSR1,
        libc::SIGUSR2,
    ]
    .into_iter()
    .try_for_each(|number| signal(SignalKind::from_raw(number)).map(drop))
}
