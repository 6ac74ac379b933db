//! What a run leaves in `.triyoke/`.

mod checks;
mod junit;
mod page;
mod screenshots;
mod shown;
mod text;

use std::path::PathBuf;

use bytes::Bytes;
pub use checks::unused_checks;
use serde::Serialize;
use triyoke_domain::{BlobHash, Launch};
use triyoke_runs::RunDetail;

/// Each file with its path below `.triyoke/`. A file is left out if the run has nothing to put in
/// it, as for `verdict.json` when no evaluator judged the delivered commit.
///
/// `read_blob` reads one of the run's blobs, from the store or from a server.
pub async fn files<E, F: Future<Output = Result<Bytes, E>>>(
    detail: &RunDetail,
    read_blob: impl Fn(BlobHash) -> F,
) -> Result<Vec<(PathBuf, Bytes)>, E> {
    let progress = &detail.artifacts;
    let screenshots = screenshots::fetch(detail, read_blob).await?;
    let launch = progress.head.as_ref().map(|app| {
        let url = app
            .launch
            .start
            .is_some()
            .then(|| app.launch.url().to_owned());
        Launch {
            url,
            ..app.launch.clone()
        }
    });
    let named = [
        ("report.html", Some(page::report(detail, &screenshots))),
        ("run.json", Some(json(detail))),
        (
            "spec.md",
            progress
                .spec
                .as_ref()
                .map(|spec| text::spec(spec, &progress.criteria())),
        ),
        ("launch.json", launch.as_ref().map(json)),
        ("checks.json", Some(json(&checks::delivered(detail)))),
        ("verdict.json", progress.verdict().map(json)),
        (
            "verdict.md",
            progress
                .verdict()
                .map(|verdict| text::verdict(&detail.run, verdict, &screenshots)),
        ),
        ("junit.xml", Some(junit::report(detail))),
    ];
    let named = named
        .into_iter()
        .filter_map(|(name, content)| Some((name.to_owned(), content?)));
    let rounds = progress.rounds.iter().enumerate();
    let verdicts =
        rounds.map(|(index, round)| (verdict_path(index, &round.name), json(&round.verdict)));
    let texts = named
        .chain(verdicts)
        .map(|(path, content)| (path.into(), content.into()));
    Ok(texts
        .chain(
            screenshots
                .iter()
                .map(|shot| (shot.path().into(), shot.bytes.clone())),
        )
        .collect())
}

/// Where a round's verdict goes. An odd name is replaced, since a run may come from any server.
fn verdict_path(index: usize, round: &str) -> String {
    let plain = (1..=64).contains(&round.len())
        && round
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
    if plain {
        format!("verdicts/{round}.json")
    } else {
        format!("verdicts/_{}.json", index + 1)
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("a run's records have only text as keys") + "\n"
}
