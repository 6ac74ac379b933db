//! Any other program that listens on a port.

use std::process::Command;

use tempfile::TempDir;

use crate::{
    free_port,
    process::{Process, is_listening},
};

pub struct Server {
    /// On loopback, as `host:port`.
    pub address: String,
    _process: Process,
    _folder: TempDir,
}

impl Server {
    /// Runs the command that `make` gives for a free port, in a folder of its own.
    pub async fn start(make: impl FnOnce(u16) -> Command) -> Self {
        let port = free_port();
        let folder = tempfile::tempdir().unwrap();
        let mut process = Process::tethered(&make(port), folder.path());
        process
            .until("a server to listen", async || is_listening(port).await)
            .await;
        Self {
            address: format!("127.0.0.1:{port}"),
            _process: process,
            _folder: folder,
        }
    }
}
