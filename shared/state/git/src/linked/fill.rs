//! Puts submodules and large files into a checkout that is handed to the user.

use std::path::Path;

use tokio::fs;

use super::{
    from_folder::read_if_matching,
    listing::{LargeFile, Listing, Submodule},
    paths::{large_file_path, submodule_path},
    pointer::Pointer,
};
use crate::{
    GitError, Repository,
    bundle::{LINKED_REF, linked_tree_in},
    command::Place,
};

impl Repository {
    /// Fills the empty folders of submodules and replaces pointers, in `dir`, where `commit` is
    /// checked out.
    pub(crate) async fn fill_linked(&self, commit: &str, dir: &Path) -> Result<(), GitError> {
        if linked_tree_in(self.place()).await?.is_none() {
            return Ok(());
        }
        let mut waiting = vec![(dir.canonicalize()?, commit.to_owned())];
        while let Some((dir, commit)) = waiting.pop() {
            let listing = Listing::of(Place::Ours(&dir), &commit).await?;
            self.fill_large_files(&listing.large_files, &dir).await?;
            for submodule in listing.submodules {
                if self.fill_submodule(&submodule, &dir).await? {
                    waiting.push((dir.join(submodule.path), submodule.commit));
                }
            }
        }
        Ok(())
    }

    /// Turns the large files in `dir` that are as they were delivered back into pointers. Git here
    /// has no filter for them, and would take them for the user's changes.
    pub(crate) async fn restore_pointers(&self, commit: &str, dir: &Path) -> Result<(), GitError> {
        if linked_tree_in(self.place()).await?.is_none() {
            return Ok(());
        }
        let mut paths = String::new();
        for file in Listing::of(Place::Ours(dir), commit).await?.large_files {
            if read_if_matching(&dir.join(&file.path), &file.pointer)
                .await
                .is_some()
            {
                paths.extend([&file.path, "\0"]);
            }
        }
        let restoring =
            Place::Ours(dir).git(&["checkout-index", "--force", "--index", "-z", "--stdin"]);
        restoring.input(paths.as_bytes()).bytes().await.map(drop)
    }

    /// Returns whether it was filled. Its repository is inside its folder, so that the checkout can
    /// be moved.
    async fn fill_submodule(&self, submodule: &Submodule, dir: &Path) -> Result<bool, GitError> {
        let folder = dir.join(&submodule.path);
        if !is_reached_by_no_link(&folder)
            || fs::read_dir(&folder).await?.next_entry().await?.is_some()
        {
            return Ok(false);
        }
        let Some(bundle) = self.linked(&submodule_path(&submodule.commit)).await? else {
            return Ok(false);
        };
        Repository::assemble(&[bundle])
            .await?
            .check_out_detached(&submodule.commit, &folder)
            .await?;
        if let Some(url) = &submodule.url {
            // `git submodule sync` replaces a relative address. Without any, git takes the
            // submodule for unused.
            Place::Ours(&folder)
                .git(&["config", "--", "remote.origin.url", url])
                .bytes()
                .await?;
            Place::Ours(dir)
                .git(&[
                    "config",
                    &format!("submodule.{}.active", submodule.name),
                    "true",
                ])
                .bytes()
                .await?;
        }
        Ok(true)
    }

    async fn fill_large_files(&self, files: &[LargeFile], dir: &Path) -> Result<(), GitError> {
        let mut entries = String::new();
        for LargeFile {
            path,
            pointer,
            mode,
            blob,
        } in files
        {
            let file = dir.join(path);
            if !is_reached_by_no_link(&file) || !holds_pointer(&file, pointer).await {
                continue;
            }
            let content = self.linked(&large_file_path(&pointer.oid)).await?;
            let Some(content) = content.filter(|content| pointer.stands_for(content)) else {
                continue;
            };
            let stored = dir.join(".git/lfs").join(pointer.stored_at());
            fs::create_dir_all(stored.parent().unwrap_or(dir)).await?;
            fs::write(stored, &content).await?;
            fs::write(file, &content).await?;
            entries.push_str(&format!("{mode} {blob}\t{path}\0"));
        }
        // While the index has the pointer's size, git calls the file changed without asking Git
        // LFS.
        Place::Ours(dir)
            .git(&["update-index", "-z", "--index-info"])
            .input(entries.as_bytes())
            .bytes()
            .await
            .map(drop)
    }

    async fn linked(&self, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        match self
            .place()
            .git(&["cat-file", "blob", &format!("{LINKED_REF}:{path}")])
            .bytes()
            .await
        {
            Err(GitError::Failed { .. }) => Ok(None),
            read => read.map(Some),
        }
    }
}

fn is_reached_by_no_link(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

async fn holds_pointer(file: &Path, pointer: &Pointer) -> bool {
    fs::read(file)
        .await
        .is_ok_and(|content| Pointer::parse(&content).is_ok_and(|it| it.as_ref() == Some(pointer)))
}
