//! The tools that run commands.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use triyoke_connection::{Command, Exit, JobId, JobOutput, SandboxError};
use triyoke_domain::text::excerpt;
use triyoke_step::Result;
use triyoke_tool::arguments;
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use super::{Returned, Tool, ToolContext, spec};

const DEFAULT_SECONDS: f64 = 120.0;
const MOST_SECONDS: f64 = 1800.0;
/// How long a new job is watched: enough to show a server that dies at once, or already listens.
const FIRST_OUTPUT_WAIT: Duration = Duration::from_secs(2);
/// How much of a stopped job's output is shown. Nobody needs a server's whole access log.
const STOPPED_JOB_BYTES: usize = 1000;

pub struct Bash(pub Workspace);

pub struct JobTool(pub Workspace);

#[derive(Deserialize, JsonSchema)]
struct BashInput {
    command: String,
    /// Seconds; 120 by default, 1800 at most.
    timeout: Option<f64>,
    /// Leave it running as a job, and return its id after 2 s. A server may need longer to listen.
    #[serde(default)]
    background: bool,
}

#[derive(Deserialize, JsonSchema)]
struct JobInput {
    id: u32,
    /// Seconds to wait for it to end first.
    wait: Option<f64>,
    #[serde(default)]
    stop: bool,
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let description = "Runs a command in a fresh bash at the workspace's root, with no terminal or input. `cd` and \
            variables do not carry over. Long output keeps its start and end. Start servers with `background`.";
        spec::<BashInput>("bash", description)
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let input: BashInput = arguments!(input);
        Returned::or_refusal(if input.background {
            self.start(input.command).await
        } else {
            self.run(input).await
        })
    }
}

impl Bash {
    async fn run(
        &self,
        BashInput {
            command, timeout, ..
        }: BashInput,
    ) -> Result<Returned, SandboxError> {
        let timeout = seconds(
            timeout
                .filter(|&seconds| seconds > 0.0)
                .unwrap_or(DEFAULT_SECONDS),
        );
        let output = self
            .0
            .sandbox
            .run(Command::new(&command).timeout(timeout))
            .await?;
        let ending = match output.exit {
            Exit::TimedOut => {
                format!(
                    "timed out after {} s and was ended; raise `timeout` or use `background`",
                    timeout.as_secs()
                )
            }
            exit => exit.to_string(),
        };
        let success = output.exit.success();
        let incidents = self
            .0
            .proxy
            .take_incidents()
            .into_iter()
            .filter(|_| !success)
            .map(|it| format!("network: {it}"));
        Ok(Returned {
            is_error: !success,
            ..Returned::text(framed(
                &output.text,
                std::iter::once(ending)
                    .chain(output.notices)
                    .chain(incidents.take(5)),
            ))
        })
    }

    async fn start(&self, command: String) -> Result<Returned, SandboxError> {
        let id = self
            .0
            .sandbox
            .start_job(triyoke_browser::Clock::follow(&command))
            .await?;
        Ok(job_report(
            id,
            self.0.sandbox.job_output(id, FIRST_OUTPUT_WAIT).await?,
        ))
    }
}

#[async_trait]
impl Tool for JobTool {
    fn spec(&self) -> ToolSpec {
        spec::<JobInput>(
            "job",
            "Returns a background job's new output, or stops it with all that it started.",
        )
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let JobInput { id, wait, stop } = arguments!(input);
        let id = JobId(id);
        let sandbox = &self.0.sandbox;
        let output = if stop {
            sandbox.stop_job(id).await.map(|last| JobOutput {
                text: excerpt(&last.text, STOPPED_JOB_BYTES),
                ..last
            })
        } else {
            sandbox.job_output(id, seconds(wait.unwrap_or(0.0))).await
        };
        Returned::or_refusal(output.map(|output| job_report(id, output)))
    }
}

fn job_report(id: JobId, output: JobOutput) -> Returned {
    let state = output.exit.map_or(format!("job {id} is running"), |exit| {
        format!("job {id} has ended: {exit}")
    });
    Returned::text(framed(
        &output.text,
        std::iter::once(state).chain(output.notices),
    ))
}

/// The output, and then each remark in brackets on its own line.
fn framed(output: &str, remarks: impl Iterator<Item = String>) -> String {
    let output = Some(output.trim_end().to_owned()).filter(|output| !output.is_empty());
    output
        .into_iter()
        .chain(remarks.map(|remark| format!("[{remark}]")))
        .collect::<Vec<_>>()
        .join("\n")
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.clamp(0.0, MOST_SECONDS))
}
