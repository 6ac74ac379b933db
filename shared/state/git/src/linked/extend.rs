//! Adds what a later commit links to, to the tree that came with its repository.

use std::collections::HashSet;

use super::{
    gather,
    listing::Listing,
    paths::{large_file_path, submodule_path},
    source::Source,
};
use crate::{
    GitError, Repository,
    bundle::{self, LINKED_REF},
};

/// Makes `LINKED_REF` a tree with all of `old` and all that `commit` links to, and returns that.
/// None if `old` lacks nothing.
pub(crate) async fn extend<S: Source>(
    repository: &Repository,
    old: Option<&str>,
    commit: &str,
    source: S,
) -> Result<Option<String>, GitError> {
    let place = repository.place();
    let entries_of = async |tree: &str| place.git(&["ls-tree", "-r", tree]).text().await;
    let old_entries = match old {
        Some(tree) => entries_of(tree).await? + "\n",
        None => String::new(),
    };
    let paths = old_entries.lines().filter_map(|it| it.split('\t').nth(1));
    let present: HashSet<&str> = paths.collect();
    let listing = Listing::of(place, commit).await?;
    let submodules = listing.submodules.iter().filter(|it| it.url.is_some());
    let large_files = listing.large_files.iter();
    let lacks_nothing = submodules
        .map(|it| submodule_path(&it.commit))
        .chain(large_files.map(|it| large_file_path(&it.pointer.oid)))
        .all(|path| present.contains(&*path));
    if lacks_nothing {
        return Ok(None);
    }
    let Some(linked) = gather(place, commit, source).await?.linked else {
        return Ok(None);
    };
    bundle::copy_tree(linked.repository.place(), &linked.tree, place).await?;
    let entries = format!("{old_entries}{}\n", entries_of(&linked.tree).await?);
    let index = repository.path().join("linked.index");
    let in_index = |args| place.git(args).env("GIT_INDEX_FILE", &index);
    in_index(&["update-index", "--index-info"])
        .input(entries.as_bytes())
        .bytes()
        .await?;
    let tree = in_index(&["write-tree"]).text().await?;
    let naming = place.git(&["update-ref", LINKED_REF, &tree]);
    naming.bytes().await?;
    Ok(Some(tree))
}
