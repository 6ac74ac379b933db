//! Replays checks, with no model.

use std::time::Duration;

use serde_json::json;
use triyoke_browser::{expects_absence, opens_and_operates, validate_check};
use triyoke_connection::Command;
use triyoke_domain::{CheckStep, EvidenceKind, text::excerpt};

use crate::{Fault, Result, Running};

const SHELL_STEP_DEADLINE: Duration = Duration::from_secs(300);
const REPORT_BYTES: usize = 1500;

#[derive(Clone, Debug)]
pub struct Replayed {
    pub green: bool,
    /// The strongest kind of evidence that the replay gave.
    pub kind: EvidenceKind,
    /// What the last step that ran said.
    pub report: String,
}

/// Whether `steps` assert anything, and in the browser if that is needed. A command asserts by its
/// exit code.
pub fn is_conclusive(steps: &[CheckStep], needs_browser: bool) -> bool {
    steps.iter().any(|step| match step {
        CheckStep::Browser(actions) => validate_check(&json!(actions)) == Ok(true),
        CheckStep::Shell(_) => !needs_browser,
        CheckStep::Stop | CheckStep::Restart | CheckStep::Reset => false,
    })
}

/// Steps that only look, or that assert an absence, are green on an empty app whether or not the
/// feature works.
pub fn is_whole_flow(steps: &[CheckStep]) -> bool {
    matches!(steps.first(), Some(CheckStep::Browser(first)) if opens_and_operates(&json!(first)))
        && !steps.iter().any(
            |step| matches!(step, CheckStep::Browser(actions) if expects_absence(&json!(actions))),
        )
}

impl Running {
    /// Resets the app first, so that no check leans on what another left behind.
    pub async fn replay(&self, steps: &[CheckStep]) -> Result<Replayed> {
        let mut replayed = Replayed {
            green: false,
            kind: EvidenceKind::Shell,
            report: "it asserts nothing".to_owned(),
        };
        if !is_conclusive(steps, false) {
            return Ok(replayed);
        }
        if let Err(fault) = self.reset().await? {
            return Ok(Replayed {
                report: excerpt(&fault.report, REPORT_BYTES),
                ..replayed
            });
        }
        let mut opening = Some(json!({"do": "goto", "url": self.launch.url()}));
        for step in steps {
            (replayed.green, replayed.report) = match step {
                CheckStep::Browser(actions) => {
                    let mut actions = actions.clone();
                    let first = actions
                        .iter()
                        .position(|action| action["do"] != "viewport")
                        .unwrap_or(actions.len());
                    let opens_a_page = actions
                        .get(first)
                        .is_some_and(|action| action["do"] == "goto");
                    actions.splice(first..first, opening.take().filter(|_| !opens_a_page));
                    let report = self.workspace.browser.replay(&json!(actions)).await?;
                    if report.saw_page {
                        replayed.kind = EvidenceKind::Browser;
                    }
                    (!report.failed, report.text)
                }
                CheckStep::Stop => self
                    .stop()
                    .await
                    .map(|()| (true, "The app stopped.".to_owned()))?,
                CheckStep::Restart => restarted(self.restart().await?),
                CheckStep::Reset => restarted(self.reset().await?),
                CheckStep::Shell(command) => {
                    let output = self
                        .workspace
                        .sandbox
                        .run(Command::new(command).timeout(SHELL_STEP_DEADLINE))
                        .await?;
                    (
                        output.exit.success(),
                        format!("$ {command}\n{}\n[{}]", output.text, output.exit),
                    )
                }
            };
            if !replayed.green {
                break;
            }
        }
        Ok(Replayed {
            report: excerpt(&replayed.report, REPORT_BYTES),
            ..replayed
        })
    }
}

fn restarted(started: Result<(), Fault>) -> (bool, String) {
    started.map_or_else(
        |fault| (false, fault.report),
        |()| (true, "The app started again.".to_owned()),
    )
}
