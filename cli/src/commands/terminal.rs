//! For the Harbor adapter: the generator works in a task's own container, while the loop and the
//! key stay here.

use std::{path::PathBuf, sync::Arc};

use clap::Args;
use triyoke_domain::{Job, Mode};
use triyoke_engine::{Docker, Guest, Host};

use super::export::write_atif;
use crate::{
    context::Context,
    exit::Result,
    job_flags::JobFlags,
    local::{self, LocalWorkers},
    memo::Memo,
    out::Out,
    reader::Reader,
};

#[derive(Args)]
pub struct Terminal {
    /// A running container that has bash. The generator may change anything in it
    #[arg(long, value_name = "ID")]
    container: String,
    /// [default: the container's]
    #[arg(long)]
    user: Option<String>,
    /// A new or empty folder for the trajectory
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    job: JobFlags,
}

impl Terminal {
    pub async fn execute(self, context: Context) -> Result {
        let Self {
            container,
            user,
            out,
            job,
        } = self;
        let mut settings = context.clone().on_this_machine().settings;
        settings.policy.admits_terminal = true;
        let mut job = Job {
            mode: Mode::Terminal,
            ..job.job()?
        };
        // There is no repository here, so `--workdir` names a folder of the container.
        let workdir = job.workdir.take();
        let mut workers = LocalWorkers::open(settings).await?;
        let admission = workers.node.runs().admit(job.into()).await?;
        let out = Out::reserve(Some(&out), "")?.folder;
        let guest = Guest::new(
            Docker::connect(&workers.node.settings.sandbox).await?,
            Host {
                container,
                user,
                workdir,
            },
        );
        Arc::get_mut(&mut workers.node.services)
            .expect("no step has begun")
            .backend = Arc::new(guest);
        workers.prepare(admission.job()).await?;

        let memo = Memo {
            kept_local: context.is_shared(),
            ..Memo::default()
        };
        let runs = workers.node.runs();
        let detail = workers.start(admission, &memo).await?;
        // The container goes with this process, so there will be nothing to resume.
        if !detail.run.status.is_final() {
            runs.cancel(&detail.run.id).await?;
        }
        write_atif(&Reader::Store(runs.clone()), &detail, &out).await?;
        local::conclude(&context, &workers, detail, memo).await
    }
}
