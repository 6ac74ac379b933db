//! What `triyoke resume` must know about a run, and that belongs to this machine and not to the
//! store.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use triyoke_domain::RunId;
use triyoke_replay::Recording;
use triyoke_runtime::Settings;

use crate::{
    exit::{CommandError, Result},
    out::Out,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    pub out: Option<Destination>,
    pub allow_hosts: Vec<String>,
    /// The run is in this machine's store, though the settings named a server, Redis or RabbitMQ.
    #[serde(rename = "apart")]
    pub kept_local: bool,
    pub recording: Option<Recording>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Destination {
    App(Out),
    /// The folder of `triyoke evaluate`, which gets no app.
    Report(PathBuf),
}

impl Destination {
    pub fn folder(&self) -> &Path {
        match self {
            Self::App(out) => &out.folder,
            Self::Report(folder) => folder,
        }
    }
}

impl Memo {
    pub fn load(settings: &Settings, id: &RunId) -> Result<Option<Self>> {
        let Some(path) = path(settings, id) else {
            return Ok(None);
        };
        match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read
                .map(Some)
                .map_err(|error| CommandError::refused(error).at(path.display())),
        }
    }

    /// Writes the memo. It replaces the file in one step, so that a killed process never leaves
    /// half of it.
    pub fn save(&self, settings: &Settings, id: &RunId) -> Result<()> {
        let Some(path) = path(settings, id) else {
            return Ok(());
        };
        let write = || -> io::Result<()> {
            let folder = path.parent().ok_or(ErrorKind::NotFound)?;
            fs::create_dir_all(folder)?;
            let draft = tempfile::NamedTempFile::new_in(folder)?;
            fs::write(&draft, serde_json::to_vec(self)?)?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(|error| CommandError::refused(error).at(path.display()))
    }

    pub fn forget(settings: &Settings, id: &RunId) -> Result<()> {
        let Some(path) = path(settings, id).filter(|path| path.exists()) else {
            return Ok(());
        };
        fs::remove_file(&path).map_err(|error| CommandError::error(error).at(path.display()))
    }
}

fn path(settings: &Settings, id: &RunId) -> Option<PathBuf> {
    Some(
        settings
            .store
            .path
            .as_ref()?
            .with_extension("runs")
            .join(format!("{id}.json")),
    )
}
