//! What a commit links to but does not hold: the commits of its submodules, and the content of its
//! Git LFS files.
//!
//! It is gathered when commits come in from outside, and travels in their bundle as one
//! tree under `LINKED_REF`. `submodules/ID` there is a bundle of that commit alone, and
//! `lfs/SHA256` is a file's content. Both are named by what they hold, so any later commit finds in
//! it what it links to.

mod address;
mod extend;
mod fill;
mod from_folder;
mod from_remote;
mod listing;
mod paths;
mod pointer;
mod source;

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
pub(crate) use extend::extend;
pub(crate) use from_folder::Folder;
pub(crate) use from_remote::Remote;
use listing::{LargeFile, Listing, Submodule};
use paths::{large_file_path, shown, submodule_path};
use source::Source;

use crate::{
    GitError, Repository, bundle::LinkedTree, command::Place, limits::MAX_REPOSITORY_BYTES,
};

/// Nested ones count too.
const MAX_SUBMODULES: usize = 500;

/// The tree for `LINKED_REF`, in a repository of its own.
pub(crate) struct Linked {
    repository: Repository,
    tree: String,
}

pub(crate) struct Gathered {
    /// None if the commit links to nothing.
    pub linked: Option<Linked>,
    /// The submodules that stay empty, in words for the user.
    pub notices: Vec<String>,
}

/// The files of the tree for `LINKED_REF`, by path.
#[derive(Default)]
struct Contents(BTreeMap<String, Bytes>);

/// Gets all that `commit` links to, at any depth, or else says what is missing.
pub(crate) async fn gather<S: Source>(
    place: Place<'_>,
    commit: &str,
    source: S,
) -> Result<Gathered, GitError> {
    let mut contents = Contents::default();
    let mut notices = Vec::new();
    let mut waiting = VecDeque::from([(String::new(), source, Listing::of(place, commit).await?)]);
    let mut count = 0;
    while let Some((folder, source, listing)) = waiting.pop_front() {
        let large_files = contents.add_large_files(&source, &listing).await;
        let owner = if folder.is_empty() {
            String::new()
        } else {
            format!(" of the submodule {}", shown(&folder))
        };
        large_files
            .map_err(|error| error.within(&format!("cannot bring the Git LFS files{owner}")))?;
        for submodule in &listing.submodules {
            count += 1;
            if count > MAX_SUBMODULES {
                return Err(GitError::Refused(format!(
                    "the repository has more than {MAX_SUBMODULES} submodules"
                )));
            }
            let path = format!("{folder}{}/", submodule.path);
            let added = contents.add_submodule(&source, submodule).await;
            let explain = |error: GitError| {
                error.within(&format!("cannot bring the submodule {}", shown(&path)))
            };
            match added.map_err(explain)? {
                Some((source, listing)) => waiting.push_back((path, source, listing)),
                None => notices.push(format!(
                    "The submodule {} stays empty, as in a checkout.",
                    shown(&path)
                )),
            }
        }
    }
    Ok(Gathered {
        linked: contents.into_tree().await?,
        notices,
    })
}

impl Linked {
    pub fn tree(&self) -> LinkedTree<'_> {
        (&self.tree, self.repository.path())
    }
}

impl Contents {
    async fn add_submodule<S: Source>(
        &mut self,
        source: &S,
        submodule: &Submodule,
    ) -> Result<Option<(S, Listing)>, GitError> {
        let Some((source, bundle)) = source.submodule(submodule).await? else {
            return Ok(None);
        };
        // This is the check that a delivery makes, which must not be the first to refuse it.
        let repository = Repository::assemble(&[&bundle]).await?;
        let listing = Listing::of(repository.place(), &submodule.commit).await?;
        self.require_room(bundle.len() as u64)?;
        self.0.insert(submodule_path(&submodule.commit), bundle);
        Ok(Some((source, listing)))
    }

    async fn add_large_files(
        &mut self,
        source: &impl Source,
        listing: &Listing,
    ) -> Result<(), GitError> {
        let by_path = listing
            .large_files
            .iter()
            .map(|file| (large_file_path(&file.pointer.oid), file.clone()));
        let new: BTreeMap<_, _> = by_path
            .filter(|(path, _)| !self.0.contains_key(path))
            .collect();
        let (paths, files): (Vec<String>, Vec<LargeFile>) = new.into_iter().unzip();
        if files.is_empty() {
            return Ok(());
        }
        self.require_room(
            files
                .iter()
                .map(|file| file.pointer.size)
                .fold(0, u64::saturating_add),
        )?;
        let contents = source
            .large_files(&files, listing.large_file_server.as_deref())
            .await?;
        self.0.extend(paths.into_iter().zip(contents));
        Ok(())
    }

    fn require_room(&self, more: u64) -> Result<(), GitError> {
        let used: u64 = self.0.values().map(|content| content.len() as u64).sum();
        if used.saturating_add(more) > MAX_REPOSITORY_BYTES as u64 {
            Err(GitError::TooLarge)
        } else {
            Ok(())
        }
    }

    async fn into_tree(self) -> Result<Option<Linked>, GitError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (repository, commit) = Repository::of_files(&self.0).await?;
        let tree = repository
            .place()
            .git(&["rev-parse", &format!("{commit}^{{tree}}")])
            .text()
            .await?;
        Ok(Some(Linked { repository, tree }))
    }
}
