//! Chooses the branch that a run delivers to, and finds what the remote has that its app lacks.

use bytes::Bytes;
use triyoke_domain::{Commit, Job, LastDelivery, RunId, Target};
use triyoke_git::{GitError, Repository, remote_url};
use url::Url;

use crate::{
    Courier, SendError,
    destination::{DEFAULT_BRANCH, Destination},
    github::{GitHub, PullRequest},
    settings::repository_path,
};

/// A run that is about to look at its remote.
pub struct Look<'a> {
    pub run: &'a RunId,
    pub tenant: &'a str,
    pub job: &'a Job,
    pub head: &'a Commit,
    /// What its last look chose.
    pub target: Option<&'a Target>,
    pub last_delivery: Option<&'a LastDelivery>,
}

/// A commit that the app lacks.
pub struct Tip {
    pub name: String,
    pub commit: String,
    /// It needs the app's bundles, and those of the tips before it.
    pub bundle: Bytes,
    /// It holds all of the app's work.
    pub replaces: bool,
}

/// Collects tips, leaving out each that is held already.
struct Collector<'a> {
    to: &'a Destination<'a>,
    repository: Repository,
    /// The app's commit, or the tip that has replaced it.
    head: String,
    /// That, and the tips to merge into it.
    held: Vec<String>,
    tips: Vec<Tip>,
}

impl Courier {
    pub async fn look_upstream(&self, look: Look<'_>) -> Result<(Target, Vec<Tip>), SendError> {
        let to = self.destination(look.job, look.tenant);
        // Whoever resumes the run may have put the settings right.
        let to = to.map_err(|error| SendError::Denied(error.0))?;
        let to = to.ok_or_else(|| SendError::Permanent("the job has no `deliver`".into()))?;
        let github = to.github().await?;
        let (mut target, followed) = match look.target {
            Some(target) => (target.clone(), None),
            None => self.first_target(&look, &to, github.as_ref()).await?,
        };
        let pull = match &github {
            Some(github) => github.pull_request(&target.branch).await?,
            None => None,
        };
        if pull.as_ref().is_some_and(|pull| !pull.is_open()) && to.deliver.branch.is_none() {
            target.branch = self.branch_named_after(look.run);
        }

        let bundles = self.runs.bundles(look.run, &[look.head]).await?;
        let mut collector = Collector {
            to: &to,
            repository: Repository::assemble(&bundles).await?,
            head: look.head.id.clone(),
            held: vec![look.head.id.clone()],
            tips: Vec::new(),
        };
        if let Some(pull) = pull.as_ref().filter(|it| it.is_merged()) {
            collector.refuse_squashed(&target.branch, pull).await?;
        }
        collector.add_branch(&target.branch).await?;
        if let Some(last) = followed
            && let Some(commit) = &last.unpushed
        {
            let bundles = self.runs.bundles(look.run, &[commit]).await?;
            collector.repository.add(&bundles).await?;
            collector
                .add(&format!("run {}", last.run), &commit.id)
                .await?;
        }
        match (&pull, &target.base) {
            (Some(pull), _) if pull.is_merged() => collector.add_merged(pull).await?,
            (Some(pull), _) if pull.is_open() => collector.add_branch(pull.base()).await?,
            (_, Some(base)) => collector.add_branch(base).await?,
            (_, None) => {}
        }
        Ok((target, collector.tips))
    }

    /// The target of a run's first look, and the delivery that it follows there, if any.
    async fn first_target<'a>(
        &self,
        look: &Look<'a>,
        to: &Destination<'_>,
        github: Option<&GitHub>,
    ) -> Result<(Target, Option<&'a LastDelivery>), GitError> {
        let base = match github {
            Some(github) => Some(github.base(look.job).await?),
            None => cloned_branch(look.job, &to.remote),
        };
        let default_branch = github.map_or(DEFAULT_BRANCH, GitHub::default_branch);
        let target_of = |last: &LastDelivery| {
            last.target.clone().unwrap_or_else(|| Target {
                branch: self.branch_named_after(&last.run),
                base: None,
            })
        };
        let is_for_the_same_base = |last: &LastDelivery| match (target_of(last).base, &base) {
            (Some(old), Some(new)) => old == *new || old == DEFAULT_BRANCH && new == default_branch,
            _ => true,
        };
        let followed = look
            .last_delivery
            .filter(|last| is_same_repository(&last.remote, &to.remote))
            .filter(|last| is_for_the_same_base(last));
        let Target {
            branch,
            base: old_base,
        } = followed.map(target_of).unwrap_or_default();
        let branch = match &to.deliver.branch {
            Some(named) => named.clone(),
            None if followed.is_some() && branch.starts_with(&self.settings.branch_prefix) => {
                branch
            }
            None => self.branch_named_after(look.run),
        };
        let base = base.or(old_base);
        Ok((Target { branch, base }, followed))
    }
}

