//! Gives an app to its waiting runs, one at a time.

use triyoke_domain::{Ending, Job, JobError, Millis, Progress, Run, RunId, Status};
use triyoke_store::{Range, Require};

use crate::{JobRecord, Result, Runs, RunsError, edit::Edit, keys};

impl Runs {
    /// The tenant and the name of each app that has runs waiting.
    pub(crate) async fn awaited_apps(&self) -> Result<Vec<(String, String)>> {
        let apps = self
            .store
            .range(keys::APPS_WITH_WAITING_RUNS, Range::default())
            .await?;
        let apps = apps
            .iter()
            .filter_map(|(member, _)| member.rsplit_once('/'));
        Ok(apps
            .map(|(tenant, name)| (tenant.into(), name.into()))
            .collect())
    }

    /// Starts the app's next run, if nobody holds the app and that run is `mine`. One that was
    /// paused before it began lets the others pass.
    pub(crate) async fn move_line(
        &self,
        tenant: &str,
        name: &str,
        mine: impl Fn(&RunId) -> bool,
    ) -> Result<()> {
        let app = self.app_record(tenant, name).await?.unwrap_or_default();
        if let Some(holder) = &app.holder {
            return self.watch_holder(holder).await;
        }
        for id in &app.waiting {
            if self.run(id).await?.status.is_active() {
                return if mine(id) {
                    self.begin(id).await
                } else {
                    Ok(())
                };
            }
        }
        Ok(())
    }

    /// Refuses a job that would go on from a run which lacks the app's `latest` version.
    pub(super) async fn require_current(
        &self,
        job: &Job,
        run: &Run,
        latest: Option<&RunId>,
    ) -> Result<()> {
        let (Some(id), Some(latest), Some(place)) = (&job.continues, latest, &run.app) else {
            return Ok(());
        };
        let earlier = self.own_run("continues", id, &run.origin.tenant).await?.app;
        if id == latest || earlier.is_some_and(|it| it.base.as_ref() == Some(latest)) {
            return Ok(());
        }
        Err(JobError(format!(
            "continues: run {id} lacks what run {latest} added to app {}; submit the change with `app` alone, \
             or leave the app with `inherit: false`",
            place.name
        ))
        .into())
    }

    /// Cancels a holder that has waited too long for a person. To resume it after a later change
    /// would lose that change.
    async fn watch_holder(&self, id: &RunId) -> Result<()> {
        let mut edit = Edit::open(self, id).await?;
        let now = edit.now;
        let needs_person = edit
            .run
            .pause
            .as_ref()
            .is_some_and(|it| it.wake_at.is_none());
        let patience = self.policy.app_patience;
        let app = edit.app().await?;
        let holds_up = needs_person && !app.waiting.is_empty();
        match app.held_up_since {
            Some(since) if holds_up && now - since >= patience.as_millis() as Millis => {
                let reason = "it stayed paused while later jobs of its app waited (policy.app_patience); \
                    its work can still be fetched";
                edit.end(Ending::because(Status::Cancelled, reason)).await?;
            }
            since if since.is_some() != holds_up => app.held_up_since = holds_up.then_some(now),
            _ => return Ok(()),
        }
        edit.commit().await.map(drop)
    }

    /// Whoever loses the race for the app changes nothing, and the sweep looks again.
    async fn begin(&self, id: &RunId) -> Result<()> {
        let mut edit = Edit::open(self, id).await?;
        let can_begin = edit.run.waits_for_app() && edit.run.status.is_active();
        let app = edit.app().await?;
        if !can_begin || app.holder.is_some() {
            return Ok(());
        }
        app.holder = Some(id.clone());
        app.waiting.retain(|waiting| waiting != id);
        let latest = app.latest.clone();
        match edit.start_from(latest).await {
            Err(RunsError::Refused(JobError(reason))) => {
                edit.end(Ending::because(Status::Error, reason)).await?
            }
            started => started?,
        }
        edit.commit().await.map(drop)
    }
}

impl Edit<'_> {
    /// Gives the run its first steps, on the version that the run `latest` made.
    async fn start_from(&mut self, latest: Option<RunId>) -> Result<()> {
        let id = self.run.id.clone();
        let (mut record, version): (JobRecord, _) = self.of_run(keys::job_record).await?;
        self.runs
            .require_current(&record.job, &self.run, latest.as_ref())
            .await?;
        if let Some(earlier) = latest.as_ref().filter(|_| record.job.continues.is_none()) {
            record.job = record
                .job
                .running_as(self.runs.job_record(earlier).await?.job);
            let start = self
                .runs
                .go_on_from(earlier, &mut record, &self.run.origin.tenant)
                .await?;
            record.job.continues = Some(earlier.clone()).filter(|_| record.job.repo.is_none());
            self.store_start(&start).await?;
            self.requires.push(Require::Version {
                key: keys::job_record(&id),
                version,
            });
            self.put(keys::job_record(&id), &record);
        }
        if let Some(place) = &mut self.run.app {
            place.waits = false;
            place.base = latest;
        }
        self.run.reason = None;
        self.advance(&record.job, &[], &Progress::default()).await
    }
}
