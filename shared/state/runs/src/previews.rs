//! Which server holds which run's preview, and how many each tenant has awake.
//!
//! One record for each tenant holds its previews, so the limit is kept in one atomic commit. A hold
//! lapses unless it is renewed, so a server that dies frees its places.

use std::{collections::BTreeMap, net::SocketAddr};

use serde::{Deserialize, Serialize};
use triyoke_domain::{Millis, RunId};
use triyoke_store::{Committed, Version, Write};

use crate::{Result, Runs, RunsError, format, keys, read::or_default};

/// Stands for the step in the labels of a preview's sandbox. No step has this name.
pub const PREVIEW_STEP: &str = "preview";

/// One waking of a preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PreviewHolder {
    /// Where other replicas reach the server that has the sandbox.
    pub server: SocketAddr,
    /// Never used again.
    pub token: Version,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Holds(BTreeMap<RunId, Hold>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Hold {
    holder: PreviewHolder,
    /// By the store's clock.
    until: Millis,
    /// It is renewed no more.
    is_stopping: bool,
}

impl Runs {
    /// The tenant's previews that are awake.
    pub async fn previews(&self, tenant: &str) -> Result<BTreeMap<RunId, PreviewHolder>> {
        let key = keys::previews(tenant);
        let (found, now) = tokio::join!(self.record::<Holds>(&key), self.store.now());
        let holds = or_default(found?, key).0.live_at(now?).0.into_iter();
        Ok(holds.map(|(run, hold)| (run, hold.holder)).collect())
    }

    /// Gives the preview to `claimant` unless it is awake. Returns who holds it then, or nobody if
    /// the tenant already has `limit` others awake.
    pub async fn claim_preview(
        &self,
        tenant: &str,
        run: &RunId,
        claimant: PreviewHolder,
        limit: usize,
    ) -> Result<Option<PreviewHolder>> {
        self.change_holds(tenant, |holds, now| {
            *holds = std::mem::take(holds).live_at(now);
            if holds.0.len() < limit {
                holds.0.entry(run.clone()).or_insert(Hold {
                    holder: claimant,
                    until: self.hold_ends(now),
                    is_stopping: false,
                });
            }
            holds.0.get(run).map(|hold| hold.holder)
        })
        .await
    }

    /// Whether `holder` may go on: the run is still there, and nobody has stopped its preview or
    /// taken its place.
    pub async fn renew_preview(
        &self,
        tenant: &str,
        run: &RunId,
        holder: PreviewHolder,
    ) -> Result<bool> {
        if self.store.get(&keys::run(run)).await?.is_none() {
            return Ok(false);
        }
        self.change_holds(tenant, |holds, now| {
            let own = holds
                .0
                .get_mut(run)
                .filter(|hold| hold.holder == holder && !hold.is_stopping);
            own.map(|hold| hold.until = self.hold_ends(now)).is_some()
        })
        .await
    }

    /// Asks whoever holds the preview to end it, and returns who that is.
    pub async fn stop_preview(&self, tenant: &str, run: &RunId) -> Result<Option<PreviewHolder>> {
        self.change_holds(tenant, |holds, _| {
            let hold = holds.0.get_mut(run)?;
            hold.is_stopping = true;
            Some(hold.holder)
        })
        .await
    }

    /// Frees the preview's place, if `holder` has it.
    pub async fn release_preview(
        &self,
        tenant: &str,
        run: &RunId,
        holder: PreviewHolder,
    ) -> Result<()> {
        self.change_holds(tenant, |holds, _| {
            holds
                .0
                .retain(|id, hold| id != run || hold.holder != holder);
        })
        .await
    }

    /// Whether `token` is that of the run's preview that is awake.
    pub(crate) async fn is_preview_held(&self, run: &RunId, token: &str) -> Result<bool> {
        let tenant = match self.run(run).await {
            Err(RunsError::NotFound(_)) => return Ok(false),
            read => read?.origin.tenant,
        };
        let previews = self.previews(&tenant).await?;
        Ok(previews
            .get(run)
            .is_some_and(|holder| holder.token.to_string() == token))
    }

    fn hold_ends(&self, now: Millis) -> Millis {
        now.saturating_add(self.timing.ttl.as_millis() as Millis)
    }

    async fn change_holds<T>(
        &self,
        tenant: &str,
        change: impl Fn(&mut Holds, Millis) -> T,
    ) -> Result<T> {
        loop {
            let key = keys::previews(tenant);
            let (found, now) = tokio::join!(self.record::<Holds>(&key), self.store.now());
            let (before, unchanged) = or_default(found?, key.clone());
            let mut holds = before.clone();
            let outcome = change(&mut holds, now?);
            if holds == before {
                return Ok(outcome);
            }
            let write = match holds.0.is_empty() {
                true => Write::Delete { key },
                false => Write::Put {
                    key,
                    version: Version::new(),
                    value: format::encode(&holds),
                },
            };
            let requires = [unchanged];
            let commit = self.store.commit_even_if_full(&requires, vec![write]);
            if commit.await? == Committed::Yes {
                return Ok(outcome);
            }
        }
    }
}

impl Holds {
    fn live_at(mut self, now: Millis) -> Self {
        self.0.retain(|_, hold| now < hold.until);
        self
    }
}
