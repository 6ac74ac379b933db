//! The pictures that a run's verdicts cite.

use std::collections::HashSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use image::ImageFormat;
use triyoke_domain::{BlobHash, Verdict};
use triyoke_runs::RunDetail;

use super::shown;
use crate::views::Extent;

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

/// Each picture that the report shows, once. The report has room only for the first ones, so the
/// order is: the leading round's failures, one view of each round, and the rest, round by round.
fn wanted(detail: &RunDetail) -> Vec<BlobHash> {
    let rounds = shown::rounds(&detail.artifacts);
    let leading = rounds.first().into_iter();
    let failures = leading.flat_map(|it| cited(&it.round.verdict, Extent::NotPassed));
    let covers = rounds.iter().filter_map(|it| it.round.verdict.cover());
    let rest = rounds.iter().flat_map(|it| {
        let verdict = &it.round.verdict;
        verdict.screenshots.iter().chain(cited(verdict, it.extent))
    });
    let mut seen = HashSet::new();
    let all = failures.chain(covers).chain(rest);
    all.filter(|hash| is_hash(hash) && seen.insert(*hash))
        .cloned()
        .collect()
}

/// The first picture of each result, which is that of its failure, and then the others.
fn cited(verdict: &Verdict, extent: Extent) -> Vec<&BlobHash> {
    let sections = verdict.sections().into_iter();
    let results: Vec<_> = sections.flat_map(|section| section.results).collect();
    let results = results.into_iter().filter(|result| extent.shows(result));
    let first = results.clone().filter_map(|it| it.pictures().next());
    first.chain(results.flat_map(|it| it.pictures())).collect()
}

fn is_hash(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
