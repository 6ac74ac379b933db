//! Lists runs.

use clap::Args;
use triyoke_client::wire::ListQuery;
use triyoke_domain::{Mode, Status, text::headline};
use triyoke_runs::{MAX_PAGE, RunView};

use crate::{
    context::Context,
    describe::{clock, cost},
    exit::Result,
    terminal::{self, note},
};

#[derive(Args)]
pub struct List {
    /// queued, running, paused, passed, failed, unverified, cancelled or error
    #[arg(long)]
    status: Option<Status>,
    /// Only runs in this mode
    #[arg(long)]
    mode: Option<Mode>,
    /// Only runs with this label; repeat it for runs that have all of several
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// Only this tenant's runs
    #[arg(long)]
    tenant: Option<String>,
    /// The most runs to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// List every run
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on where an earlier list stopped
    #[arg(long)]
    cursor: Option<String>,
}

impl List {
    pub async fn execute(self, context: Context) -> Result {
        let Self {
            status,
            mode,
            label,
            tenant,
            limit,
            all,
            mut cursor,
        } = self;
        let filter = ListQuery {
            status,
            mode,
            label,
            tenant,
            ..ListQuery::default()
        }
        .filter()?;
        let service = context.reader().await?;
        let limit = if all { usize::MAX } else { limit as usize };
        let mut runs = Vec::new();
        loop {
            let page = service
                .list(&filter, cursor.as_deref(), MAX_PAGE.min(limit - runs.len()))
                .await?;
            runs.extend(page.runs);
            cursor = page.next;
            if cursor.is_none() || runs.len() >= limit {
                break;
            }
        }
        let exit = context.answer(&runs, || {
            if runs.is_empty() {
                "No runs.".to_owned()
            } else {
                table(&runs)
            }
        })?;
        if let Some(cursor) = cursor {
            note(format!("There may be more: add --cursor {cursor}"));
        }
        Ok(exit)
    }
}

pub(super) fn table(runs: &[RunView]) -> String {
    let heading = [
        "RUN",
        "STATUS",
        "MODE",
        "ROUNDS",
        "TIME",
        "COST",
        "CREATED (UTC)",
        "TITLE",
    ]
    .map(str::to_owned);
    let row = |run: &RunView| {
        [
            run.id.to_string(),
            match &run.delivery {
                Some(delivery) if !delivery.is_delivered() => {
                    format!("{}, not delivered", run.status)
                }
                _ => run.status.to_string(),
            },
            run.mode.to_string(),
            run.rounds.to_string(),
            clock(run.running_seconds),
            cost(&run.model, run.cost_usd),
            format!("{:.16}", run.created_at.replace('T', " ")),
            headline(&run.title, 50),
        ]
    };
    terminal::table(
        &std::iter::once(heading)
            .chain(runs.iter().map(row))
            .collect::<Vec<_>>(),
    )
}
