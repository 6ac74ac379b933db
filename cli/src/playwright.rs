//! A run's checks as Playwright tests, for an export and for every report.

use std::path::Path;

use futures::future::try_join_all;
use triyoke_client::RunService;
use triyoke_git::Repository;
use triyoke_report::playwright;
use triyoke_runs::RunDetail;

use crate::{exit::Result, files::write_files};

/// Returns the files' paths within `folder`. There are none if the run has no app or no check.
pub async fn write_tests(
    folder: &Path,
    service: &dyn RunService,
    detail: &RunDetail,
) -> Result<Vec<String>> {
    let Some(app) = playwright::tested_app(&detail.artifacts) else {
        return Ok(Vec::new());
    };
    let bundles = app.commit.bundles.iter();
    let bundles = try_join_all(bundles.map(|hash| service.blob(&detail.run.id, hash))).await?;
    let repository = Repository::assemble(&bundles).await?;
    let files = playwright::files(detail, &repository.paths(&app.commit.id).await?);
    let paths = files.iter().map(|(path, _)| path.display().to_string());
    let paths = paths.collect();
    write_files(folder, files)?;
    Ok(paths)
}
