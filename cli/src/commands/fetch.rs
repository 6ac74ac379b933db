//! Delivers a run's app into a folder.

use std::path::PathBuf;

use clap::Args;
use triyoke_domain::RunId;

use crate::{
    context::Context,
    describe,
    exit::{Failure, Result},
    local::Delivered,
    out::{Out, app_of},
};

#[derive(Args)]
pub struct Fetch {
    /// The run's id, as `triyoke list` shows it
    run: RunId,
    /// Fetch this round's app in place of the delivered one
    #[arg(long)]
    round: Option<String>,
    /// A new or empty folder [default: one named after the prompt]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Fetch {
    pub async fn execute(self, context: Context) -> Result {
        Out::check(self.out.as_deref())?;
        let (context, round) = (context.for_run(&self.run)?, self.round.as_deref());
        let service = context.reader().await?;
        let mut detail = service.detail(&self.run).await?;
        let app = app_of(&detail, round)?.cloned();
        if app.is_none() && detail.artifacts.spec.is_none() {
            return Err(Failure::refused(format!(
                "run {} is {} and has nothing to fetch",
                self.run, detail.run.status
            )));
        }
        let mut out = Out::reserve(self.out.as_deref(), &detail.run.title)?;
        out.deliver(&*service, &detail, round).await?;
        (detail.run.commit, detail.artifacts.head) = (app.as_ref().map(|app| app.commit.id.clone()), app);
        context.answer(&Delivered { run: &detail.run, out: &out.folder }, || describe::places(&detail, &out.folder))
    }
}
