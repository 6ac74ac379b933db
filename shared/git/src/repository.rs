//! A temporary repository, put together from bundles.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, path::Path};

use bytes::Bytes;
use tempfile::TempDir;
use triyoke_domain::text::headline;

use crate::{BUNDLE_REF, GitError, bundle, command::Place};

/// A bare repository that is removed when dropped. Its methods take full commit ids.
#[derive(Debug)]
pub struct Repository(TempDir);

impl Repository {
    /// Each bundle may need only those before it. The chains of several commits can be given one after another.
    pub async fn assemble(bundles: &[impl AsRef<[u8]> + Sync]) -> Result<Self, GitError> {
        let repository = Self::empty().await?;
        for bundle in bundles {
            bundle::unpack(repository.place(), bundle.as_ref()).await?;
        }
        Ok(repository)
    }

    /// One self-contained bundle. Besides the usual ref it names `HEAD`, so that `git clone` checks it out.
    pub async fn bundle(&self, commit: &str) -> Result<Bytes, GitError> {
        self.require(commit).await?;
        bundle::write(self.place(), commit, &["HEAD", BUNDLE_REF]).await
    }

    pub(crate) async fn empty() -> Result<Self, GitError> {
        let private = Permissions::from_mode(0o700);
        let repository = Self(tempfile::Builder::new().prefix("triyoke-git-").permissions(private).tempdir()?);
        repository.place().git(&["init", "--quiet", "--bare", "--template="]).bytes().await?;
        Ok(repository)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place::Ours(self.path())
    }

    /// Ids come from sandboxes, so each passes here before it becomes an argument.
    pub(crate) async fn require(&self, commit: &str) -> Result<(), GitError> {
        if self.place().resolve(commit).await?.as_deref() == Some(commit) {
            return Ok(());
        }
        Err(GitError::Refused(format!("the stored bundles do not hold commit {}", headline(commit, 64))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn other_users_of_the_machine_cannot_read_it() {
        let repository = Repository::empty().await.unwrap();
        assert_eq!(repository.path().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}
