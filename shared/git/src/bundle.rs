//! Git's bundle format: a header of lines, an empty line, and a pack.
//!
//! Writing the header here needs no ref in the repository that is bundled. Reading it here lets the pack be
//! checked, which `git fetch` does for a bundle only since git 2.46.

use bytes::Bytes;

use crate::{GitError, command::Place};

/// The ref that names a bundle's commit.
pub const BUNDLE_REF: &str = "refs/heads/triyoke";
/// The most bytes in a commit with all its history, packed.
pub(crate) const MAX_REPOSITORY_BYTES: usize = 512 << 20;

/// Strict, but for flaws in dates, names and modes that old histories have and that harm no checkout.
const STRICT: &str = "--strict=badDate=ignore,badDateOverflow=ignore,badEmail=ignore,badFilemode=ignore,\
    badName=ignore,badTimezone=ignore,missingEmail=ignore,missingNameBeforeEmail=ignore,\
    missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,zeroPaddedDate=ignore,zeroPaddedFilemode=ignore";

/// A self-contained bundle in which each of `refs` names `commit`.
pub(crate) async fn write(place: Place<'_>, commit: &str, refs: &[&str]) -> Result<Bytes, GitError> {
    let named: String = refs.iter().map(|name| format!("{commit} {name}\n")).collect();
    let wanted = format!("{commit}\n");
    let packing = place.git(&["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"]);
    let mut bundle = packing.input(wanted.as_bytes()).bytes().await?;
    bundle.splice(..0, format!("# v2 git bundle\n{named}\n").into_bytes());
    Ok(bundle.into())
}

/// Adds the bundle's objects to the repository, if they are sound and all that they refer to is there.
pub(crate) async fn unpack(place: Place<'_>, bundle: &[u8]) -> Result<(), GitError> {
    let pack = pack_of(bundle).ok_or_else(|| GitError::Refused("the stored commit is not a git bundle".into()))?;
    let indexing = place.git(&["index-pack", "--stdin", "--fix-thin", STRICT]).input(pack);
    let unsound = |cause: &str| format!("the repository is damaged, incomplete or unsafe to check out: {cause}");
    indexing.bytes().await.map(drop).map_err(|error| error.explain(unsound))
}

fn pack_of(bundle: &[u8]) -> Option<&[u8]> {
    let rest = bundle.strip_prefix(b"# v2 git bundle").or_else(|| bundle.strip_prefix(b"# v3 git bundle"))?;
    let header = rest.windows(2).position(|pair| pair == b"\n\n")?;
    Some(&rest[header + 2..])
}
