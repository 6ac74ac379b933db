//! Lets the generator see what the harness will find before a model judges.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use serde_json::{Value, json};
use triyoke_agent::{
    Result, StepContext, arguments, briefing,
    tools::{Returned, Tool, ToolContext, spec},
};
use triyoke_domain::{
    App, Build, Check, Colour, Criterion, Goal, Upgrade, proof::Trial, text::excerpt,
};
use triyoke_transcript::ToolSpec;
use triyoke_workspace::{Workspace, WorkspaceError};

use crate::{spare, workbench::LaunchInput};

const PAGE_BYTES: usize = 1500;
const IF_NEEDED: &str =
    "Have the set-up make what the app needs of them, or `git add -f` a file that is neither.";

/// The `verify` tool.
pub(crate) struct Verify {
    step: Arc<StepContext>,
    workspace: Workspace,
    build: Build,
}

impl Verify {
    pub fn new(step: &Arc<StepContext>, workspace: &Workspace, build: &Build) -> Self {
        Self {
            step: step.clone(),
            workspace: workspace.clone(),
            build: build.clone(),
        }
    }

    async fn try_upgrade(&self, old: Workspace, upgrade: &Upgrade, to: &App) -> Result<Returned> {
        self.step.fetch(&old, &to.commit).await?;
        let upgraded = match old.try_upgrade(upgrade, to).await {
            Err(WorkspaceError::Outage { cause, log, .. }) => {
                return Ok(Returned::error(format!("{cause}\n{log}")));
            }
            upgraded => upgraded?,
        };
        let failures = upgraded
            .claims
            .iter()
            .map(|it| format!("\n\n{} fails: {}", it.criterion, it.note));
        let text = upgraded.summary.clone() + &failures.collect::<String>();
        Ok(Returned {
            is_error: !upgraded.claims.is_empty(),
            ..Returned::text(text)
        })
    }

    /// Also gives the upgrade that is worth trying next. It has no check that is red on a fresh
    /// install, which would say nothing about data.
    async fn try_out(&self, fresh: Workspace, app: &App) -> Result<(Returned, Option<Upgrade>)> {
        let launch = &app.launch;
        let needs_page =
            !self.build.criteria.is_empty() && Criterion::need_page(&self.build.criteria);
        let is_partial = matches!(self.build.goal, Goal::Sprint(_) | Goal::Feature { .. });
        let tests = if is_partial {
            &[]
        } else {
            &self.step.job().tests[..]
        };
        let running = match spare::start(&fresh, app, tests, needs_page).await? {
            Ok(running) => running,
            Err(returned) => return Ok((returned, None)),
        };
        // A server that answers may still serve a 404, or a page whose script is missing.
        let mut page = String::new();
        if needs_page {
            let report = running
                .workspace
                .browser
                .act(&json!([{"do": "goto", "url": launch.url()}]))
                .await?;
            page = format!(
                "\n\nCheck that this is your first page:\n{}",
                excerpt(&report.text, PAGE_BYTES)
            );
        }
        let mut upgrade = self.build.upgrade.clone();
        let mut red = Vec::new();
        let mut digests = BTreeSet::new();
        for check in self
            .build
            .checks
            .iter()
            .filter(|check| digests.insert(check.digest()))
        {
            let replay = running
                .replay(check, &app.commit.id, Trial::once())
                .await?
                .replay;
            if replay.colour == Colour::Red {
                let Check {
                    criterion, proves, ..
                } = check;
                if let Some(upgrade) = &mut upgrade {
                    upgrade.checks.retain(|it| it.old.criterion != *criterion);
                }
                red.push(format!(
                    "\n\n{criterion} is red: {proves}\n{}",
                    briefing::replay(&replay)
                ));
            }
        }
        let started = launch
            .start
            .as_ref()
            .map_or("has nothing to start".to_owned(), |_| {
                format!("answers at {}", launch.url())
            });
        let all = digests.len();
        let green = all - red.len();
        let checks = if all == 0 {
            "There are no stored checks yet.".to_owned()
        } else {
            format!("{green} of {all} stored checks are green.")
        };
        let tests = match (self.step.job().tests.is_empty(), is_partial) {
            (true, _) => "",
            (false, true) => " The job's test commands are left for the whole app.",
            (false, false) => " The job's test commands pass.",
        };
        let ended = running.ended_after_setup.iter();
        let ended: String = ended.map(|ended| format!(" {ended}")).collect();
        let text = format!(
            "In a fresh sandbox the commit is set up and {started}.{ended}{tests} {checks}{}{page}",
            red.concat()
        );
        let tried = Returned {
            is_error: !red.is_empty(),
            ..Returned::text(text)
        };
        Ok((tried, upgrade.filter(|it| !it.checks.is_empty())))
    }
}

#[async_trait]
impl Tool for Verify {
    fn spec(&self) -> ToolSpec {
        let description = "Tries your work, as it would be committed, in a second, fresh sandbox: set-up, start, the job's test \
            commands, and the evaluators' checks so far, those of failures too. Your own sandbox is not disturbed.";
        spec::<LaunchInput>("verify", description)
    }

    async fn call(&self, input: &Value, _: &ToolContext<'_>) -> Result<Returned> {
        let launch: LaunchInput = arguments!(input);
        let app = match spare::save(&self.step, &self.workspace, &self.build, launch).await? {
            Ok(app) => app,
            Err(obstacle) => return Ok(obstacle),
        };
        let (mut tried, upgrade) = self
            .step
            .in_spare_sandbox(&app.commit, |fresh| self.try_out(fresh, &app))
            .await?;
        if let Some(upgrade) = &upgrade {
            let work = |old: Workspace| self.try_upgrade(old, upgrade, &app);
            let upgraded = self
                .step
                .in_spare_sandbox(&upgrade.from.commit, work)
                .await?;
            tried.is_error |= upgraded.is_error;
            tried.text = format!("{}\n\n{}", tried.text, upgraded.text);
        }
        if let Some(left_out) = self.workspace.left_out().await? {
            tried.text = format!("{}\n\n{left_out} {IF_NEEDED}", tried.text);
        }
        Ok(tried)
    }
}
