//! Deletes a run, also from a full store.

use triyoke_domain::{IllegalChange, Run, RunId};
use triyoke_store::{Committed, Require, StoreError, Write};

use crate::{Channel, Result, Runs, keys, list};

impl Runs {
    /// Frees all that an ended run holds.
    pub async fn delete(&self, id: &RunId) -> Result<()> {
        while self.try_delete(id).await? != Committed::Yes {}
        Ok(())
    }

    /// Is refused if the run, or the set of runs that share its history, has changed meanwhile.
    async fn try_delete(&self, id: &RunId) -> Result<Committed> {
        let (run, version): (Run, _) = self.of_run(id, &keys::run(id)).await?;
        if !run.status.is_final() {
            return Err(IllegalChange(format!(
                "run {id} is {}; cancel it before deleting it",
                run.status
            ))
            .into());
        }
        if self.is_last_version(&run).await? {
            let advice =
                "is its app's last version, which the next job starts from; delete the app first";
            return Err(IllegalChange(format!("run {id} {advice}")).into());
        }
        let unchanged = vec![Require::Version {
            key: keys::run(id),
            version,
        }];
        let transcripts = self
            .results(id)
            .await?
            .into_iter()
            .map(|step| keys::transcript(&id.step(&step.name)));
        let scopes = [id.to_string(), keys::checkpoints(id)];
        let mut bulk = Vec::from(scopes.map(|scope| Write::DeleteBlobs { scope }));
        bulk.extend(transcripts.map(|log| Write::DeleteLog { log }));
        let (same_holders, leaving) = self.leaving_history(id).await?.unzip();
        let requires = [unchanged.clone(), Vec::from_iter(same_holders)].concat();
        let leaving = leaving.unwrap_or_default();
        let rest = [the_rest(&run), self.deleting_rounds(id).await?].concat();
        let all = [bulk.clone(), leaving.clone(), rest.clone()].concat();
        match self.store.commit(&requires, all).await {
            Err(StoreError::Full) => {}
            outcome => return Ok(outcome?),
        }
        // SQLite needs some room for each deletion, so one piece makes room for the next.
        for piece in bulk {
            self.store.commit(&unchanged, vec![piece]).await?;
        }
        match self.store.commit(&requires, leaving).await? {
            Committed::Yes => Ok(self.store.commit(&unchanged, rest).await?),
            refused => Ok(refused),
        }
    }
}

/// Deletes all of a run but its blobs and transcripts.
fn the_rest(run: &Run) -> Vec<Write> {
    let id = &run.id;
    let logs = [
        keys::results,
        keys::events,
        keys::steering,
        keys::reply_addresses,
    ]
    .map(|log| Write::DeleteLog { log: log(id) });
    let records = [
        keys::run,
        keys::job_record,
        keys::budget,
        keys::progress,
        keys::at_work_until,
    ]
    .map(|key| Write::Delete { key: key(id) });
    let mut writes: Vec<Write> = logs.into_iter().chain(records).collect();
    writes.extend(list::reindex(Some(run), None));
    writes.extend(
        Channel::ALL
            .into_iter()
            .flat_map(|channel| channel.clear(id)),
    );
    writes.push(Write::Unindex {
        index: keys::ENDED.to_owned(),
        member: id.to_string(),
    });
    writes
}
