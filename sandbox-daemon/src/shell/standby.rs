//! A fresh bash that starts while the last command runs, so that the next one need not wait for it.

use std::{os::fd::AsFd, sync::Arc};

use triyoke_protocol::Script;

use super::{
    Shell,
    log::Log,
    no_input,
    processes::Process,
    spawn::{Gate, Streams},
};

/// It fits a command that has no input and no folder of its own, and these variables.
pub struct Standby {
    env: Vec<(String, String)>,
    process: Process,
    log: Arc<Log>,
    gate: Gate,
}

impl Shell {
    /// `None` if no shell that fits is waiting. One may have been killed, like any process.
    pub(super) async fn start_on_standby(
        &self,
        script: &Script,
        cap: usize,
    ) -> Option<(Process, Arc<Log>)> {
        if script.cwd.is_some() || !self.options.workspace.is_dir() {
            return None;
        }
        let Standby {
            env,
            process,
            log,
            gate,
        } = self.standby.lock().await.take()?;
        self.processes.stop_sparing(&process).await;
        log.take_all(cap);
        (env == script.env && gate.open(&script.text).is_ok()).then_some((process, log))
    }

    /// A guest keeps no idle process in its host. `BASH_ENV` names a file that bash must read after the last command.
    pub(super) async fn prepare_standby(&self, env: &[(String, String)]) -> Option<()> {
        let reads_a_file = std::env::var_os("BASH_ENV").is_some()
            || env.iter().any(|(name, _)| name == "BASH_ENV");
        let mut standby = self.standby.lock().await;
        if standby.is_some() || self.options.guest || reads_a_file {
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
        *standby = Some(Standby {
            env: script.env,
            process,
            log,
            gate,
        });
        Some(())
    }
}
