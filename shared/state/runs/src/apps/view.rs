//! Apps as users see them, in the command's JSON and the HTTP API alike.

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::{Criterion, Retired, RunId, Status};
use triyoke_store::Range;

use crate::{Result, Runs, RunsError, keys};

/// The most that a list has.
pub const MAX_APPS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppView {
    pub name: String,
    pub tenant: String,
    /// The number of its last version, or 0 while it has none.
    pub version: u32,
    /// The run that made that version.
    pub latest: Option<RunId>,
    pub criteria_count: usize,
    /// Of all its runs that have ended, failed ones too, as far as prices are known.
    pub cost_usd: f64,
    /// The run that is changing it, and those that come next.
    pub current: Option<RunId>,
    pub waiting: Vec<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppDetail {
    #[serde(flatten)]
    pub app: AppView,
    /// What its last version promises.
    pub criteria: Vec<Criterion>,
    /// Oldest first. They outlive their runs.
    pub versions: Vec<AppVersion>,
}

/// A version promises all that the one before did, less `retired` and with `added`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppVersion {
    pub number: u32,
    pub run: RunId,
    /// `passed`, or `unverified` if nobody judged it.
    pub status: Status,
    pub title: String,
    pub commit: String,
    pub cost_usd: Option<f64>,
    pub finished_at: String,
    pub added: Vec<Criterion>,
    pub retired: Vec<Retired>,
}

impl Runs {
    /// The apps of one tenant or of all, with the one that changed last first.
    pub async fn apps(&self, tenant: Option<&str>) -> Result<Vec<AppView>> {
        let newest = Range {
            reverse: true,
            limit: MAX_APPS,
            ..Range::default()
        };
        let members = self.store.range(&keys::apps(tenant), newest).await?;
        let names = members
            .iter()
            .filter_map(|(member, _)| member.rsplit_once('/'));
        let reads: Vec<_> = names
            .map(|(tenant, name)| self.app_view(tenant, name))
            .collect();
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    pub async fn app(&self, tenant: &str, name: &str) -> Result<AppDetail> {
        let app = self
            .app_view(tenant, name)
            .await?
            .ok_or_else(|| RunsError::no_app(name))?;
        let versions: Vec<AppVersion> = self
            .log(&keys::versions(tenant, name), 0, app.version as usize)
            .await?;
        let mut criteria: Vec<Criterion> = Vec::new();
        for version in &versions {
            criteria.retain(|it| {
                version
                    .retired
                    .iter()
                    .all(|gone| gone.criterion.id != it.id)
            });
            criteria.extend(version.added.iter().cloned());
        }
        Ok(AppDetail {
            app,
            criteria,
            versions,
        })
    }

    async fn app_view(&self, tenant: &str, name: &str) -> Result<Option<AppView>> {
        Ok(self.app_record(tenant, name).await?.map(|app| AppView {
            name: name.to_owned(),
            tenant: tenant.to_owned(),
            version: app.version,
            latest: app.latest,
            criteria_count: app.ids.len(),
            cost_usd: app.cost_usd,
            current: app.holder,
            waiting: app.waiting,
        }))
    }
}
