//! Tree paths. The workspace itself is the empty path.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use triyoke_snapshot::{Entry, Tree, decode_path, encode_path};

pub fn child(folder: &str, name: &OsStr) -> String {
    let name = encode_path(name.as_bytes());
    if folder.is_empty() {
        name
    } else {
        format!("{folder}/{name}")
    }
}

/// The folder and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The path, and then each folder above it but the workspace.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |&path| Some(split(path).0))
        .take_while(|path| !path.is_empty())
}

pub fn on_disk(root: &Path, path: &str) -> PathBuf {
    root.join(OsStr::from_bytes(&decode_path(path)))
}

pub fn has_folder_for(tree: &Tree, path: &str) -> bool {
    let (folder, _) = split(path);
    folder.is_empty() || tree.entries.get(folder).is_some_and(Entry::is_dir)
}

pub fn children<'a>(tree: &'a Tree, folder: &'a str) -> impl Iterator<Item = &'a String> {
    let prefix = if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    };
    let below = tree.entries.range(prefix.clone()..).map(|(path, _)| path);
    below
        .take_while(move |path| path.starts_with(&prefix))
        .filter(move |path| split(path).0 == folder)
}
