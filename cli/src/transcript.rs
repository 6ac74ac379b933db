//! Reads a step's transcript, several pages at a time.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use triyoke_client::{RunService, wire::MAX_ENTRIES};
use triyoke_domain::StepId;
use triyoke_transcript::Entry;

use crate::{
    exit::{CommandError, Result},
    reader::Reader,
};

const PAGES_AT_ONCE: usize = 4;

/// All that the step has stored so far.
pub async fn whole(reader: &Reader, step: &StepId) -> Result<Vec<Entry>> {
    pages(reader, step, |entries| entries)
        .await?
        .try_concat()
        .await
}

/// What `digest` makes of each page, in order. Each page has a task of its own, so all cores decode
/// and digest, and only what `digest` keeps stays in memory.
pub async fn pages<T: Send + 'static>(
    reader: &Reader,
    step: &StepId,
    digest: fn(Vec<Entry>) -> T,
) -> Result<impl Stream<Item = Result<T>> + Unpin + use<T>> {
    let total = reader.transcript(step, 0, 1).await?.total;
    let reader = reader.clone();
    let step = step.clone();
    let start = move |from| {
        let reader = reader.clone();
        let step = step.clone();
        tokio::spawn(async move { page(&reader, &step, from).await.map(digest) })
    };
    let tasks = stream::iter((0..total).step_by(MAX_ENTRIES))
        .map(start)
        .buffered(PAGES_AT_ONCE);
    Ok(tasks.map(|ended| ended.map_err(CommandError::error)?))
}

async fn page(reader: &Reader, step: &StepId, from: u64) -> Result<Vec<Entry>> {
    match reader {
        Reader::Store(runs) => Ok(runs.transcript(step, from, MAX_ENTRIES).await?),
        Reader::Server(client) => {
            let sent = client.transcript(step, from, MAX_ENTRIES).await?.entries;
            let entries = sent.iter().map(|entry| serde_json::from_str(entry.get()));
            entries
                .collect::<serde_json::Result<_>>()
                .map_err(|error| CommandError::error(error).at(step))
        }
    }
}
