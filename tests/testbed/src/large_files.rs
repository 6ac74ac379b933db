//! Git LFS files in a test's repository.

use sha2::{Digest, Sha256};

use crate::{Worktree, lfs::stored_at};

impl Worktree {
    /// Commits a pointer as `name`, which must end in `.bin`, and keeps its content where Git LFS
    /// does.
    pub fn commit_large_file(&self, name: &str, content: &str) -> String {
        let oid = hex::encode(Sha256::digest(content));
        let pointer = format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {}\n",
            content.len()
        );
        self.write(&[(&format!(".git/{}", stored_at(&oid)), content)]);
        self.commit(&[
            (
                ".gitattributes",
                "*.bin filter=lfs diff=lfs merge=lfs -text\n",
            ),
            (name, &pointer),
        ])
    }
}
