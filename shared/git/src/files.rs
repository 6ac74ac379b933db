//! Makes a commit of files that are in memory.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{BUNDLE_REF, GitError, Repository, bundle};

/// The id and the bundle of a commit with no history. The same files always give the same id, since its author, date
/// and message are fixed. Scripts that start with `#!` are executable.
pub async fn bundle_files(files: &BTreeMap<String, Bytes>) -> Result<(String, Bytes), GitError> {
    let head =
        format!("commit {BUNDLE_REF}\ncommitter Triyoke <triyoke@localhost> 1700000000 +0000\ndata 11\nAdd the app\n");
    let mut stream = head.into_bytes();
    for (path, content) in files {
        let mode = if content.starts_with(b"#!") { 755 } else { 644 };
        let quoted = path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        stream.extend(format!("M {mode} inline \"{quoted}\"\ndata {}\n", content.len()).bytes());
        stream.extend(content);
    }
    let repository = Repository::empty()?;
    let place = repository.place();
    place.git(&["fast-import", "--quiet"]).input(&stream).bytes().await?;
    let commit = place.git(&["rev-parse", BUNDLE_REF]).text().await?;
    let bundle = bundle::write(place, &commit, &[BUNDLE_REF]).await?;
    Ok((commit, bundle))
}
