//! Git's bundle format: a header of lines, an empty line, and a pack.
//!
//! Writing the header here needs no ref in the repository that is bundled. Reading it here lets the
//! pack be checked, which `git fetch` does for a bundle only since git 2.46.
//!
//! The format cannot say that a history is shallow, so each commit whose parents are left out is
//! named by a ref under `refs/shallow/`. Whoever reads the bundle lists those in the repository's
//! `shallow` file first.

use std::path::Path;

use bytes::Bytes;
use tokio::fs;

use crate::{GitError, command::Place};

/// The ref that names a bundle's commit.
pub const BUNDLE_REF: &str = "refs/heads/triyoke";
/// The ref that names the tree of a commit's submodules and Git LFS files.
pub(crate) const LINKED_REF: &str = "refs/triyoke/linked";

const SHALLOW_REFS: &str = "refs/shallow/";
/// Strict, but for flaws in dates, names and modes that old histories have and that harm no
/// checkout.
const STRICT: &str = "--strict=badDate=ignore,badDateOverflow=ignore,badEmail=ignore,badFilemode=ignore,\
    badName=ignore,badTimezone=ignore,missingEmail=ignore,missingNameBeforeEmail=ignore,\
    missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,zeroPaddedDate=ignore,zeroPaddedFilemode=ignore";

const PACK_REVISIONS: [&str; 5] = [
    "pack-objects",
    "--quiet",
    "--revs",
    "--stdout",
    "--delta-base-offset",
];

/// A tree for [`LINKED_REF`], and the folder of the repository that holds it.
pub(crate) type LinkedTree<'a> = (&'a str, &'a Path);

/// A self-contained bundle in which each of `refs` names `commit`.
pub(crate) async fn write(
    place: Place<'_>,
    commit: &str,
    refs: &[&str],
    linked: Option<LinkedTree<'_>>,
) -> Result<Bytes, GitError> {
    let mut wanted = format!("{commit}\n");
    let mut named: String = refs
        .iter()
        .map(|name| format!("{commit} {name}\n"))
        .collect();
    let mut packing = place.git(&PACK_REVISIONS);
    if let Some((tree, holder)) = linked {
        wanted.push_str(&format!("{tree}\n"));
        named.push_str(&format!("{tree} {LINKED_REF}\n"));
        packing = packing.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", holder.join("objects"));
    }
    let (shallow, pack) = tokio::try_join!(
        shallow_refs(place, commit),
        packing.input(wanted.as_bytes()).bytes()
    )?;
    named.extend(shallow);
    Ok(with_header(&named, pack))
}

/// A bundle of what `commit` and a `linked` tree hold beyond the `known` commits and trees.
pub(crate) async fn write_since(
    place: Place<'_>,
    commit: &str,
    known: &[&String],
    linked: Option<&str>,
) -> Result<Bytes, GitError> {
    let mut wanted = format!("{commit}\n");
    let mut named = format!("{commit} {BUNDLE_REF}\n");
    if let Some(tree) = linked {
        wanted.push_str(&format!("{tree}\n"));
        named.push_str(&format!("{tree} {LINKED_REF}\n"));
    }
    wanted.extend(known.iter().map(|id| format!("^{id}\n")));
    Ok(with_header(&named, pack(place, &wanted).await?))
}

/// Copies a tree and its files into another repository.
pub(crate) async fn copy_tree(from: Place<'_>, tree: &str, to: Place<'_>) -> Result<(), GitError> {
    let pack = pack(from, &format!("{tree}\n")).await?;
    unpack(to, &with_header(&format!("{tree} {LINKED_REF}\n"), pack)).await
}

/// A bundle of the commit and its files alone.
pub(crate) async fn write_without_history(
    place: Place<'_>,
    commit: &str,
) -> Result<Bytes, GitError> {
    let objects = place
        .git(&[
            "rev-list",
            "--objects",
            "--no-object-names",
            "--no-walk",
            commit,
            "--",
        ])
        .bytes()
        .await?;
    let pack = place
        .git(&["pack-objects", "--quiet", "--stdout", "--delta-base-offset"])
        .input(&objects)
        .bytes()
        .await?;
    Ok(with_header(
        &format!("{commit} {BUNDLE_REF}\n{commit} {SHALLOW_REFS}{commit}\n"),
        pack,
    ))
}

