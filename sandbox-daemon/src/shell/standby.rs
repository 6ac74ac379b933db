//! A fresh bash that starts while the last command runs, so that the next one need not wait for it.

use std::{os::fd::AsFd, path::PathBuf, sync::Arc};

use tokio::sync::Mutex;
use triyoke_protocol::{DaemonOptions, Script};

use super::{
    log::Log,
    processes::{Process, Processes},
    spawn::{Gate, Streams, no_input},
};

pub struct Standby {
    processes: Arc<Processes>,
    workspace: PathBuf,
    is_guest: bool,
    waiting: Mutex<Option<WaitingShell>>,
}

/// A shell that fits a command with no input, no folder of its own, and these variables.
struct WaitingShell {
    env: Vec<(String, String)>,
    process: Process,
    log: Arc<Log>,
    gate: Gate,
}

impl Standby {
    pub fn new(options: &DaemonOptions, processes: Arc<Processes>) -> Self {
        Self {
            processes,
            workspace: options.workspace.clone(),
            is_guest: options.guest,
            waiting: Mutex::default(),
        }
    }

    /// Runs `script` in the waiting shell. `None` if none fits, or if it was killed, as any process
    /// can be.
    pub async fn start(&self, script: &Script, cap: usize) -> Option<(Process, Arc<Log>)> {
        if script.cwd.is_some() || !self.workspace.is_dir() {
            return None;
        }
        let WaitingShell {
            env,
            process,
            log,
            gate,
        } = self.waiting.lock().await.take()?;
        self.processes.stop_sparing(&process).await;
        log.take_all(cap);
        if env != script.env {
            return None;
        }
        gate.open(&script.text).ok()?;
        Some((process, log))
    }

    /// Starts the next shell, except in a guest, which keeps no idle process in its host, and with
    /// `BASH_ENV`, which names a file that bash must read after the last command.
    pub async fn prepare(&self, env: &[(String, String)]) -> Option<()> {
        let reads_a_file = std::env::var_os("BASH_ENV").is_some()
            || env.iter().any(|(name, _)| name == "BASH_ENV");
        let mut waiting = self.waiting.lock().await;
        if waiting.is_some() || self.is_guest || reads_a_file {
            return None;
        }
        let input = no_input().ok()?;
        let (log, output) = Log::new(0).ok()?;
        let streams = Streams {
            input: input.as_fd(),
            output: output.as_fd(),
            error: output.as_fd(),
        };
        let script = Script {
            env: env.to_vec(),
            ..Script::default()
        };
        let (process, gate) = self.processes.spawn_gated(&script, &streams).await.ok()?;
        self.processes.spare(&process);
        *waiting = Some(WaitingShell {
            env: script.env,
            process,
            log,
            gate,
        });
        Some(())
    }
}
