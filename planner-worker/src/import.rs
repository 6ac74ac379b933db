//! Brings in the code that a run starts from, and finds out what it needs before any money is
//! spent.

use triyoke_agent::{Interrupt, Result, StepContext};
use triyoke_domain::{App, Commit, Launch, Mode, Outcome};
use triyoke_git::{GitError, Remotes, Repository};
use triyoke_runs::Seed;

use crate::{fetch::interrupt, trial::try_setup};

pub(crate) async fn import(step: &StepContext, remotes: &Remotes) -> Result<Outcome> {
    let Seed {
        app: App { commit, launch },
        guidance: inherited,
    } = match step.job_record().seed.clone() {
        Some(seed) => seed,
        None => clone(step, remotes).await?,
    };
    if step.job().repo.is_some() && step.job().mode.builds() {
        require_deliverable(step, &commit).await?;
    }
    let workspace = step.open_at(Some(&commit)).await?;
    if let Some(folder) = step.job().folder()
        && !workspace.has_workdir().await?
    {
        return Err(Interrupt::Abandon(format!(
            "workdir {folder} is no folder of the repository at commit {:.12}; check its spelling, and that it is committed",
            commit.id
        )));
    }

    // One who only judges an app does so by a spec of their own.
    let mut heritage = step
        .job_record()
        .heritage
        .clone()
        .filter(|_| step.job().mode.builds());
    let previous = heritage.as_mut().and_then(|it| it.previous.as_mut());
    let last_launch = previous.as_ref().map(|it| it.app.launch.clone());
    let launch = workspace
        .complete(
            Launch::of_job(step.job()).or(launch).or(last_launch
                .filter(|_| step.job().repo.is_some())
                .unwrap_or_default()),
        )
        .await?;
    // What people run is the repository's branch, so that is what a change upgrades.
    if let Some(previous) = previous.filter(|_| step.job().repo.is_some()) {
        previous.app = App {
            commit: commit.clone(),
            launch: launch.clone(),
        };
    }
    let guidance: Vec<String> = workspace
        .guidance()
        .await?
        .into_iter()
        .chain(inherited)
        .chain(heritage.as_ref().and_then(|it| it.account()))
        .collect();
    // A bare evaluation's very next step is the same set-up, which it also reports at no cost.
    if step.job_record().confidential && step.job().mode != Mode::Evaluate {
        try_setup(step, &workspace, &launch).await?;
    }
    // One who judges another run's app must not be swayed by what that run wrote about it.
    let is_blind = step.job().mode == Mode::Evaluate && step.job().continues.is_some();
    let guidance = (!guidance.is_empty() && !is_blind).then(|| step.mask(guidance.join("\n\n")));
    Ok(Outcome::Imported {
        app: App { commit, launch },
        guidance,
        heritage,
    })
}

async fn clone(step: &StepContext, remotes: &Remotes) -> Result<Seed> {
    let url = step.job().repo.as_deref().unwrap_or_default();
    let git_ref = step.job().git_ref.as_deref();
    step.announce(&format!("cloning {url}")).await?;
    let remotes = remotes.for_tenant(step.tenant());
    let cloned = remotes.clone_repo(url, git_ref).await.map_err(interrupt)?;
    for notice in &cloned.notices {
        step.notify(notice).await?;
    }
    let commit = Commit {
        id: cloned.commit,
        bundles: vec![step.store_history(cloned.bundle).await?],
    };
    Ok(Seed {
        app: App {
            commit,
            launch: Launch::default(),
        },
        guidance: None,
    })
}

/// Refuses a history that could not be delivered. Delivery checks the history more strictly than a
/// sandbox's git does, and must not be the first to refuse it.
async fn require_deliverable(step: &StepContext, commit: &Commit) -> Result<()> {
    let bundles = step.bundles(Some(commit)).await?;
    match Repository::assemble(&bundles).await {
        Ok(_) => Ok(()),
        Err(GitError::Refused(reason)) => Err(Interrupt::Abandon(reason)),
        Err(error) => Err(Interrupt::failure(error)),
    }
}
