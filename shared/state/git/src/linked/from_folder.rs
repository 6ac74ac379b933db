//! Takes submodules and large files from a checkout on this machine, and changes nothing in it.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use tokio::fs;

use super::{
    listing::{LargeFile, Submodule},
    paths::shown,
    pointer::Pointer,
    source::Source,
};
use crate::{GitError, bundle, command::Place};

/// A working tree, or a repository without one.
pub(crate) struct Folder(pub PathBuf);

impl Source for Folder {
    async fn submodule(&self, submodule: &Submodule) -> Result<Option<(Self, Bytes)>, GitError> {
        // Git keeps a submodule's repository under `modules` also while another branch is checked
        // out.
        let kept = self
            .git_folder("--git-dir")
            .await?
            .join("modules")
            .join(&submodule.name);
        let checked_out = self.0.join(&submodule.path);
        for (folder, sign) in [(checked_out, ".git"), (kept, "HEAD")] {
            let place = Place::Users(&folder);
            if folder.join(sign).exists() && place.resolve(&submodule.commit).await?.is_some() {
                let bundle = bundle::write_without_history(place, &submodule.commit).await?;
                return Ok(Some((Self(folder), bundle)));
            }
        }
        let update = self
            .setting(&format!("submodule.{}.update", submodule.name), "")
            .await?;
        if submodule.url.is_none() || update == "none" {
            return Ok(None);
        }
        Err(GitError::Refused(format!(
            "{} does not have its commit {:.12}; run `git submodule update --init --recursive` there",
            self.0.display(),
            submodule.commit
        )))
    }

    async fn large_files(
        &self,
        files: &[LargeFile],
        _: Option<&str>,
    ) -> Result<Vec<Bytes>, GitError> {
        let storage = self
            .git_folder("--git-common-dir")
            .await?
            .join(self.setting("lfs.storage", "lfs").await?);
        let mut contents = Vec::new();
        for LargeFile { path, pointer, .. } in files {
            let content = match read_if_matching(&storage.join(pointer.stored_at()), pointer).await
            {
                Some(content) => Some(content),
                None => read_if_matching(&self.0.join(path), pointer).await,
            };
            let missing = || {
                let folder = self.0.display();
                GitError::Refused(format!(
                    "{folder} has only a pointer for {}; run `git lfs pull` there",
                    shown(path)
                ))
            };
            contents.push(content.ok_or_else(missing)?);
        }
        Ok(contents)
    }
}

impl Folder {
    async fn git_folder(&self, which: &str) -> Result<PathBuf, GitError> {
        Ok(Place::Users(&self.0)
            .git(&["rev-parse", "--path-format=absolute", which])
            .text()
            .await?
            .into())
    }

    async fn setting(&self, key: &str, usual: &str) -> Result<String, GitError> {
        Place::Users(&self.0)
            .git(&["config", "--default", usual, "--get", key])
            .text()
            .await
    }
}

/// The content of `file`, if it is what `pointer` stands for.
pub(super) async fn read_if_matching(file: &Path, pointer: &Pointer) -> Option<Bytes> {
    fs::metadata(file)
        .await
        .ok()
        .filter(|facts| facts.is_file() && facts.len() == pointer.size)?;
    fs::read(file)
        .await
        .ok()
        .filter(|content| pointer.stands_for(content))
        .map(Bytes::from)
}
