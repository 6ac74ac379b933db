//! Pushes a finished app to the job's remote, and brings its pull request up to date.

use triyoke_domain::{Delivery, Job, Progress, text::headline};
use triyoke_git::{GitError, Repository};
use triyoke_runs::{Announcement, Change, RunView, SendOutcome};

use crate::{
    Courier,
    destination::Destination,
    error::SendError,
    github::{GitHub, NewPullRequest},
    verdict,
};

/// One attempt at a run's delivery.
struct Attempt<'a> {
    courier: &'a Courier,
    run: &'a RunView,
    job: &'a Job,
    progress: &'a Progress,
    to: Destination<'a>,
    repository: Repository,
    commit: &'a str,
    branch: String,
}

impl Courier {
    /// Pushes the app, and opens its pull request if one is wanted.
    ///
    /// Safe to repeat: the push changes nothing a second time, and an earlier pull request is
    /// found.
    pub(crate) async fn push_app(
        &self,
        Announcement { run, .. }: &Announcement,
    ) -> Result<SendOutcome, SendError> {
        let (record, progress) =
            tokio::try_join!(self.runs.job_record(&run.id), self.runs.progress(&run.id))?;
        let (Some(to), Some(app)) = (self.destination(&record.job, &run.tenant)?, &progress.head)
        else {
            return Err(SendError::Permanent("the run built no app".into()));
        };
        let chosen = progress.target.as_ref().map(|it| it.branch.clone());
        let branch = chosen
            .or(to.deliver.branch.clone())
            .unwrap_or_else(|| self.branch_named_after(&run.id));
        let bundles = self.runs.bundles(&run.id, &[&app.commit]).await?;
        let attempt = Attempt {
            courier: self,
            run,
            job: &record.job,
            progress: &progress,
            to,
            repository: Repository::assemble(&bundles).await?,
            commit: &app.commit.id,
            branch,
        };
        match attempt.to.github().await? {
            Some(github) => attempt.propose(&github).await,
            None => {
                attempt.push(None).await?;
                Ok(attempt.delivered(attempt.pushed(), None))
            }
        }
    }
}

impl Attempt<'_> {
    async fn propose(&self, github: &GitHub) -> Result<SendOutcome, SendError> {
        let earlier = github.pull_request(&self.branch).await?;
        if let Some(merged) = earlier.as_ref().filter(|pull| pull.is_merged()) {
            let name = merged.head_ref();
            let tip = self.to.tip(&self.repository, &name, self.commit).await?;
            if self.is_held_by(tip.as_deref()).await? {
                let notice = format!("{} is merged already", merged.url());
                return Ok(self.delivered(notice, Some(merged.url())));
            }
        }
        let open = earlier.filter(|pull| pull.is_open());
        let base = match &open {
            Some(pull) => pull.base().to_owned(),
            None => github.base(self.job).await?,
        };
        let is_newest = self.push(Some(&base)).await?;

        let (run, progress) = (self.run, self.progress);
        let mask = self.courier.runs.mask();
        let dashboard = self.courier.settings.dashboard_url.as_ref();
        let body = verdict::body(run, progress, mask, dashboard);
        let (verb, pull) = match open {
            Some(pull) if is_newest => ("updated", github.rewrite(&pull, &body).await),
            // Its body may be the verdict of a later change.
            Some(pull) => ("found", Ok(pull)),
            None => {
                let request = NewPullRequest {
                    branch: &self.branch,
                    base: &base,
                    title: verdict::title(run, progress, mask),
                    body,
                };
                ("opened", github.create(request).await)
            }
        };
        let failed = |done: &str, what: &str, error: GitError| {
            SendError::from(error).reworded(|reason| format!("{done}, but cannot {what}: {reason}"))
        };
        let url = pull
            .map_err(|error| failed(&self.pushed(), "open the pull request", error))?
            .url();
        let mut notice = format!("{} and {verb} {url}", self.pushed());
        let status = verdict::status(run, progress, dashboard);
        match github.mark(self.commit, status).await {
            Ok(()) => {}
            // A login that may not set statuses still delivers.
            Err(GitError::Denied(reason) | GitError::Refused(reason)) => {
                notice += &format!(
                    "; the commit has no status, which needs write access to commit statuses ({reason})"
                );
            }
            Err(error) => return Err(failed(&notice, "set the commit's status", error)),
        }
        Ok(self.delivered(notice, Some(url)))
    }

    /// Sees to it that the branch holds the commit. Returns whether that is the branch's newest.
    async fn push(&self, base: Option<&str>) -> Result<bool, SendError> {
        let tip = self.tip_of(&self.branch).await?;
        if let Some(tip) = tip.as_ref().filter(|tip| *tip != self.commit) {
            if self.is_held_by(Some(tip)).await? {
                return Ok(false);
            }
            if !self.repository.holds(self.commit, tip).await? {
                return Err(
                    self.outdated(&format!("{} has commits that this run lacks", self.branch))
                );
            }
        }
        if let Some(base) = base
            && let Some(tip) = self.tip_of(base).await?
        {
            let files = self.repository.conflicts(self.commit, &tip).await?;
            if !files.is_empty() {
                let files = headline(&files.join(", "), 300);
                return Err(
                    self.outdated(&format!("{base} has moved, and now conflicts in {files}"))
                );
            }
        }
        let Destination {
            remotes, remote, ..
        } = &self.to;
        remotes
            .push(&self.repository, self.commit, remote.as_str(), &self.branch)
            .await?;
        Ok(true)
    }

    async fn tip_of(&self, branch: &str) -> Result<Option<String>, GitError> {
        self.to
            .branch_tip(&self.repository, branch, self.commit)
            .await
    }

    async fn is_held_by(&self, tip: Option<&str>) -> Result<bool, GitError> {
        match tip {
            Some(tip) => self.repository.holds(tip, self.commit).await,
            None => Ok(false),
        }
    }

    /// The remote has changed since the run last looked, and only a run can judge a merge.
    fn outdated(&self, problem: &str) -> SendError {
        SendError::Permanent(format!(
            "{problem}; continue run {} to merge and judge that",
            self.run.id
        ))
    }

    fn pushed(&self) -> String {
        format!("pushed {} to {}", self.branch, self.to.remote)
    }

    fn delivered(&self, notice: String, pull_request: Option<String>) -> SendOutcome {
        let remote = self.to.remote.to_string();
        let branch = self.branch.clone();
        let delivery = Delivery::Delivered {
            remote: remote.clone(),
            branch: branch.clone(),
            pull_request: pull_request.clone(),
        };
        SendOutcome {
            notice,
            change: Some(Change::Delivered {
                remote,
                branch,
                pull_request,
            }),
            delivery: Some(delivery),
        }
    }
}
