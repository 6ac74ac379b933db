//! Tries a change as an upgrade: the last version makes data, and the change must still show it.

use triyoke_domain::{
    App, Assessment, Check, Claim, Replay, Upgrade,
    proof::{Attempt, MAX_UPGRADES, Move, Split, UpgradeCheck},
    text::counted,
};

use crate::{Fault, Result, Running, Workspace, WorkspaceError, attempt::Run, repository::quote};

const KEEP_DATA: &str = include_str!("scripts/keep-data.sh");
/// Resets spare both.
const STAMP: &str = "/tmp/.triyoke-set-up";
const KEPT: &str = "/tmp/.triyoke-data.tar";
/// More would mostly have the same cause.
const MAX_FAILURES: usize = 3;

impl Workspace {
    /// The last version must be checked out here, and `to` fetched. The result fails each criterion
    /// whose data is lost.
    pub async fn try_upgrade(&self, upgrade: &Upgrade, to: &App) -> Result<Assessment> {
        if upgrade.from.launch.url() != to.launch.url() {
            return Ok(Assessment::of_no_upgrade("the app's address has changed"));
        }
        let Ok(old) = self.launch(&upgrade.from.launch, &[], false).await? else {
            return Ok(Assessment::of_no_upgrade("the last version does not start"));
        };
        self.sandbox.write_file(STAMP, "").await?;
        let mut claims = Vec::new();
        let mut served = 0;
        for check in &upgrade.checks {
            let Some(trial) = old.lasting(&check.old).await? else {
                continue;
            };
            served += 1;
            let loss = old.confirmed_loss(check, trial, to).await?;
            claims.extend(loss.map(|note| Claim::failure(check.old.criterion.clone(), note)));
            if served == MAX_UPGRADES || claims.len() == MAX_FAILURES {
                break;
            }
        }
        if served == 0 {
            return Ok(Assessment::of_no_upgrade(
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
    reading: Vec<Move>,
}

struct Loss {
    note: String,
    /// Whether the app did not start or its server answered with an error.
    is_error: bool,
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
        let reading = self.holding(check, reading).await?;
        Ok(reading
            .iter()
            .any(Move::asserts)
            .then_some(Trial { making, reading }))
    }

    /// A loss counts only if it comes twice, and neither a restart nor a reload alone causes it.
    async fn confirmed_loss(
        &self,
        check: &UpgradeCheck,
        mut trial: Trial,
        to: &App,
    ) -> Result<Option<String>> {
        let Some(loss) = self.loss(&trial, Some(to)).await? else {
            return Ok(None);
        };
        if check.has_new_door && !loss.is_error || self.loss(&trial, None).await?.is_some() {
            return Ok(None);
        }
        if !loss.is_error {
            // The change may rightly show some of it only until a reload, as with a filter.
            self.make(&check.old.with_moves(Vec::new())).await?;
            let anew = Check {
                steps: check.making.clone(),
                ..check.old.clone()
            };
            if self.upgrade(to).await?.is_ok() && self.go_on_with(&anew, true).await?.is_green() {
                trial.reading = self.holding(&check.old, trial.reading).await?;
            }
        }
        Ok(self.loss(&trial, Some(to)).await?.map(|loss| loss.note))
    }

    /// What goes wrong when the data is read after an upgrade `to` an app, or else after a restart.
    async fn loss(&self, trial: &Trial, to: Option<&App>) -> Result<Option<Loss>> {
        let made = self.make(&trial.making).await?;
        if !made.is_green() {
            return Ok(None);
        }
        let started = match to {
            Some(app) => self.upgrade(app).await?,
            None => self.restart().await?,
        };
        let reading = trial.making.with_moves(trial.reading.clone());
        let (problem, is_error) = match started {
            Err(fault) => (fault.report, true),
            Ok(()) => match self.go_on_with(&reading, false).await? {
                read if read.is_green() => return Ok(None),
                // The browser's report has a line for each failed request, with its status first.
                read => (
                    format!("{}\n{}", read.listing(), read.account()),
                    read.note.contains("\n50"),
                ),
            },
        };
        let note = format!(
            "An upgrade loses its data. On the last version, these steps made it:\n{}\n\
             Then this commit was set up and started over that:\n{problem}",
            made.listing()
        );
        Ok(Some(Loss { note, is_error }))
    }

    /// Those of `steps` that are green, each in its turn.
    async fn holding(&self, check: &Check, steps: Vec<Move>) -> Result<Vec<Move>> {
        let mut green = Vec::new();
        for step in steps {
            if self
                .go_on_with(&check.with_moves(vec![step.clone()]), false)
                .await?
                .is_green()
            {
                green.push(step);
            }
        }
        Ok(green)
    }

    async fn upgrade(&self, to: &App) -> Result<Result<(), Fault>> {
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

    /// Runs `steps` with no reset. Unless it `opens` the app's first page, they start on the open one.
    async fn go_on_with(&self, steps: &Check, opens: bool) -> Result<Replay> {
        let ran = Run::new(self, steps, "", Attempt::Again, false)
            .go_on(opens)
            .await?;
        Ok(ran.ok_or(WorkspaceError::BrowserCrashes)?.replay)
    }
}
