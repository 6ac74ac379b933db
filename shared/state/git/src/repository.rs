//! A temporary repository, put together from bundles.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use bytes::Bytes;
use tempfile::TempDir;
use triyoke_domain::text::headline;

use crate::{
    BUNDLE_REF, GitError,
    bundle::{self, LINKED_REF},
    command::Place,
};

/// Nothing in a temporary repository has to survive a crash.
const CONFIG: &str = "[core]\nbare = true\nfsync = none\n[pack]\nwriteReverseIndex = false\n";

/// A bare repository that is removed when dropped. Its methods take full commit ids.
#[derive(Debug)]
pub struct Repository(TempDir);

impl Repository {
    /// Makes a repository of `bundles`. Each bundle may need only those before it. The chains of
    /// several commits can be given one after another.
    pub async fn assemble(bundles: &[impl AsRef<[u8]> + Sync]) -> Result<Self, GitError> {
        let repository = Self::empty()?;
        repository.add(bundles).await?;
        // It comes with commits from outside, and each holds all of the one before. What it holds is
        // checked where it is used.
        if let Some(tree) = bundles
            .iter()
            .rev()
            .find_map(|bundle| bundle::linked_tree(bundle.as_ref()))
        {
            repository
                .place()
                .git(&["update-ref", LINKED_REF, tree])
                .bytes()
                .await?;
        }
        Ok(repository)
    }

    /// One self-contained bundle. Besides the usual ref it names `HEAD`, so that `git clone` checks
    /// it out.
    pub async fn bundle(&self, commit: &str) -> Result<Bytes, GitError> {
        let tree = bundle::linked_tree_in(self.place()).await?;
        let linked = tree.as_deref().map(|tree| (tree, self.path()));
        self.with_commits(
            &[commit],
            bundle::write(self.place(), commit, &["HEAD", BUNDLE_REF], linked),
        )
        .await
    }

    pub(crate) fn empty() -> Result<Self, GitError> {
        let private = Permissions::from_mode(0o700);
        let repository = Self(
            tempfile::Builder::new()
                .prefix("triyoke-git-")
                .permissions(private)
                .tempdir()?,
        );
        // This is all that git needs, and far quicker than `git init`.
        ["objects", "refs"]
            .iter()
            .try_for_each(|folder| fs::create_dir(repository.path().join(folder)))?;
        fs::write(repository.path().join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(repository.path().join("config"), CONFIG)?;
        Ok(repository)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place::Ours(self.path())
    }

    /// Does `work`, which only reads, while it checks that `commits` are here. Ids come from
    /// sandboxes, so `work` does not begin unless they have the form of one.
    pub(crate) async fn with_commits<T>(
        &self,
        commits: &[&str],
        work: impl Future<Output = Result<T, GitError>>,
    ) -> Result<T, GitError> {
        if let Some(malformed) = commits.iter().find(|commit| !bundle::is_id(commit)) {
            return Err(absent(malformed));
        }
        let checks = async {
            for commit in commits {
                self.require(commit).await?;
            }
            Ok(())
        };
        let (checked, done) = tokio::join!(checks, work);
        checked.and(done)
    }

    /// Fails unless the commit is here. Ids come from sandboxes, so each passes this before it
    /// becomes an argument.
    pub(crate) async fn require(&self, commit: &str) -> Result<(), GitError> {
        if self.place().resolve(commit).await?.as_deref() == Some(commit) {
            Ok(())
        } else {
            Err(absent(commit))
        }
    }
}

fn absent(commit: &str) -> GitError {
    GitError::Refused(format!(
        "the stored bundles do not hold commit {}",
        headline(commit, 64)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_users_of_the_machine_cannot_read_it() {
        let repository = Repository::empty().unwrap();
        assert_eq!(
            repository.path().metadata().unwrap().permissions().mode() & 0o077,
            0
        );
    }
}
