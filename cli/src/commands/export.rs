//! Writes a run's conversations or checks in a format that other tools read.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;
use triyoke_domain::RunId;
use triyoke_report::playwright;
use triyoke_runs::RunDetail;
use triyoke_tuning::atif;

use crate::{
    context::Context,
    exit::{CommandError, Result},
    files::{unwritable, write_files},
    out::Out,
    playwright::write_tests,
    reader::Reader,
    transcript,
};

const BUFFER_BYTES: usize = 256 << 10;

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
    /// The checks, as tests for @playwright/test
    Playwright,
}

impl Export {
    pub async fn execute(self, context: Context) -> Result {
        let Self { run, format, out } = self;
        let context = context.for_run(&run)?;
        let reader = context.reader().await?;
        let detail = reader.detail(&run).await?;
        let has_tests = playwright::tested_app(&detail.artifacts).is_some();
        if matches!(format, Format::Playwright) && !has_tests {
            let status = detail.run.status;
            return Err(CommandError::refused(format!(
                "run {run} is {status} and has no checks to export"
            )));
        }
        let out = Out::reserve(Some(&out), "")?.folder;
        let (files, root) = match format {
            Format::Atif => (write_atif(&reader, &detail, &out).await?, atif::ROOT),
            Format::Playwright => (
                write_tests(&out, &*reader, &detail).await?,
                playwright::CONFIG,
            ),
        };
        let root = out.join(root);
        context.answer(&json!({"id": run, "out": out, "files": files}), || {
            root.display().to_string()
        })
    }
}

/// Returns the files' paths within `folder`.
pub(super) async fn write_atif(
    reader: &Reader,
    detail: &RunDetail,
    folder: &Path,
) -> Result<Vec<String>> {
    let id = &detail.run.id;
    let mut transcripts = Vec::new();
    for step in &detail.steps {
        transcripts.push(transcript::whole(reader, &id.step(&step.name)).await?);
    }
    let export = atif::Export::new(detail, &transcripts);
    let trajectories = export.trajectories();
    let images = export.images();
    for (path, hash) in &images {
        write_files(folder, [(path, reader.blob(id, hash).await?)])?;
    }
    for (path, trajectory) in &trajectories {
        write_json(&folder.join(path), trajectory).map_err(|error| unwritable(folder, error))?;
    }
    Ok(trajectories.into_keys().chain(images.into_keys()).collect())
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, File::create(path)?);
    serde_json::to_writer_pretty(&mut file, value)?;
    writeln!(file)?;
    file.flush()
}
