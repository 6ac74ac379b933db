//! Lists runs, newest first, in time that depends on the page and not on how many are stored.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use triyoke_domain::{Budget, JobError, Mode, Run, RunId, Status};
use triyoke_store::{Range, Score, Write};

use crate::{Result, RunView, Runs, format, keys, now};

pub const MAX_PAGE: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// None lists every tenant's runs.
    pub tenant: Option<String>,
    pub status: Option<Status>,
    pub mode: Option<Mode>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub runs: Vec<RunView>,
    /// The cursor of the next page, if there may be one.
    pub next: Option<String>,
}

impl Runs {
    pub async fn list(&self, filter: &Filter, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let limit = limit.clamp(1, MAX_PAGE);
        let wanted = facets(filter.status, filter.mode, &filter.labels);
        let index = self
            .shortest_index(filter.tenant.as_deref(), &wanted)
            .await?;
        let mut after = cursor.map(parse_cursor).transpose()?;
        let mut runs = Vec::new();
        loop {
            let members = self
                .store
                .range(
                    &index,
                    Range {
                        after,
                        reverse: true,
                        limit,
                        ..Range::default()
                    },
                )
                .await?;
            let ids: Vec<RunId> = members
                .iter()
                .filter_map(|(member, _)| member.parse().ok())
                .collect();
            for (run, budget) in self.runs_with_budgets(&ids).await? {
                if facets_of(&run).is_superset(&wanted) {
                    runs.push(RunView::of(&run, &budget, now()));
                }
                if runs.len() == limit {
                    return Ok(Page {
                        runs,
                        next: Some(format!("{}-{}", run.created_at, run.id)),
                    });
                }
            }
            if members.len() < limit {
                return Ok(Page { runs, next: None });
            }
            after = members.last().cloned();
        }
    }

    /// How many runs have a status, of one tenant or of all.
    pub async fn count(&self, tenant: Option<&str>, status: Status) -> Result<u64> {
        Ok(self
            .store
            .index_len(&keys::listing(tenant, &status_facet(status)))
            .await?)
    }

    /// The runs with their budgets. Each pair is read at one moment. Runs that no longer exist are
    /// left out.
    pub(crate) async fn runs_with_budgets(&self, ids: &[RunId]) -> Result<Vec<(Run, Budget)>> {
        let keys: Vec<String> = ids
            .iter()
            .flat_map(|id| [keys::run(id), keys::budget(id)])
            .collect();
        let records = self.store.get_many(&keys).await?;
        let pairs = records
            .chunks(2)
            .zip(keys.chunks(2))
            .filter_map(|(pair, keys)| Some((pair[0].as_ref()?, pair[1].as_ref()?, keys)));
        pairs
            .map(|(run, budget, keys)| {
                Ok((
                    format::decode(&keys[0], &run.value)?,
                    format::decode(&keys[1], &budget.value)?,
                ))
            })
            .collect()
    }

    async fn shortest_index(
        &self,
        tenant: Option<&str>,
        facets: &BTreeSet<String>,
    ) -> Result<String> {
        let mut shortest = (u64::MAX, String::new());
        for index in facets.iter().map(|facet| keys::listing(tenant, facet)) {
            shortest = shortest.min((self.store.index_len(&index).await?, index));
        }
        Ok(shortest.1)
    }
}

/// Moves a run between listings as it is created, changes and is deleted.
pub(crate) fn reindex(before: Option<&Run>, after: Option<&Run>) -> Vec<Write> {
    let Some(run) = after.or(before) else {
        return Vec::new();
    };
    let old = before.map(facets_of).unwrap_or_default();
    let new = after.map(facets_of).unwrap_or_default();
    let indexes = |facet: &String| {
        [None, Some(run.origin.tenant.as_str())].map(|tenant| keys::listing(tenant, facet))
    };
    let member = run.id.to_string();
    let score = Score::At(run.created_at);
    let left = old
        .difference(&new)
        .flat_map(indexes)
        .map(|index| Write::Unindex {
            index,
            member: member.clone(),
        });
    let joined = new
        .difference(&old)
        .flat_map(indexes)
        .map(|index| Write::Index {
            index,
            member: member.clone(),
            score,
        });
    left.chain(joined).collect()
}

fn facets_of(run: &Run) -> BTreeSet<String> {
    facets(Some(run.status), Some(run.mode), &run.labels)
}

fn facets(
    status: Option<Status>,
    mode: Option<Mode>,
    labels: &BTreeMap<String, String>,
) -> BTreeSet<String> {
    let labels = labels
        .iter()
        .map(|(key, value)| format!("label:{key}={value}"));
    labels
        .chain(status.map(status_facet))
        .chain(mode.map(|mode| format!("mode:{mode}")))
        .chain(["any".to_owned()])
        .collect()
}

pub(crate) fn status_facet(status: Status) -> String {
    format!("status:{status}")
}

fn parse_cursor(cursor: &str) -> Result<(String, i64)> {
    let parsed = cursor
        .split_once('-')
        .and_then(|(at, id)| Some((id.to_owned(), at.parse().ok()?)));
    Ok(parsed.ok_or_else(|| JobError("cursor is not one that a page gave".to_owned()))?)
}
