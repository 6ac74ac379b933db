//! Tries a change as an upgrade: the last version makes data, and the change must still show it.

use triyoke_domain::{
    App, Assessment, Check, Claim, Replay, Version,
    proof::{Attempt, MAX_UPGRADES, Move, Split},
    text::counted,
};

use crate::{Result, Running, Workspace, WorkspaceError, attempt::Run, repository::quote};

const KEEP_DATA: &str = include_str!("scripts/keep-data.sh");
/// Resets spare both.
const STAMP: &str = "/tmp/.triyoke-set-up";
const KEPT: &str = "/tmp/.triyoke-data.tar";
/// More would mostly have the same cause.
const MAX_FAILURES: usize = 3;

impl Workspace {
    /// `from` must be checked out here, and `to` fetched. The result fails each criterion whose data
    /// is lost.
    pub async fn try_upgrade(&self, from: &Version, to: &App) -> Result<Assessment> {
        let untried = |why: &str| Assessment {
            summary: format!("No upgrade was tried, since {why}."),
            ..Assessment::default()
        };
        if from.app.launch.url() != to.launch.url() {
            return Ok(untried("the app's address has changed"));
        }
        let Ok(old) = self.launch(&from.app.launch, &[], false).await? else {
            return Ok(untried("the last version does not start"));
        };
        self.sandbox.write_file(STAMP, "").await?;
        let mut claims = Vec::new();
        let mut served = 0;
        for check in &from.checks {
            let Some(trial) = old.lasting(check).await? else {
                continue;
            };
            served += 1;
            // A failure counts only if it comes twice, and a mere restart does not cause it.
            if old.loss(&trial, Some(to)).await?.is_some()
                && old.loss(&trial, None).await?.is_none()
                && let Some(loss) = old.loss(&trial, Some(to)).await?
            {
                claims.push(Claim::failure(check.criterion.clone(), loss));
            }
            if served == MAX_UPGRADES || claims.len() == MAX_FAILURES {
                break;
            }
        }
        if served == 0 {
            return Ok(untried(
                "no check of the last version shows data that outlives a restart",
            ));
        }
        let summary = format!(
            "As an upgrade, it kept the data of {} of {}.",
            served - claims.len(),
            counted(served, "check")
        );
        Ok(Assessment {
            claims,
            summary,
            ..Assessment::default()
        })
    }
}

/// A check's two parts, of which `reading` holds after a restart.
struct Trial {
    making: Check,
    reading: Check,
}

impl Running {
    /// `check`, without the assertions that a restart alone makes red, such as a passing message.
    async fn lasting(&self, check: &Check) -> Result<Option<Trial>> {
        let Some(Split { making, reading }) = check.split() else {
            return Ok(None);
        };
        let making = check.with_moves(making);
        if !self.make(&making).await?.is_green() || self.restart().await?.is_err() {
            return Ok(None);
        }
        let mut lasting = Vec::new();
        for step in reading {
            if self
                .read(&check.with_moves(vec![step.clone()]))
                .await?
                .is_green()
            {
                lasting.push(step);
            }
        }
        let asserts = lasting.iter().any(Move::asserts);
        Ok(asserts.then(|| Trial {
            making,
            reading: check.with_moves(lasting),
        }))
    }

    /// What goes wrong when the data is read after an upgrade `to` an app, or else after a restart.
    async fn loss(&self, trial: &Trial, to: Option<&App>) -> Result<Option<String>> {
        let made = self.make(&trial.making).await?;
        if !made.is_green() {
            return Ok(None);
        }
        let started = match to {
            Some(app) => self.upgrade(app).await?,
            None => self.restart().await?,
        };
        let problem = match started {
            Err(fault) => fault.report,
            Ok(()) => match self.read(&trial.reading).await? {
                read if read.is_green() => return Ok(None),
                read => format!("{}\n{}", read.listing(), read.account()),
            },
        };
        Ok(Some(format!(
            "An upgrade loses its data. On the last version, these steps made it:\n{}\n\
             Then this commit was set up and started over that:\n{problem}",
            made.listing()
        )))
    }

    async fn upgrade(&self, to: &App) -> Result<Result<(), crate::Fault>> {
        let workspace = &self.workspace;
        self.stop().await?;
        let commit = quote(&to.commit.id);
        workspace
            .git(&format!(
                "commit={commit} stamp={STAMP} kept={KEPT}\n{KEEP_DATA}"
            ))
            .await?;
        workspace.check_out(Vec::new(), Some(&to.commit.id)).await?;
        workspace
            .git(&format!("tar --extract --file {KEPT}"))
            .await?;
        if let Err(fault) = workspace.set_up(&to.launch).await? {
            return Ok(Err(fault));
        }
        self.stop().await?;
        self.start_as(&to.launch).await
    }

    async fn make(&self, making: &Check) -> Result<Replay> {
        Ok(self
            .attempt(making, "", Attempt::Again, false)
            .await?
            .replay)
    }

    /// Runs `steps` on the app and the pages as they are.
    async fn read(&self, steps: &Check) -> Result<Replay> {
        let read = Run::new(self, steps, "", Attempt::Again, false)
            .go_on()
            .await?;
        Ok(read.ok_or(WorkspaceError::BrowserCrashes)?.replay)
    }
}
