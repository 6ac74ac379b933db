//! Commands and background jobs.

use std::time::Duration;

use bytes::Bytes;
use triyoke_protocol::{Request, Script, limits};

use crate::{
    Confined, Confinement, JobId, JobOutput, Output, Sandbox, SandboxError,
    connection::{PATIENCE, lock},
};

/// A script for a fresh bash with no terminal.
#[derive(Clone, Debug)]
pub struct Command {
    pub script: String,
    /// Then the command and all that it started are ended. Two minutes by default.
    pub timeout: Duration,
    /// Relative to the workspace. The [workdir](Sandbox::set_workdir) by default.
    pub cwd: Option<String>,
    pub stdin: Bytes,
    /// Bytes of output to keep, up to [`limits::OUTPUT_BYTES`]. [`limits::VIEW_BYTES`] by default.
    pub output_cap: usize,
}

impl Command {
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
            timeout: Duration::from_secs(120),
            cwd: None,
            stdin: Bytes::new(),
            output_cap: limits::VIEW_BYTES,
        }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn cwd(self, cwd: impl Into<String>) -> Self {
        Self {
            cwd: Some(cwd.into()),
            ..self
        }
    }

    pub fn stdin(self, stdin: impl Into<Bytes>) -> Self {
        Self {
            stdin: stdin.into(),
            ..self
        }
    }

    pub fn output_cap(self, output_cap: usize) -> Self {
        Self { output_cap, ..self }
    }
}

impl Sandbox {
    /// Sets a variable for every later command, job and piped process.
    pub fn set_env(&self, name: impl Into<String>, value: impl Into<String>) {
        lock(&self.inner.env).insert(name.into(), value.into());
    }

    /// Has later commands start in this folder of the workspace, and relative paths begin there.
    /// Only the first call counts.
    pub fn set_workdir(&self, folder: &str) {
        self.inner.workdir.get_or_init(|| folder.to_owned());
    }

    /// The folder where commands start, relative to the workspace.
    pub fn workdir(&self) -> &str {
        self.inner.workdir.get().map_or(".", String::as_str)
    }

    /// Takes back all variables that have been set.
    pub fn clear_env(&self) {
        lock(&self.inner.env).clear();
    }

    /// Returns when the shell exits. What it leaves running becomes a job, which a notice names.
    /// Dropping the future ends the command.
    pub async fn run(&self, command: Command) -> Result<Output, SandboxError> {
        let Command {
            script,
            timeout,
            cwd,
            stdin,
            output_cap,
        } = command;
        let script = self.script(script, cwd);
        let request = Request::Run {
            script,
            timeout,
            stdin_bytes: stdin.len() as u64,
            output_cap,
        };
        let mut output: Output = self
            .call_with(&request, &stdin, timeout.saturating_add(PATIENCE))
            .await?;
        output.notices.truncate(limits::NOTICES);
        Ok(output)
    }

    /// Runs a check's command after a [`mark`](Self::mark), and ends it at its first trespass. No
    /// process outlives it. Where commands cannot be confined, none runs.
    pub async fn run_confined(
        &self,
        script: impl Into<String>,
        confinement: Confinement,
        timeout: Duration,
    ) -> Result<Confined, SandboxError> {
        let request = Request::RunConfined {
            script: self.script(script.into(), None),
            timeout,
            confinement,
        };
        let reply: Result<Confined, String> = self
            .call_with(&request, &[], timeout.saturating_add(PATIENCE))
            .await?;
        let mut confined = reply.map_err(SandboxError::Setup)?;
        confined.output.notices.truncate(limits::NOTICES);
        Ok(confined)
    }

    /// Starts a script that has no deadline. The job ends when its shell does.
    pub async fn start_job(&self, script: impl Into<String>) -> Result<JobId, SandboxError> {
        self.call(&Request::StartJob(self.script(script.into(), None)))
            .await
    }

    /// Waits until the job ends, for `wait` at most, and returns what it wrote since the last read.
    pub async fn job_output(&self, job: JobId, wait: Duration) -> Result<JobOutput, SandboxError> {
        self.job_call(&Request::JobOutput { job, wait }, wait).await
    }

    /// Ends the job and all that it started, and returns its last output.
    pub async fn stop_job(&self, job: JobId) -> Result<JobOutput, SandboxError> {
        self.job_call(&Request::StopJob(job), Duration::ZERO).await
    }

    /// Ends every process but the piped ones, even those that made themselves daemons.
    pub async fn stop_all(&self) -> Result<(), SandboxError> {
        self.call(&Request::StopAll).await
    }

    pub(crate) fn script(&self, text: String, cwd: Option<String>) -> Script {
        Script {
            text,
            cwd: cwd.or_else(|| self.inner.workdir.get().cloned()),
            env: lock(&self.inner.env).clone().into_iter().collect(),
        }
    }

    async fn job_call(&self, request: &Request, wait: Duration) -> Result<JobOutput, SandboxError> {
        let mut output: JobOutput = self
            .call_with(request, &[], wait.saturating_add(PATIENCE))
            .await?;
        output.notices.truncate(limits::NOTICES);
        Ok(output)
    }
}
