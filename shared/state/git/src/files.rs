//! Makes a commit of files that are in memory.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{BUNDLE_REF, GitError, Repository, bundle};

/// The id and the bundle of a commit with no history. The same files always give the same id, since
/// its author, date and message are fixed. Scripts that start with `#!` are executable.
pub async fn bundle_files(files: &BTreeMap<String, Bytes>) -> Result<(String, Bytes), GitError> {
    let (repository, commit) = Repository::of_files(files).await?;
    let bundle = bundle::write(repository.place(), &commit, &[BUNDLE_REF], None).await?;
    Ok((commit, bundle))
}

impl Repository {
    /// A repository with one commit of `files`, and that commit's id.
    pub(crate) async fn of_files(
        files: &BTreeMap<String, Bytes>,
    ) -> Result<(Self, String), GitError> {
        let committer = "Triyoke <triyoke@localhost> 1700000000 +0000";
        let mut stream =
            format!("commit {BUNDLE_REF}\ncommitter {committer}\ndata 11\nAdd the app\n")
                .into_bytes();
        for (path, content) in files {
            let mode = if content.starts_with(b"#!") { 755 } else { 644 };
            let quoted = path
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            stream
                .extend(format!("M {mode} inline \"{quoted}\"\ndata {}\n", content.len()).bytes());
            stream.extend_from_slice(content);
        }
        let repository = Self::empty()?;
        repository
            .place()
            .git(&["fast-import", "--quiet"])
            .input(&stream)
            .bytes()
            .await?;
        let commit = repository
            .place()
            .git(&["rev-parse", BUNDLE_REF])
            .text()
            .await?;
        Ok((repository, commit))
    }
}
