//! Clones a remote repository into one bundle.

use bytes::Bytes;
use triyoke_domain::text::headline;

use crate::{
    BUNDLE_REF, GitError, Remotes, Repository, bundle,
    linked::{self, Gathered, Linked, Remote},
    remote_url,
    remotes::ALL_BRANCHES_AND_TAGS,
};

#[derive(Debug)]
pub struct Cloned {
    pub commit: String,
    /// The commit with all its history, its submodules and its Git LFS files.
    pub bundle: Bytes,
    /// What the bundle lacks, in words for the user.
    pub notices: Vec<String>,
}

impl Remotes {
    /// Fetches `git_ref`, or else the default branch.
    pub async fn clone_repo(&self, url: &str, git_ref: Option<&str>) -> Result<Cloned, GitError> {
        let url = remote_url(url)?;
        let wanted = git_ref.unwrap_or("HEAD");
        let missing = || {
            GitError::Refused(format!(
                "{url} has no branch, tag or commit `{}`",
                headline(wanted, 100)
            ))
        };
        if wanted.starts_with(['-', '+']) || wanted.contains([':', '*', '^', '~']) {
            return Err(missing());
        }
        let repository = Repository::empty()?;
        // A server resolves names and whole ids, so a short id has to be looked for among
        // everything.
        let short_id =
            (4..40).contains(&wanted.len()) && wanted.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (refspecs, name): (&[&str], _) = if short_id {
            (&ALL_BRANCHES_AND_TAGS, wanted)
        } else {
            (&[wanted], "FETCH_HEAD")
        };
        let source = Remote {
            remotes: self.clone(),
            url: self.fetch(&repository, &url, &[], refspecs).await?,
        };
        let commit = repository
            .place()
            .resolve(name)
            .await?
            .ok_or_else(missing)?;
        let Gathered { linked, notices } =
            linked::gather(repository.place(), &commit, source).await?;
        let bundle = bundle::write(
            repository.place(),
            &commit,
            &[BUNDLE_REF],
            linked.as_ref().map(Linked::tree),
        )
        .await?;
        Ok(Cloned {
            commit,
            bundle,
            notices,
        })
    }
}
