//! Delivers a run's app into a folder.

use std::path::PathBuf;

use clap::Args;
use triyoke_domain::{Progress, RunId};

use crate::{
    context::Context,
    describe,
    exit::{CommandError, Result},
    out::{Delivered, Out},
    rounds::app_of,
    unfinished,
};

#[derive(Args)]
pub struct Fetch {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Fetch the app of this round, or of this sprint if it is not merged, in place of the delivered one
    #[arg(long)]
    round: Option<String>,
    /// A new or empty folder [default: one named after the prompt]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Fetch {
    pub async fn execute(self, context: Context) -> Result {
        Out::check(self.out.as_deref())?;
        let context = context.for_run(&self.run)?;
        let round = self.round.as_deref();
        let reader = context.reader().await?;
        let mut detail = reader.detail(&self.run).await?;
        // The report's verdict is that on the head, and must be that on the commit in the folder.
        detail.artifacts.head = app_of(&detail, round)?.cloned();
        let Progress { head, spec, .. } = &detail.artifacts;
        if head.is_none() && spec.is_none() && unfinished::steps(&detail).next().is_none() {
            let id = &self.run;
            let status = detail.run.status;
            return Err(CommandError::refused(format!(
                "run {id} is {status} and has nothing to fetch"
            )));
        }
        let mut out = Out::reserve(self.out.as_deref(), &detail.run.title)?;
        let unfinished = out.deliver(&reader, &detail, round).await?;
        detail.run.commit = head.as_ref().map(|app| app.commit.id.clone());
        let delivered = Delivered {
            run: &detail.run,
            out: &out.folder,
            unfinished,
        };
        context.answer(&delivered, || describe::places(&detail, &delivered, round))
    }
}
