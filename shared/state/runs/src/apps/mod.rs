//! Apps by name. One run at a time holds an app, and each that passes makes its next version.

mod line;
mod view;

use serde::{Deserialize, Serialize};
use triyoke_domain::{
    Heritage, IllegalChange, Job, JobError, Millis, Progress, Run, RunId, job::check_app_name,
};
use triyoke_store::{Committed, Require, Score, Write};
pub use view::{AppDetail, AppVersion, AppView, MAX_APPS};

use crate::{Result, Runs, RunsError, edit::Edit, format, keys, read::or_default, view::rfc3339};

const MAX_WAITING: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AppRecord {
    /// The run that is changing it, and those that come next.
    holder: Option<RunId>,
    waiting: Vec<RunId>,
    /// Since when the holder has waited for a person while others waited for it.
    held_up_since: Option<Millis>,
    /// The run that made the last version. It is not deleted, since the next job starts from it.
    latest: Option<RunId>,
    version: u32,
    /// The ids of the last version's criteria.
    ids: Vec<String>,
    /// Of all its runs that have ended, as far as prices are known.
    cost_usd: f64,
}

impl Edit<'_> {
    /// Puts a new run last in its app's line.
    pub async fn join_app(&mut self, job: &Job) -> Result<()> {
        let id = self.run.id.clone();
        self.put(keys::progress(&id), &Progress::default());
        let app = self.app().await?;
        if app.waiting.len() >= MAX_WAITING {
            return Err(JobError(format!(
                "app: {MAX_WAITING} of its jobs are waiting already"
            ))
            .into());
        }
        let is_first = app.latest.is_none() && app.holder.is_none() && app.waiting.is_empty();
        if is_first && job.continues.is_none() {
            Heritage::default().check_retirements(job)?;
        }
        app.waiting.push(id);
        let latest = app.latest.clone();
        self.runs
            .require_current(job, &self.run, latest.as_ref())
            .await
    }

    /// Frees the app of a run that has ended.
    pub async fn leave_app(&mut self) -> Result<()> {
        if self.run.app.is_none() {
            return Ok(());
        }
        let id = self.run.id.clone();
        let cost = self.budget().await?.spent.dollars();
        let app = self.app().await?;
        if app.holder.take_if(|holder| *holder == id).is_some() {
            app.held_up_since = None;
        }
        app.waiting.retain(|waiting| *waiting != id);
        app.cost_usd += cost.unwrap_or_default();
        Ok(())
    }

    /// Makes what an ended run has built its app's next version, if it is fit for that.
    pub async fn add_version(&mut self, progress: &Progress) -> Result<()> {
        let run = self.run.clone();
        let Some(place) = run.app.filter(|_| run.status.makes_version()) else {
            return Ok(());
        };
        let cost_usd = self.budget().await?.spent.dollars();
        let finished_at = rfc3339(self.now);
        let app = self.app().await?;
        let mut added = progress.promises();
        let ids = added.iter().map(|it| it.id.clone()).collect();
        let before = std::mem::replace(&mut app.ids, ids);
        added.retain(|it| !before.contains(&it.id));
        app.version += 1;
        app.latest = Some(run.id.clone());
        let version = AppVersion {
            number: app.version,
            run: run.id,
            status: run.status,
            title: run.title,
            commit: run.commit.unwrap_or_default(),
            cost_usd,
            finished_at,
            added,
            retired: progress.retired.clone(),
        };
        self.writes.push(Write::Append {
            log: keys::versions(&run.origin.tenant, &place.name),
            value: format::encode(&version),
        });
        Ok(())
    }

    /// Adds the writes for the app's record, if the edit has read it.
    pub fn write_app(&mut self) {
        let (Some(mut app), Some(place)) = (self.app.take(), self.run.app.clone()) else {
            return;
        };
        app.held_up_since.take_if(|_| app.waiting.is_empty());
        let tenant = self.run.origin.tenant.clone();
        let member = format!("{tenant}/{}", place.name);
        self.put(keys::app(&tenant, &place.name), &app);
        let listed = |index| Write::Index {
            index,
            member: member.clone(),
            score: Score::At(self.now),
        };
        let awaited = keys::APPS_WITH_WAITING_RUNS.to_owned();
        self.writes.extend([
            listed(keys::apps(None)),
            listed(keys::apps(Some(&tenant))),
            match app.waiting.is_empty() {
                true => Write::Unindex {
                    index: awaited,
                    member: member.clone(),
                },
                false => listed(awaited),
            },
        ]);
    }

    async fn app(&mut self) -> Result<&mut AppRecord> {
        let app = match self.app.take() {
            Some(app) => app,
            None => {
                let name = self.run.app.as_ref().map_or("", |it| &it.name);
                let key = keys::app(&self.run.origin.tenant, name);
                let (app, unchanged) = or_default(self.record(&key).await?, key);
                self.requires.push(unchanged);
                app
            }
        };
        Ok(self.app.insert(app))
    }
}

impl Runs {
    /// Forgets an app's name and versions. Its runs stay, and can then be deleted like any other.
    pub async fn delete_app(&self, tenant: &str, name: &str) -> Result<()> {
        check_app_name(name).map_err(|_| RunsError::no_app(name))?;
        let key = keys::app(tenant, name);
        loop {
            let found = self.record::<AppRecord>(&key).await?;
            let (app, version) = found.ok_or_else(|| RunsError::no_app(name))?;
            if let Some(id) = app.holder.iter().chain(&app.waiting).next() {
                return Err(IllegalChange(format!(
                    "run {id} of app {name} has not ended; cancel it first"
                ))
                .into());
            }
            let unlisted = |index| Write::Unindex {
                index,
                member: format!("{tenant}/{name}"),
            };
            let writes = vec![
                Write::Delete { key: key.clone() },
                Write::DeleteLog {
                    log: keys::versions(tenant, name),
                },
                unlisted(keys::apps(None)),
                unlisted(keys::apps(Some(tenant))),
            ];
            let unchanged = [Require::Version {
                key: key.clone(),
                version,
            }];
            if self.store.commit(&unchanged, writes).await? == Committed::Yes {
                return Ok(());
            }
        }
    }

    /// Whether `run` made its app's last version.
    pub(crate) async fn is_last_version(&self, run: &Run) -> Result<bool> {
        let Some(place) = &run.app else {
            return Ok(false);
        };
        let app = self.app_record(&run.origin.tenant, &place.name).await?;
        Ok(app.is_some_and(|app| app.latest.as_ref() == Some(&run.id)))
    }

    async fn app_record(&self, tenant: &str, name: &str) -> Result<Option<AppRecord>> {
        // With a slash in it, a name could reach into another tenant's.
        check_app_name(name).map_err(|_| RunsError::no_app(name))?;
        Ok(self
            .record(&keys::app(tenant, name))
            .await?
            .map(|(app, _)| app))
    }
}