/// Adds the bundle's objects to the repository, if they are sound and all that they refer to is
/// there.
pub(crate) async fn unpack(place: Place<'_>, bundle: &[u8]) -> Result<(), GitError> {
    let (header, pack) = split(bundle)
        .ok_or_else(|| GitError::Refused("the stored commit is not a git bundle".into()))?;
    mark_shallow(place, &shallow_commits(header)).await?;
    let indexing = place
        .git(&["index-pack", "--stdin", "--fix-thin", STRICT])
        .input(pack);
    let unsound = |cause: &str| {
        format!("the repository is damaged, incomplete or unsafe to check out: {cause}")
    };
    indexing
        .bytes()
        .await
        .map(drop)
        .map_err(|error| error.explain(unsound))
}

/// The tree that the bundle names as [`LINKED_REF`].
pub(crate) fn linked_tree(bundle: &[u8]) -> Option<&str> {
    let mut refs = split(bundle)?
        .0
        .lines()
        .filter_map(|line| line.split_once(' '));
    refs.find(|(id, name)| is_id(id) && *name == LINKED_REF)
        .map(|(id, _)| id)
}

/// The tree under [`LINKED_REF`], if a bundle has brought one.
pub(crate) async fn linked_tree_in(place: Place<'_>) -> Result<Option<String>, GitError> {
    let tree = place
        .git(&["for-each-ref", "--format=%(objectname)", LINKED_REF])
        .text()
        .await?;
    Ok(Some(tree).filter(|tree| !tree.is_empty()))
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

async fn pack(place: Place<'_>, revisions: &str) -> Result<Vec<u8>, GitError> {
    place
        .git(&PACK_REVISIONS)
        .input(revisions.as_bytes())
        .bytes()
        .await
}

fn with_header(refs: &str, mut pack: Vec<u8>) -> Bytes {
    pack.splice(..0, format!("# v2 git bundle\n{refs}\n").into_bytes());
    pack.into()
}

async fn shallow_refs(place: Place<'_>, commit: &str) -> Result<Vec<String>, GitError> {
    if place
        .git(&["rev-parse", "--is-shallow-repository"])
        .text()
        .await?
        != "true"
    {
        return Ok(Vec::new());
    }
    let oldest = place
        .git(&["rev-list", "--max-parents=0", commit, "--"])
        .text()
        .await?;
    Ok(oldest
        .lines()
        .map(|id| format!("{id} {SHALLOW_REFS}{id}\n"))
        .collect())
}

/// Lists `commits` as shallow. Those that are already there keep their parents, so no bundle can
/// cut a history short.
async fn mark_shallow(place: Place<'_>, commits: &str) -> Result<(), GitError> {
    if commits.is_empty() {
        return Ok(());
    }
    let found = place
        .git(&["cat-file", "--batch-check"])
        .input(commits.as_bytes())
        .text()
        .await?;
    let new: String = found
        .lines()
        .filter_map(|line| line.strip_suffix(" missing"))
        .flat_map(|id| [id, "\n"])
        .collect();
    if new.is_empty() {
        return Ok(());
    }
    let file = place
        .git(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "shallow",
        ])
        .text()
        .await?;
    let known = fs::read_to_string(&file).await.unwrap_or_default();
    Ok(fs::write(file, known + &new).await?)
}

/// The ids of the commits whose parents the bundle leaves out, one on each line.
fn shallow_commits(header: &str) -> String {
    let refs = header.lines().filter_map(|line| line.split_once(' '));
    refs.filter(|(id, name)| is_id(id) && name.starts_with(SHALLOW_REFS))
        .flat_map(|(id, _)| [id, "\n"])
        .collect()
}

/// The header's lines and the pack. A header that is not text names nothing that is needed.
fn split(bundle: &[u8]) -> Option<(&str, &[u8])> {
    let rest = bundle
        .strip_prefix(b"# v2 git bundle")
        .or_else(|| bundle.strip_prefix(b"# v3 git bundle"))?;
    let end = rest.windows(2).position(|pair| pair == b"\n\n")?;
    Some((
        str::from_utf8(&rest[..end]).unwrap_or_default(),
        &rest[end + 2..],
    ))
}
