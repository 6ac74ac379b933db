//! The default image for an engine that cannot pull: made on this host, then imported.

use std::{io, path::Path, process::Stdio};

use bollard::query_parameters::CreateImageOptions;
use futures::TryStreamExt;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};
use tokio_util::io::ReaderStream;

use super::{definition::Definition, requests::SLOW_CALL};
use crate::{error::describe, tail::Tail};

const UPLOAD_CHUNK_BYTES: usize = 1 << 20;

pub(super) async fn import(
    client: &bollard::Docker,
    definition: &Definition,
) -> Result<(), String> {
    let root = root_file_system(definition)
        .await
        .map_err(|error| error.to_string())?;
    tracing::info!("importing the sandbox image");
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(definition.name.clone()),
        ..Default::default()
    };
    let body = bollard::body_try_stream(ReaderStream::with_capacity(root, UPLOAD_CHUNK_BYTES));
    let client = client.clone().with_timeout(SLOW_CALL);
    let progress = client.create_image(Some(options), Some(body), None);
    progress
        .try_for_each(async |_| Ok(()))
        .await
        .map_err(|error| describe(&error))
}

/// The tar is whole before any of it is sent, so a failure never leaves half an image under the
/// tag.
async fn root_file_system(definition: &Definition) -> io::Result<tokio::fs::File> {
    let folder = tempfile::tempdir()?;
    tar::Archive::new(&definition.context[..]).unpack(&folder)?;
    let root = folder.path().join("root.tar");
    run_script(folder.path(), std::fs::File::create(&root)?).await?;
    tokio::fs::File::open(root).await
}

async fn run_script(folder: &Path, output: std::fs::File) -> io::Result<()> {
    let mut script = Command::new("sh")
        .arg("bootstrap.sh")
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(output)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut tail = Tail::default();
    if let Some(stderr) = script.stderr.take() {
        let mut lines = BufReader::new(stderr).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let line = String::from_utf8_lossy(&line);
            if let Some(step) = line
                .strip_prefix("I: ")
                .filter(|step| step.ends_with("..."))
            {
                tracing::info!("{step}");
            }
            tail.push(&line);
        }
    }
    if script.wait().await?.success() {
        Ok(())
    } else {
        Err(io::Error::other(tail.to_string()))
    }
}
