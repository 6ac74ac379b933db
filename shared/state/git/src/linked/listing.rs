//! Finds the submodules and the Git LFS files of one commit.

use std::collections::{HashMap, HashSet};

use super::{
    paths::shown,
    pointer::{MAX_POINTER_BYTES, Pointer},
};
use crate::{GitError, command::Place};

const SUBMODULE_MODE: &str = "160000";

pub(crate) struct Listing {
    pub submodules: Vec<Submodule>,
    pub large_files: Vec<LargeFile>,
    /// `lfs.url` in `.lfsconfig`.
    pub large_file_server: Option<String>,
}

pub(crate) struct Submodule {
    pub path: String,
    pub commit: String,
    /// Its name in `.gitmodules`, or else its path.
    pub name: String,
    /// None if a recursive clone skips it: `.gitmodules` gives no address for it, or says
    /// `update = none`.
    pub url: Option<String>,
}

#[derive(Clone)]
pub(crate) struct LargeFile {
    pub path: String,
    pub pointer: Pointer,
    /// The mode and the id under which the commit holds the pointer.
    pub mode: String,
    pub blob: String,
}

/// One line of `git ls-tree`.
struct Entry<'a> {
    mode: &'a str,
    id: &'a str,
    size: Option<u64>,
    path: &'a str,
}

impl Listing {
    pub async fn of(place: Place<'_>, commit: &str) -> Result<Self, GitError> {
        let tree = place
            .git(&["ls-tree", "-r", "-l", "-z", "--full-tree", commit])
            .text()
            .await?;
        let entries: Vec<Entry> = tree.split('\0').filter_map(Entry::parse).collect();
        let modules = settings_in(place, &entries, ".gitmodules").await?;
        let links = entries.iter().filter(|entry| entry.mode == SUBMODULE_MODE);
        Ok(Self {
            submodules: links.map(|entry| Submodule::of(entry, &modules)).collect(),
            large_files: large_files(place, commit, &entries).await?,
            large_file_server: settings_in(place, &entries, ".lfsconfig")
                .await?
                .remove("lfs.url"),
        })
    }
}

impl Submodule {
    fn of(entry: &Entry, modules: &HashMap<String, String>) -> Self {
        let keys = modules
            .iter()
            .filter(|(_, value)| *value == entry.path)
            .map(|(key, _)| key);
        let name = keys
            .filter_map(|key| key.strip_prefix("submodule.")?.strip_suffix(".path"))
            .min();
        let setting = |key: &str| modules.get(&format!("submodule.{}.{key}", name?));
        let is_skipped = setting("update").is_some_and(|update| update == "none");
        Self {
            path: entry.path.to_owned(),
            commit: entry.id.to_owned(),
            name: name.unwrap_or(entry.path).to_owned(),
            url: setting("url").filter(|_| !is_skipped).cloned(),
        }
    }
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let [mode, _, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            mode,
            id,
            size: size.parse().ok(),
            path,
        })
    }

    fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

/// The keys and values of a committed file in git's configuration format.
async fn settings_in(
    place: Place<'_>,
    entries: &[Entry<'_>],
    path: &str,
) -> Result<HashMap<String, String>, GitError> {
    let Some(file) = entries
        .iter()
        .find(|entry| entry.path == path && entry.is_file())
    else {
        return Ok(HashMap::new());
    };
    let listed = place
        .git(&["config", "--no-includes", "--list", "-z", "--blob", file.id])
        .text()
        .await;
    let listed =
        listed.map_err(|error| error.explain(|cause| format!("cannot read {path}: {cause}")))?;
    let pairs = listed.split('\0').filter_map(|pair| pair.split_once('\n'));
    Ok(pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect())
}

/// A file is one of Git LFS if its attributes say so and the commit holds a pointer in its place.
async fn large_files(
    place: Place<'_>,
    commit: &str,
    entries: &[Entry<'_>],
) -> Result<Vec<LargeFile>, GitError> {
    if !entries
        .iter()
        .any(|entry| entry.path.ends_with(".gitattributes"))
    {
        return Ok(Vec::new());
    }
    let mut small: Vec<&Entry> = entries
        .iter()
        .filter(|entry| entry.is_file() && entry.size <= Some(MAX_POINTER_BYTES))
        .collect();
    let filtered = filtered_by_lfs(place, commit, &small).await?;
    small.retain(|entry| filtered.contains(entry.path));
    let ids: String = small.iter().flat_map(|entry| [entry.id, "\n"]).collect();
    let blobs = place
        .git(&["cat-file", "--batch=blob"])
        .input(ids.as_bytes())
        .bytes()
        .await?;
    let mut rest = &blobs[..];
    let mut files = Vec::new();
    for entry in small {
        let size = entry.size.unwrap_or_default() as usize;
        let unreadable = || {
            GitError::Refused(format!(
                "cannot read the Git LFS pointer {}",
                shown(entry.path)
            ))
        };
        let split = rest
            .strip_prefix(b"blob\n")
            .and_then(|rest| rest.split_at_checked(size + 1));
        let (content, later) = split.ok_or_else(unreadable)?;
        rest = later;
        if let Some(pointer) = Pointer::parse(content).map_err(|_| unreadable())? {
            files.push(LargeFile {
                path: entry.path.into(),
                pointer,
                mode: entry.mode.into(),
                blob: entry.id.into(),
            });
        }
    }
    Ok(files)
}

/// The paths that the commit's attributes give to Git LFS. Git reads a commit's attributes only
/// from an index, so it gets one outside the repository.
async fn filtered_by_lfs(
    place: Place<'_>,
    commit: &str,
    entries: &[&Entry<'_>],
) -> Result<HashSet<String>, GitError> {
    let folder = tempfile::tempdir()?;
    let git = |args: &[&str]| {
        let git = place
            .git(args)
            .env("GIT_INDEX_FILE", folder.path().join("index"));
        git.config("core.splitIndex", "false")
            .config("index.sparse", "false")
    };
    git(&["read-tree", commit]).bytes().await?;
    let paths: String = entries
        .iter()
        .flat_map(|entry| [entry.path, "\0"])
        .collect();
    let answers = git(&["check-attr", "--cached", "--stdin", "-z", "filter"])
        .input(paths.as_bytes())
        .text()
        .await?;
    let fields: Vec<&str> = answers.split('\0').collect();
    Ok(fields
        .chunks_exact(3)
        .filter(|answer| answer[2] == "lfs")
        .map(|answer| answer[0].to_owned())
        .collect())
}
