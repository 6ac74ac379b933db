//! Where in its repository an app lives, and the variables that it gets.

use triyoke_connection::Command;
use triyoke_domain::Job;

use crate::{Result, Workspace, repository::quote};

const GUIDANCE: &str = include_str!("scripts/guidance.sh");
const SURVEY: &str = include_str!("scripts/survey.sh");

impl Workspace {
    /// Gives later commands and the browser the job's variables, and has commands start in its `workdir`.
    pub async fn follow(&self, job: &Job) -> Result<()> {
        for (name, value) in &job.env {
            self.sandbox.set_env(name, value);
        }
        let hidden = job.hidden_env().map(|(name, _)| name.clone()).collect();
        *self.browser.surroundings.values() = triyoke_action::Values {
            given: job.env.clone(),
            hidden,
            ..Default::default()
        };
        if let Some(folder) = job.folder() {
            self.sandbox.set_workdir(folder);
            self.sandbox.run(at_root(self.making_workdir())).await?;
        }
        Ok(())
    }

    /// Whether the commit that is checked out has anything in the workdir.
    pub async fn has_workdir(&self) -> Result<bool> {
        let listing = self.with_workdir(r#"[ -d "$workdir" ] && ls -A -- "$workdir/" | grep -q ."#);
        Ok(self.sandbox.run(listing).await?.exit.success())
    }

    /// The repository's own instructions for agents: those of the folders from its root down to the
    /// workdir, and of the folders below that.
    pub async fn guidance(&self) -> Result<Option<String>> {
        let reading = self.with_workdir(GUIDANCE).output_cap(64 << 10);
        let text = self.sandbox.run(reading).await?.text;
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    /// The workspace's files and history and the installed tools, to save an agent its first turns.
    pub async fn survey(&self) -> Result<String> {
        let survey = self.with_workdir(SURVEY).output_cap(6000);
        Ok(self.sandbox.run(survey).await?.text)
    }

    /// A line of script, for the workspace's root. No command can start while the workdir is missing.
    pub(crate) fn making_workdir(&self) -> String {
        let folder = quote(self.sandbox.workdir());
        format!("[ -d {folder} ] || mkdir -p -- {folder}")
    }

    /// `script`, started at the workspace's root with `$workdir` set.
    fn with_workdir(&self, script: &str) -> Command {
        let folder = quote(self.sandbox.workdir());
        at_root(format!("workdir={folder}\n{script}"))
    }
}

/// A command of the harness's own, which is about the whole repository.
pub(crate) fn at_root(script: impl Into<String>) -> Command {
    Command::new(script).cwd(".")
}
