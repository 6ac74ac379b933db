//! A folder of cases: the one in the binary, or a user's.

use std::{collections::BTreeSet, fs, io, path::Path};

use bytes::Bytes;
use include_dir::{Dir, include_dir};

use super::{Case, CaseError, Files};

/// Each file and folder counts as at least a block, which also bounds their number.
pub const MAX_SET_BYTES: u64 = 64 << 20;
const BLOCK_BYTES: u64 = 4096;
/// The folder whose files every app of the set gets.
const COMMON: &str = "common";

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../calibration");

pub fn shipped_set() -> Vec<Case> {
    let mut files = Files::new();
    let mut folders = vec![&SHIPPED];
    while let Some(folder) = folders.pop() {
        files.extend(folder.files().map(|file| {
            (
                file.path().display().to_string(),
                Bytes::from(file.contents()),
            )
        }));
        folders.extend(folder.dirs());
    }
    cases(&files).expect("a test reads the shipped set")
}

/// Leaves out `.git`, whose history could give the defects away.
pub fn read_set(folder: &Path) -> Result<Vec<Case>, CaseError> {
    let mut files = Files::new();
    let mut room = MAX_SET_BYTES;
    let read =
        read_into(&mut files, folder, "", &mut room).map_err(|error| CaseError(error.to_string()));
    read.and_then(|()| cases(&files))
        .map_err(|error| CaseError(format!("{}: {error}", folder.display())))
}

fn cases(files: &Files) -> Result<Vec<Case>, CaseError> {
    let folders = files
        .keys()
        .filter_map(|path| Some(path.split_once('/')?.0));
    let names: BTreeSet<&str> = folders
        .filter(|name| *name != COMMON && !name.starts_with('.'))
        .collect();
    if names.is_empty() || files.contains_key("labels.toml") {
        return Err(CaseError(
            "it must hold one folder for each case, with spec.md, labels.toml and app/".to_owned(),
        ));
    }
    let case = |name| {
        let folder = below(files, name);
        let app: Files = below(files, COMMON)
            .into_iter()
            .chain(below(&folder, "app"))
            .collect();
        if !app.contains_key("init.sh") {
            return Err(CaseError(format!(
                "{name}/app/init.sh is missing; it must start the app on port 8000"
            )));
        }
        Case::new(name, &folder, app)
    };
    names.into_iter().map(case).collect()
}

fn below(files: &Files, folder: &str) -> Files {
    let prefix = format!("{folder}/");
    let inside = |(path, content): (&String, &Bytes)| {
        Some((path.strip_prefix(&prefix)?.to_owned(), content.clone()))
    };
    files.range(prefix.clone()..).map_while(inside).collect()
}

fn read_into(files: &mut Files, folder: &Path, prefix: &str, room: &mut u64) -> io::Result<()> {
    let too_large = || {
        io::Error::other(format!(
            "it is larger than {} MiB; split the set",
            MAX_SET_BYTES >> 20
        ))
    };
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().display());
        let facts = entry.metadata()?;
        if entry.file_name() == ".git" {
            continue;
        }
        *room = room
            .checked_sub(facts.len().max(BLOCK_BYTES))
            .ok_or_else(too_large)?;
        if facts.is_dir() {
            read_into(files, &entry.path(), &format!("{path}/"), room)?;
        } else if facts.is_file() {
            files.insert(path, fs::read(entry.path())?.into());
        } else {
            return Err(io::Error::other(format!(
                "{path} is a link or a special file; put a plain copy there"
            )));
        }
    }
    Ok(())
}
