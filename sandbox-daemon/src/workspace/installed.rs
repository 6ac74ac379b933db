//! The kinds of folders that tools fill, and which of their contents those tools made.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use crate::files::open_regular;

const RECORD_BYTES: u64 = 16 << 20;
pub const TAG: &str = "CACHEDIR.TAG";
const VENV_MARKER: &str = "pyvenv.cfg";
const CONDA_MARKER: &str = "conda-meta";
/// A folder that holds one of these was filled by a tool, whatever its name.
pub const MARKERS: [&str; 3] = [VENV_MARKER, TAG, CONDA_MARKER];
const NAMES: [&str; 7] = [
    "node_modules",
    "__pycache__",
    ".pnpm-store",
    ".parcel-cache",
    ".turbo",
    ".next/cache",
    ".next/dev",
];
const BESIDE_TAG: [&str; 4] = [TAG, "README.md", ".gitignore", ".rustc_info.json"];
/// Where an environment has files, which source code may have too.
const PREFIX_FOLDERS: [&str; 6] = ["bin", "lib", "include", "share", "etc", "man"];
const CONDA_FOLDERS: [&str; 5] = [CONDA_MARKER, "sbin", "libexec", "ssl", "compiler_compat"];

pub enum Installed {
    /// Known by its name.
    Named,
    /// Declared to be a cache by a `CACHEDIR.TAG`.
    Tagged,
    Conda,
    /// With the files that its packages have put outside `site-packages`.
    Venv(HashSet<PathBuf>),
}

impl Installed {
    /// `path` is the name of `folder` in the workspace.
    pub fn recognise(path: &str, folder: &Path) -> Option<Self> {
        // Git names folders after branches, and a branch may be called anything.
        if path.split('/').any(|name| name == ".git") {
            None
        } else if NAMES.iter().any(|name| Path::new(path).ends_with(name)) {
            Some(Self::Named)
        } else if folder.join(VENV_MARKER).exists() {
            Some(Self::Venv(recorded_files(folder)))
        } else if folder.join(CONDA_MARKER).exists() {
            Some(Self::Conda)
        } else {
            folder.join(TAG).exists().then_some(Self::Tagged)
        }
    }

    /// Whether the tools made all that is at `inner` within `folder`. The empty path is the folder
    /// itself.
    pub fn made(&self, folder: &Path, inner: &Path) -> bool {
        let names: Vec<&str> = inner
            .iter()
            .map(|name| name.to_str().unwrap_or_default())
            .collect();
        let is_folder = || {
            folder
                .join(inner)
                .symlink_metadata()
                .is_ok_and(|found| found.is_dir())
        };
        match (self, &names[..]) {
            (Self::Named, _) => true,
            (_, []) => self.made_contents(folder, inner),
            (Self::Tagged, [name]) => BESIDE_TAG.contains(name) || is_folder(),
            (Self::Tagged, _) => true,
            (Self::Conda, [top, ..]) => {
                PREFIX_FOLDERS.contains(top)
                    || CONDA_FOLDERS.contains(top)
                    || top.ends_with("-linux-gnu")
            }
            (Self::Venv(_), [".gitignore"]) => ignores_everything(&folder.join(inner)),
            (Self::Venv(recorded), [top, ..]) => {
                is_part_of_venv(&names)
                    || recorded.contains(inner)
                    || PREFIX_FOLDERS.contains(top)
                        && is_folder()
                        && self.made_contents(folder, inner)
            }
        }
    }

    fn made_contents(&self, folder: &Path, inner: &Path) -> bool {
        let Ok(entries) = folder.join(inner).read_dir() else {
            return false;
        };
        entries
            .flatten()
            .all(|entry| self.made(folder, &inner.join(entry.file_name())))
    }
}

/// Whether `venv`, `virtualenv` or `uv` make this path in every environment.
fn is_part_of_venv(names: &[&str]) -> bool {
    let is_python = |name: &str| {
        name.strip_prefix("python")
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_numeric()))
    };
    match names {
        [VENV_MARKER | TAG | ".lock" | "lib64"] | ["include", "site", ..] | [.., "__pycache__"] => {
            true
        }
        [
            "bin",
            "activate" | "activate_this.py" | "Activate.ps1" | "deactivate.bat" | "pydoc.bat",
        ] => true,
        ["bin", name] => is_python(name) || name.starts_with("activate."),
        ["lib" | "include", name, ..] => is_python(name),
        _ => false,
    }
}

/// The paths in the packages' `RECORD` files that lead out of `lib/pythonX/site-packages`.
fn recorded_files(venv: &Path) -> HashSet<PathBuf> {
    let contents = |folder: PathBuf| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let packages =
        contents(venv.join("lib")).flat_map(|python| contents(python.join("site-packages")));
    let mut files = HashSet::new();
    for package in
        packages.filter(|path| path.extension().is_some_and(|ending| ending == "dist-info"))
    {
        let record = read_small(&package.join("RECORD"));
        let outside = record
            .lines()
            .filter_map(|line| line.strip_prefix("../../../")?.split(',').next());
        files.extend(outside.map(PathBuf::from));
    }
    files
}

fn ignores_everything(gitignore: &Path) -> bool {
    read_small(gitignore)
        .lines()
        .filter(|line| !line.starts_with('#'))
        .eq(["*"])
}

/// Empty for what is no text file of a likely size. A named pipe must not hold up a snapshot.
fn read_small(path: &Path) -> String {
    let opened = open_regular(path, RECORD_BYTES);
    opened
        .and_then(|(file, _)| io::read_to_string(file))
        .unwrap_or_default()
}
