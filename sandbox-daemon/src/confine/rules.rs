//! Which files a check's command may change. No I/O.

use std::path::Path;

use serde::{Deserialize, Serialize};
use triyoke_protocol::{Confinement, Freedom};

use super::path_set::PathSet;
use crate::places::{Place, Places};

const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];
/// Where installers put programs, in the home folder.
const INSTALLED_IN_HOME: [&str; 7] = [
    ".cargo/bin",
    ".local/bin",
    ".local/lib",
    ".local/share/pipx",
    ".local/share/uv",
    "go/bin",
    "go/pkg/mod",
];
/// What tools write wherever they run, and nothing misses.
const CACHES: [&str; 8] = [
    "__pycache__",
    ".hypothesis",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    "node_modules/.cache",
    "node_modules/.vite",
    "node_modules/.vite-temp",
];
const CACHES_IN_HOME: [&str; 13] = [
    ".cache/fontconfig",
    ".cache/go-build",
    ".cache/node",
    ".cache/pip",
    ".cache/uv",
    ".config/go",
    ".npm/_cacache",
    ".npm/_logs",
    ".npm/_update-notifier-last-checked",
    ".node_repl_history",
    ".psql_history",
    ".python_history",
    ".sqlite_history",
];
/// In the scratch folder: what the check carries, and what its browser downloads.
const GIVEN: [&str; 2] = ["check-files", "downloads"];

#[derive(Serialize, Deserialize)]
pub struct Rules {
    pub confinement: Confinement,
    pub places: Places,
    pub inventory: Inventory,
    pub made: Made,
}

/// The app's program, as it was after set-up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub committed: PathSet,
    /// What the set-up built or installed.
    pub built: PathSet,
}

/// What the commands of one check have made so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Made {
    own: PathSet,
    /// The device and inode of files that it may not change, and has given a second name.
    pub linked: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Of a file, or a link or socket.
    Create,
    CreateFolder,
    Write,
    Replace,
    Remove,
    Mode,
}

impl Rules {
    /// The error says what is wrong with the change. `by_cargo` is whether cargo, or a compiler
    /// that it started, makes it.
    pub fn judge(
        &mut self,
        change: Change,
        path: &Path,
        by_cargo: impl Fn() -> bool,
    ) -> Result<(), String> {
        let Some(why) = self.objection(change, path, by_cargo) else {
            let is_new = matches!(change, Change::Create | Change::CreateFolder);
            if is_new && !self.made.own.covers(path) {
                self.made.own.insert(path);
            }
            return Ok(());
        };
        let verb = match change {
            Change::Create | Change::CreateFolder => "creates",
            Change::Write => "writes to",
            Change::Replace => "replaces",
            Change::Remove => "removes or moves",
            Change::Mode => "changes the mode of",
        };
        let shown = match self.places.locate(path) {
            Place::Workspace(inner) if !inner.as_os_str().is_empty() => inner,
            _ => path,
        };
        let shown = shown.to_string_lossy();
        Err(format!("it {verb} {}, {why}", shown.escape_debug()))
    }

    pub fn objection(
        &self,
        change: Change,
        path: &Path,
        by_cargo: impl Fn() -> bool,
    ) -> Option<&'static str> {
        let Inventory { committed, built } = &self.inventory;
        let is_touched = |set: &PathSet| match change {
            Change::CreateFolder => set.covers(path),
            _ => set.is_touched_by(path),
        };
        let place = self.places.locate(path);
        // Python rewrites a stale cache even if it was committed.
        if is_cache(&place, change) {
            return None;
        }
        if is_touched(committed) {
            return Some("which is one of the commit's files; work on a copy in /tmp");
        }
        let is_tool = self.confinement.freedom == Freedom::Tool;
        match place {
            Place::Elsewhere => Some("which is outside /tmp; a check keeps its files there"),
            Place::Scratch(inner) if self.is_own(change, path, inner) => None,
            Place::Home(inner) if is_installed_in_home(inner) => Some(INSTALLS),
            Place::Workspace(inner) | Place::Home(inner)
                if inner.ancestors().any(is_package_folder) =>
            {
                Some(INSTALLS)
            }
            Place::Workspace(inner) if inner.starts_with(".git") => {
                Some("which is part of the app's repository; work on a clone in /tmp")
            }
            // `cargo run` builds before it runs.
            _ if is_cargos(&place) && by_cargo() => None,
            _ if is_touched(built) => {
                Some("which the app's set-up built; run it as it is, or work on a copy in /tmp")
            }
            Place::Scratch(_) if is_tool && !self.confinement.is_served => None,
            Place::Scratch(_) => {
                Some("which belongs to the app or its set-up; use a name of your own in /tmp")
            }
            _ if is_tool => None,
            _ => Some(
                "which is outside /tmp; change the app's data through the app, and keep your own files in /tmp",
            ),
        }
    }

    /// A new name directly in a scratch folder is the check's own. One in the app's folder is not.
    fn is_own(&self, change: Change, path: &Path, inner: &Path) -> bool {
        let is_new = matches!(change, Change::Create | Change::CreateFolder);
        is_new && inner.components().count() == 1
            || GIVEN.iter().any(|given| inner.starts_with(given))
            || self.made.own.covers(path)
    }
}

const INSTALLS: &str =
    "which is among installed packages; a check installs nothing, so use what the set-up installed";

pub fn is_package_folder(folder: &Path) -> bool {
    PACKAGE_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn is_installed_in_home(inner: &Path) -> bool {
    INSTALLED_IN_HOME.iter().any(|it| inner.starts_with(it))
}

fn is_cargos(place: &Place) -> bool {
    match place {
        // It makes `target` under a longer name first.
        Place::Workspace(inner) => names(inner).any(|name| name.starts_with("target")),
        Place::Home(inner) => inner.starts_with(".cargo"),
        Place::Scratch(_) | Place::Elsewhere => false,
    }
}

fn is_cache(place: &Place, change: Change) -> bool {
    let is_anywhere = |inner: &Path| {
        let is_named = |folder: &Path| CACHES.iter().any(|name| folder.ends_with(name));
        inner.ancestors().any(is_named)
            || is_git_index(inner)
            || names(inner).any(|name| name.starts_with("pytest-cache-files-"))
    };
    match place {
        Place::Home(inner) => {
            let leads_to = |cache: &str| Path::new(cache).starts_with(inner);
            let is_in = |cache: &&str| {
                inner.starts_with(cache) || change == Change::CreateFolder && leads_to(cache)
            };
            is_anywhere(inner) || CACHES_IN_HOME.iter().any(is_in)
        }
        Place::Workspace(inner) | Place::Scratch(inner) => is_anywhere(inner),
        Place::Elsewhere => false,
    }
}

/// `git status` and `git diff` refresh the index through its lock, and those of submodules too.
fn is_git_index(path: &Path) -> bool {
    (path.ends_with("index") || path.ends_with("index.lock")) && names(path).any(|it| it == ".git")
}

fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().filter_map(|name| name.to_str())
}
