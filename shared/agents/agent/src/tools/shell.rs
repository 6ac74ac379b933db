use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use triyoke_connection::{Command, Exit, JobId, JobOutput, SandboxError};
use triyoke_domain::{CheckStep, EvidenceKind, text::excerpt};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::Workspace;

use super::{Returned, Tool, ToolContext, spec};
use crate::{Result, arguments};

const USUAL_SECONDS: f64 = 120.0;
const MOST_SECONDS: f64 = 1800.0;
/// Long enough to show a server that dies at once, or one that is already listening.
const FIRST_LOOK: Duration = Duration::from_secs(2);
/// Whoever stops a server has no use for its whole access log.
const PARTING_BYTES: usize = 1000;

pub struct Bash(pub Workspace);

pub struct JobTool(pub Workspace);

#[derive(Deserialize)]
struct BashInput {
    command: String,
    timeout: Option<f64>,
    #[serde(default)]
    background: bool,
}

#[derive(Deserialize)]
struct JobInput {
    id: u32,
    wait: Option<f64>,
    #[serde(default)]
    stop: bool,
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        let description = "Runs a command in a fresh bash at the workspace's root, with no terminal or input. `cd` and \
            variables do not carry over. Long output keeps its start and end. Start servers with `background`.";
        let properties = json!({
            "command": {"type": "string"},
            "timeout": {"type": "number", "description": "Seconds; 120 by default, 1800 at most."},
            "background": {"type": "boolean", "description": "Leave it running as a job, and return its id after 2 s. A server may need longer to listen."},
        });
        spec("bash", description, properties, &["command"])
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
                .unwrap_or(USUAL_SECONDS),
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
            evidence: Some(EvidenceKind::Shell),
            repeat: success.then_some(CheckStep::Shell(command)),
            ..Returned::text(framed(
                &output.text,
                std::iter::once(ending)
                    .chain(output.notices)
                    .chain(incidents.take(5)),
            ))
        })
    }

    async fn start(&self, command: String) -> Result<Returned, SandboxError> {
        let id = self.0.sandbox.start_job(command).await?;
        Ok(job_report(
            id,
            self.0.sandbox.job_output(id, FIRST_LOOK).await?,
        ))
    }
}

#[async_trait]
impl Tool for JobTool {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "id": {"type": "integer"},
            "wait": {"type": "number", "description": "Seconds to wait for it to end first."},
            "stop": {"type": "boolean"},
        });
        spec(
            "job",
            "Returns a background job's new output, or stops it with all that it started.",
            properties,
            &["id"],
        )
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let JobInput { id, wait, stop } = arguments!(input);
        let id = JobId(id);
        let sandbox = &self.0.sandbox;
        let output = match stop {
            true => sandbox.stop_job(id).await.map(|last| JobOutput {
                text: excerpt(&last.text, PARTING_BYTES),
                ..last
            }),
            false => sandbox.job_output(id, seconds(wait.unwrap_or(0.0))).await,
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
