//! Pushes a finished app to the job's remote.

use triyoke_domain::{Delivery, Job, JobError, job::Deliver};
use triyoke_git::{Repository, remote_url};
use triyoke_runs::{Announcement, Change, SendOutcome};
use url::Url;

use crate::{
    Courier,
    error::SendError,
    github::{GitHub, NewPullRequest},
    verdict,
};

/// Where a job's app may go.
pub(crate) struct Destination<'a> {
    pub remote: Url,
    deliver: &'a Deliver,
    /// Set if a pull request is wanted.
    github: Option<GitHub>,
}

impl Courier {
    /// Where the job's app goes, if it asks for a delivery. Checked at submission, and again before
    /// the push.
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
        let github = deliver
            .pull_request
            .then(|| GitHub::of(&remote, &self.settings, &remotes))
            .transpose()?;
        Ok(Some(Destination {
            remote,
            deliver,
            github,
        }))
    }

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
        let branch = to
            .deliver
            .branch
            .clone()
            .unwrap_or_else(|| format!("{}{}", self.settings.branch_prefix, run.id));
        let bundles = self.runs.bundles(&run.id, &[&app.commit]).await?;
        let repository = Repository::assemble(&bundles).await?;
        self.remotes
            .for_tenant(&run.tenant)
            .push(&repository, &app.commit.id, to.remote.as_str(), &branch)
            .await?;
        let mut notice = format!("pushed {branch} to {}", to.remote);
        let mut pull_request = None;
        if let Some(github) = to.github {
            let dashboard = self.settings.dashboard_url.as_ref();
            let request = NewPullRequest {
                run: &run.id,
                branch: &branch,
                base: to.deliver.base.as_deref(),
                started_from: record.job.git_ref.as_deref(),
                title: verdict::title(run, &progress, self.runs.mask()),
                body: verdict::body(run, &progress, self.runs.mask(), dashboard),
            };
            let url = github
                .open_pull_request(&self.client, &request)
                .await
                .map_err(|error| with_progress(&notice, error))?;
            notice.push_str(&format!(" and opened {url}"));
            pull_request = Some(url);
        }
        let remote = String::from(to.remote);
        let delivery = Delivery::Delivered {
            remote: remote.clone(),
            branch: branch.clone(),
            pull_request: pull_request.clone(),
        };
        Ok(SendOutcome {
            notice,
            change: Some(Change::Delivered {
                remote,
                branch,
                pull_request,
            }),
            delivery: Some(delivery),
        })
    }
}

/// Says what did succeed, so that nobody takes the branch for lost.
fn with_progress(done: &str, mut error: SendError) -> SendError {
    if let SendError::Transient(reason) | SendError::Permanent(reason) = &mut error {
        *reason = format!("{done}, but cannot open the pull request: {reason}");
    }
    error
}
