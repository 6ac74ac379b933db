//! The folders that commands can write to.

use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use triyoke_protocol::DaemonOptions;

/// Names in the main scratch folder that start with one of these are Triyoke's own.
const OWN_PREFIXES: [&str; 2] = ["triyoke-", ".triyoke-"];
const SKILLS: &str = "skills";
/// Where piped processes keep their temporary files and caches.
const PIPED: &str = ".triyoke-piped";

/// Every path is canonical.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Places {
    pub workspace: PathBuf,
    pub home: Option<PathBuf>,
    pub scratch: Vec<PathBuf>,
}

/// Where a path is, and the rest of it from there.
pub enum Place<'a> {
    Workspace(&'a Path),
    Home(&'a Path),
    Scratch(&'a Path),
    Elsewhere,
}

impl Places {
    pub fn of(options: &DaemonOptions) -> Self {
        let usable = |folder: &PathBuf| {
            access(folder, AccessFlags::W_OK).ok()?;
            folder.canonicalize().ok()
        };
        let mut scratch = Vec::new();
        for folder in options.scratch.iter().filter_map(usable) {
            if !scratch.contains(&folder) {
                scratch.push(folder);
            }
        }
        Self {
            workspace: options.workspace.clone(),
            home: options.home.as_ref().and_then(usable),
            scratch,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.workspace]
            .into_iter()
            .chain(&self.home)
            .chain(&self.scratch)
    }

    pub fn locate<'a>(&self, path: &'a Path) -> Place<'a> {
        let within = |folder: &PathBuf| path.strip_prefix(folder).ok();
        within(&self.workspace)
            .map(Place::Workspace)
            .or_else(|| self.home.as_ref().and_then(within).map(Place::Home))
            .or_else(|| self.scratch.iter().find_map(within).map(Place::Scratch))
            .unwrap_or(Place::Elsewhere)
    }

    /// Whether Triyoke's own live processes need this entry, so that a reset leaves it alone.
    pub fn is_spared(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_own = name == SKILLS || OWN_PREFIXES.iter().any(|it| name.starts_with(it));
        is_own && path.parent() == self.scratch.first().map(PathBuf::as_path)
    }

    /// The spared folder for the files of Chromium and MCP servers.
    pub fn for_piped(&self) -> Option<PathBuf> {
        self.scratch.first().map(|folder| folder.join(PIPED))
    }
}
