//! The pictures that a run's verdicts cite.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use image::ImageFormat;
use triyoke_domain::{BlobHash, Verdict};
use triyoke_runs::RunDetail;

const AT_ONCE: usize = 8;

pub(super) struct Screenshot {
    pub hash: BlobHash,
    pub format: ImageFormat,
    pub bytes: Bytes,
}

/// Reads the cited screenshots. A blob that is no picture is left out.
pub(super) async fn fetch<E, F: Future<Output = Result<Bytes, E>>>(
    detail: &RunDetail,
    read_blob: impl Fn(BlobHash) -> F,
) -> Result<Vec<Screenshot>, E> {
    let hashes = wanted(detail);
    let blobs: Vec<Bytes> = stream::iter(hashes.clone())
        .map(read_blob)
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    let pictures = hashes.into_iter().zip(blobs).filter_map(|(hash, bytes)| {
        let format = image::guess_format(&bytes).ok()?;
        Some(Screenshot {
            hash,
            format,
            bytes,
        })
    });
    Ok(pictures.collect())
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

/// Each hash once: the delivered commit's, then one view of each round, then the rest.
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
    let mut hashes = Vec::new();
    for hash in all {
        let is_hex = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && !hashes.contains(hash) {
            hashes.push(hash.clone());
        }
    }
    hashes
}

fn cited(verdict: &Verdict) -> impl Iterator<Item = &BlobHash> {
    let evidence = verdict.results.iter().flat_map(|result| &result.evidence);
    verdict
        .screenshots
        .iter()
        .chain(evidence.flat_map(|evidence| &evidence.screenshots))
}
