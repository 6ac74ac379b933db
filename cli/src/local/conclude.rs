//! Hands over what a run on this machine has come to, and says how it stands.

use std::path::Path;

use triyoke_domain::Verdict;
use triyoke_runs::RunDetail;

use super::LocalWorkers;
use crate::{
    context::Context,
    describe,
    exit::Result,
    memo::{Destination, Memo},
    out::{Delivered, Out, write_report},
    reader::Reader,
};

pub async fn conclude(
    context: &Context,
    workers: &LocalWorkers,
    detail: RunDetail,
    mut memo: Memo,
) -> Result {
    let runs = workers.node.runs();
    let id = detail.run.id.clone();
    let status = detail.run.status;
    match &mut memo.out {
        Some(Destination::App(out)) => {
            let delivered = out
                .deliver(&Reader::Store(runs.clone()), &detail, None)
                .await;
            let folder = out.folder.clone();
            memo.save(&workers.node.settings, &id)?;
            let unfinished = delivered.map_err(|it| {
                it.at(format!(
                    "run {id} ({status}) is kept, and `triyoke fetch {id} --out DIR` gets it"
                ))
            })?;
            let delivered = Delivered {
                run: &detail.run,
                out: &folder,
                unfinished,
            };
            context.answer(&delivered, || {
                format!("\n{}", describe::outcome(&detail, Some(&delivered)))
            })?;
        }
        Some(Destination::Report(folder)) => {
            Out::reopen(folder)?;
            write_report(folder, runs, &detail).await?;
            let delivered = Delivered {
                run: &detail.run,
                out: folder,
                unfinished: Vec::new(),
            };
            context.answer(&delivered, || evaluation(&detail, folder))?;
        }
        None => _ = context.answer(&detail.run, || describe::status(&detail.run))?,
    }
    Ok((&detail.run).into())
}

fn evaluation(detail: &RunDetail, folder: &Path) -> String {
    let has_open = |verdict: &Verdict| verdict.open_defects().next().is_some();
    let defects = match detail.artifacts.verdict() {
        Some(verdict) if has_open(verdict) && !detail.job.counts_defects() => {
            "Only the spec decides this verdict. With --fail-on-defects, an open defect fails it too."
        }
        _ => "",
    };
    let files = format!(
        "report.html, junit.xml and checks.json are in {}.",
        folder.display()
    );
    describe::paragraphs([
        describe::result(detail),
        defects.to_owned(),
        describe::status(&detail.run),
        files,
    ])
}