impl Collector<'_> {
    async fn add_branch(&mut self, branch: &str) -> Result<(), GitError> {
        let tip = self.to.branch_tip(&self.repository, branch, &self.head);
        let name = match branch {
            DEFAULT_BRANCH => "the default branch",
            named => named,
        };
        match tip.await? {
            Some(tip) => self.add(name, &tip).await,
            None => Ok(()),
        }
    }

    /// A branch that outlives its squash would bring back what the base has since removed.
    async fn refuse_squashed(&self, branch: &str, pull: &PullRequest) -> Result<(), SendError> {
        let (to, repository) = (self.to, &self.repository);
        if let Some(tip) = to.branch_tip(repository, branch, &self.head).await?
            && let Some(base) = to.branch_tip(repository, pull.base(), &self.head).await?
            && !repository.holds(&base, &tip).await?
        {
            return Err(SendError::Denied(format!(
                "the pull request of {branch} is merged already; delete that branch, and resume"
            )));
        }
        Ok(())
    }

    /// Adds the base of a merged pull request. A squash leaves the app's commits out of it, and to
    /// merge the two would bring back what reviewers have removed.
    async fn add_merged(&mut self, pull: &PullRequest) -> Result<(), GitError> {
        let (to, repository) = (self.to, &self.repository);
        let merge = pull.merge_commit_sha.as_deref().unwrap_or_default();
        if repository.holds(&self.head, merge).await? {
            return self.add_branch(pull.base()).await;
        }
        let reviewed = to.tip(repository, &pull.head_ref(), &self.head).await?;
        let base = to.branch_tip(repository, pull.base(), &self.head).await?;
        let (Some(reviewed), Some(base)) = (reviewed, base) else {
            return self.add_branch(pull.base()).await;
        };
        if self.tips.is_empty() && repository.holds(&reviewed, &self.head).await? {
            return self.push(pull.base(), &base, true).await;
        }
        self.add("the merged pull request", &reviewed).await?;
        self.add(pull.base(), &base).await
    }

    async fn add(&mut self, name: &str, tip: &str) -> Result<(), GitError> {
        for commit in &self.held {
            if self.repository.holds(commit, tip).await? {
                return Ok(());
            }
        }
        // Git merges no unrelated history, and the delivery says what is wrong with it.
        let Some(ancestor) = self.repository.common_ancestor(&self.head, tip).await? else {
            return Ok(());
        };
        let replaces = ancestor == self.head && self.tips.iter().all(|it| it.replaces);
        self.push(name, tip, replaces).await
    }

    async fn push(&mut self, name: &str, tip: &str, replaces: bool) -> Result<(), GitError> {
        let Destination {
            remotes, remote, ..
        } = self.to;
        let bundle = remotes
            .bundle_since(&self.repository, remote, tip, &self.held)
            .await?;
        if replaces {
            tip.clone_into(&mut self.head);
            self.held.clear();
        }
        self.held.push(tip.to_owned());
        self.tips.push(Tip {
            name: name.to_owned(),
            commit: tip.to_owned(),
            bundle,
            replaces,
        });
        Ok(())
    }
}

/// The base of a push with no pull request: the branch that the job cloned from the same remote.
fn cloned_branch(job: &Job, remote: &Url) -> Option<String> {
    job.repo
        .as_ref()
        .filter(|it| is_same_repository(it, remote))?;
    let name = job.git_ref.as_deref().unwrap_or(DEFAULT_BRANCH);
    Some(name.trim_start_matches("refs/heads/").to_owned())
}

fn is_same_repository(address: &str, remote: &Url) -> bool {
    remote_url(address).is_ok_and(|url| {
        url.origin() == remote.origin() && repository_path(&url) == repository_path(remote)
    })
}
