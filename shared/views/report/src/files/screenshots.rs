//! The pictures that a run's verdicts cite.

use std::collections::HashSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use image::ImageFormat;
use triyoke_client::{RunService, ServiceError};
use triyoke_domain::{BlobHash, Verdict};
use triyoke_runs::RunDetail;

const AT_ONCE: usize = 8;

pub(super) struct Screenshot {
    pub hash: BlobHash,
    pub format: ImageFormat,
    pub bytes: Bytes,
}

/// Each once: the delivered commit's, then one view of each round, then the rest. What is no picture is left out.
pub(super) async fn fetch(
    service: &dyn RunService,
    detail: &RunDetail,
) -> Result<Vec<Screenshot>, ServiceError> {
    let read = |hash: BlobHash| async move {
        let bytes = service.blob(&detail.run.id, &hash).await?;
        Ok(image::guess_format(&bytes).ok().map(|format| Screenshot {
            hash,
            format,
            bytes,
        }))
    };
    let found: Result<Vec<_>, ServiceError> = stream::iter(wanted(detail))
        .map(read)
        .buffered(AT_ONCE)
        .try_collect()
        .await;
    Ok(found?.into_iter().flatten().collect())
}

impl Screenshot {
    pub fn path(&self) -> String {
        format!(
            "screenshots/{}.{}",
            self.hash,
            self.format.extensions_str().first().unwrap_or(&"img")
        )
    }
}

fn wanted(detail: &RunDetail) -> Vec<BlobHash> {
    let verdicts = || {
        detail
            .artifacts
            .rounds
            .iter()
            .rev()
            .map(|round| &round.verdict)
    };
    let delivered = detail.artifacts.verdict().into_iter().flat_map(cited);
    let all = delivered
        .chain(verdicts().filter_map(|verdict| cited(verdict).next()))
        .chain(verdicts().flat_map(cited));
    let mut seen = HashSet::new();
    all.filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && seen.insert(*hash))
        .cloned()
        .collect()
}

fn cited(verdict: &Verdict) -> impl Iterator<Item = &BlobHash> {
    let evidence = verdict.results.iter().flat_map(|result| &result.evidence);
    verdict
        .screenshots
        .iter()
        .chain(evidence.flat_map(|evidence| &evidence.screenshots))
}
