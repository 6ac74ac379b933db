//! Writes a run's conversations in a format that other tools read.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;
use triyoke_client::RunService;
use triyoke_domain::RunId;
use triyoke_runs::RunDetail;
use triyoke_tuning::atif;

use super::record::transcript;
use crate::{
    context::Context,
    exit::Result,
    out::{Out, write_files},
};

#[derive(Args)]
pub struct Export {
    run: RunId,
    #[arg(long, default_value = "atif")]
    format: Format,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Harbor's Agent Trajectory Interchange Format, version 1.8
    Atif,
}

impl Export {
    pub async fn execute(self, context: Context) -> Result {
        let Self { run, format: Format::Atif, out } = self;
        let context = context.for_run(&run)?;
        let reader = context.reader().await?;
        let detail = reader.detail(&run).await?;
        let out = Out::reserve(Some(&out), "")?.folder;
        let (files, root) = (write_atif(&*reader, &detail, &out).await?, out.join(atif::ROOT));
        context.answer(&json!({"id": run, "out": out, "files": files}), || root.display().to_string())
    }
}

/// Returns the files' paths within `folder`.
pub(super) async fn write_atif(service: &dyn RunService, detail: &RunDetail, folder: &Path) -> Result<Vec<String>> {
    let (id, mut export) = (&detail.run.id, atif::Export::default());
    for step in &detail.steps {
        export.add_step(detail, step, &transcript(service, &id.step(&step.name)).await?);
    }
    let atif::Export { trajectories, images, .. } = export.finish(detail);
    for (path, hash) in &images {
        write_files(folder, [(path, service.blob(id, hash).await?)])?;
    }
    write_files(folder, trajectories.iter().map(|(path, trajectory)| (path, format!("{trajectory:#}\n"))))?;
    Ok(trajectories.into_keys().chain(images.into_keys()).collect())
}
