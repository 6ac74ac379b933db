//! Where a job's app may go, and the way there.

use triyoke_domain::{Job, JobError, RunId, job::Deliver};
use triyoke_git::{GitError, Remotes, Repository, remote_url};
use url::Url;

use crate::{Courier, github::GitHub};

/// Stands for the remote's default branch.
pub(crate) const DEFAULT_BRANCH: &str = "HEAD";

pub(crate) struct Destination<'a> {
    pub remote: Url,
    pub deliver: &'a Deliver,
    /// With the tenant's logins.
    pub remotes: Remotes,
    /// The repository's owner and name, if a pull request is wanted.
    on_github: Option<[String; 2]>,
}

impl Courier {
    /// Where the job's app goes, if it asks for a delivery. Checked at submission, and again before
    /// each use.
    pub(crate) fn destination<'a>(
        &self,
        job: &'a Job,
        tenant: &str,
    ) -> Result<Option<Destination<'a>>, JobError> {
        let (Some(deliver), Some(remote)) = (&job.deliver, job.delivery_remote()) else {
            return Ok(None);
        };
        let remote =
            remote_url(remote).map_err(|error| JobError(format!("deliver.remote: {error}")))?;
        if !self.settings.allows_remote(tenant, &remote) {
            let remedy = format!("the operator can list it in courier.tenants.{tenant}.remotes");
            return Err(JobError(format!(
                "deliver.remote {remote} is not allowed; {remedy}"
            )));
        }
        let prefix = &self.settings.branch_prefix;
        if deliver
            .branch
            .as_ref()
            .is_some_and(|branch| !branch.starts_with(prefix))
        {
            return Err(JobError(format!(
                "deliver.branch must start with {prefix} (courier.branch_prefix)"
            )));
        }
        let remotes = self.remotes.for_tenant(tenant);
        let on_github = deliver
            .pull_request
            .then(|| GitHub::name_of(&remote, &self.settings, &remotes))
            .transpose()?
            .map(|name| name.map(str::to_owned));
        Ok(Some(Destination {
            remote,
            deliver,
            remotes,
            on_github,
        }))
    }

    pub(crate) fn branch_named_after(&self, run: &RunId) -> String {
        format!("{}{run}", self.settings.branch_prefix)
    }
}

impl Destination<'_> {
    /// The repository on GitHub, if a pull request is wanted.
    pub async fn github(&self) -> Result<Option<GitHub>, GitError> {
        let Some([owner, name]) = &self.on_github else {
            return Ok(None);
        };
        let api = self.remotes.github_api(&self.remote).await?;
        GitHub::open(api, [owner, name]).await.map(Some)
    }

    /// Fetches a branch on top of the commit `known`. None if the remote has no such branch.
    pub async fn branch_tip(
        &self,
        repository: &Repository,
        branch: &str,
        known: &str,
    ) -> Result<Option<String>, GitError> {
        match branch {
            DEFAULT_BRANCH => self.tip(repository, branch, known).await,
            _ => {
                self.tip(repository, &format!("refs/heads/{branch}"), known)
                    .await
            }
        }
    }

    /// The same for any ref, by its full name.
    pub async fn tip(
        &self,
        repository: &Repository,
        name: &str,
        known: &str,
    ) -> Result<Option<String>, GitError> {
        self.remotes
            .fetch_tip(repository, &self.remote, name, known)
            .await
    }
}
