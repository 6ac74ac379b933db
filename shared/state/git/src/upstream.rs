//! Fetches what a remote has gained, and says how it relates to a commit of ours.

use bytes::Bytes;
use url::Url;

use crate::{
    GitError, Remotes, Repository, bundle,
    diagnose::is_missing_ref,
    linked::{self, Remote},
};

/// Tells the remote what need not be sent.
const KNOWN_REFS: &str = "refs/known/";

impl Remotes {
    /// Fetches the ref with this full name on top of `known`, and returns its commit. None if the
    /// remote has no such ref.
    pub async fn fetch_tip(
        &self,
        repository: &Repository,
        url: &Url,
        name: &str,
        known: &str,
    ) -> Result<Option<String>, GitError> {
        if name.contains([':', '*', '^', '~']) {
            return Ok(None);
        }
        repository.require(known).await?;
        repository.mark_known(known).await?;
        match self.fetch(repository, url, &[], &[name]).await {
            Err(error) if is_missing_ref(&error) => return Ok(None),
            fetched => fetched?,
        };
        let tip = repository.place().resolve("FETCH_HEAD").await?;
        if let Some(tip) = &tip {
            repository.mark_known(tip).await?;
        }
        Ok(tip)
    }

    /// A bundle of what `tip` has beyond the `known` commits, with any submodules and Git LFS files
    /// that are new.
    pub async fn bundle_since(
        &self,
        repository: &Repository,
        url: &Url,
        tip: &str,
        known: &[String],
    ) -> Result<Bytes, GitError> {
        let place = repository.place();
        let source = Remote {
            remotes: self.clone(),
            url: url.clone(),
        };
        let old_tree = bundle::linked_tree_in(place).await?;
        let new_tree = linked::extend(repository, old_tree.as_deref(), tip, source).await?;
        let known: Vec<&String> = known.iter().chain(&old_tree).collect();
        let bundle = bundle::write_since(place, tip, &known, new_tree.as_deref()).await?;
        // This is the check that a delivery makes, which must not be the first to refuse it.
        bundle::unpack(place, &bundle).await?;
        Ok(bundle)
    }
}

impl Repository {
    /// Adds the commits of more bundles.
    pub async fn add(&self, bundles: &[impl AsRef<[u8]> + Sync]) -> Result<(), GitError> {
        for bundle in bundles {
            bundle::unpack(self.place(), bundle.as_ref()).await?;
        }
        Ok(())
    }

    /// Whether `other` is `commit`, or in its history.
    pub async fn holds(&self, commit: &str, other: &str) -> Result<bool, GitError> {
        Ok(self.common_ancestor(commit, other).await?.as_deref() == Some(other))
    }

    /// None if the two share no history, or one of them is not here.
    pub async fn common_ancestor(&self, one: &str, two: &str) -> Result<Option<String>, GitError> {
        if !bundle::is_id(one) || !bundle::is_id(two) {
            return Ok(None);
        }
        match self.place().git(&["merge-base", one, two]).text().await {
            Err(GitError::Failed { .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The files in which a merge of the two would conflict. A git before 2.39 finds none.
    pub async fn conflicts(&self, one: &str, two: &str) -> Result<Vec<String>, GitError> {
        let pair = format!("{one} {two}\n");
        let merging = self
            .place()
            .git(&["merge-tree", "--stdin", "--name-only", "--no-messages"])
            .input(pair.as_bytes());
        let report = match self.with_commits(&[one, two], merging.text()).await {
            Err(GitError::Failed { .. }) => return Ok(Vec::new()),
            report => report?,
        };
        // The merge's status and its tree come first.
        let files = report.split('\0').skip(2).filter(|it| !it.is_empty());
        Ok(files.map(str::to_owned).collect())
    }

    async fn mark_known(&self, commit: &str) -> Result<(), GitError> {
        let name = format!("{KNOWN_REFS}{commit}");
        let marking = self.place().git(&["update-ref", &name, commit]);
        marking.bytes().await.map(drop)
    }
}
