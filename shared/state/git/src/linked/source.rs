//! What a folder and a remote each provide for gathering.

use bytes::Bytes;

use super::listing::{LargeFile, Submodule};
use crate::GitError;

/// Where one repository's submodules and large files come from.
pub(crate) trait Source: Sized {
    /// The submodule's own source, and a bundle of its commit. None if a checkout leaves its folder
    /// empty.
    async fn submodule(&self, submodule: &Submodule) -> Result<Option<(Self, Bytes)>, GitError>;

    /// The content of each of `files`, in their order. `named_server` is the one that `.lfsconfig`
    /// names.
    async fn large_files(
        &self,
        files: &[LargeFile],
        named_server: Option<&str>,
    ) -> Result<Vec<Bytes>, GitError>;
}
