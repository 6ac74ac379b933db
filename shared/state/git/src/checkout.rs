//! Hands a commit to the user as an ordinary repository.

use std::{io, path::Path};

use tokio::fs;
use triyoke_domain::text::headline;

use crate::{GitError, Repository, bundle, command::Place};

/// The untracked folder for a run's spec, verdicts and screenshots.
pub const NOTES_FOLDER: &str = ".triyoke";
/// The most bytes in the files of one commit. A small pack can unfold into far more.
const MAX_CHECKOUT_BYTES: u64 = 4 << 30;
/// Room for some 500,000 files.
const MAX_LISTING_BYTES: usize = 64 << 20;
/// Remembers what we checked out, to tell it from commits that the user made since.
const DELIVERED: &str = "refs/triyoke/delivered";

impl Repository {
    /// Makes `dir`, which must be empty or absent, a repository with `commit` and its history on
    /// `branch`.
    ///
    /// Afterwards [`NOTES_FOLDER`] is a real, ignored folder. Whatever the commit has under that
    /// name stays in the history and out of the working tree, so it cannot redirect writes to the
    /// folder.
    pub async fn check_out(&self, commit: &str, dir: &Path, branch: &str) -> Result<(), GitError> {
        let hidden = self.survey(commit, branch).await?;
        fs::create_dir_all(dir).await?;
        if fs::read_dir(dir).await?.next_entry().await?.is_some() {
            return Err(GitError::Refused(format!(
                "{} is not empty; name a new or empty folder",
                dir.display()
            )));
        }
        Place::Ours(dir)
            .git(&["init", "--quiet", "--template=", "--initial-branch", branch])
            .bytes()
            .await?;
        fs::create_dir_all(dir.join(".git/info")).await?;
        fs::write(dir.join(".git/info/exclude"), format!("/{NOTES_FOLDER}/\n")).await?;
        self.switch(commit, dir, branch, &hidden).await?;
        self.fill_linked(commit, dir).await
    }

    /// Makes the empty folder `dir` a repository with `commit` on no branch, as a submodule's is.
    pub(crate) async fn check_out_detached(
        &self,
        commit: &str,
        dir: &Path,
    ) -> Result<(), GitError> {
        self.survey(commit, "main").await?;
        let place = Place::Ours(dir);
        place
            .git(&["init", "--quiet", "--template="])
            .bytes()
            .await?;
        bundle::unpack(
            place,
            &bundle::write(self.place(), commit, &[], None).await?,
        )
        .await?;
        let checkout = place.git(&["checkout", "--quiet", "--detach", commit, "--"]);
        checkout
            .config("user.name", "Triyoke")
            .config("user.email", "triyoke@localhost")
            .bytes()
            .await
            .map(drop)
    }

    /// Moves a folder that [`Self::check_out`] made to `commit`, unless the user has changed or
    /// committed something there. Their untracked and ignored files are never overwritten.
    pub async fn update(&self, commit: &str, dir: &Path, branch: &str) -> Result<(), GitError> {
        let hidden = self.survey(commit, branch).await?;
        let place = Place::Ours(dir);
        let refuse = |why: &str| {
            GitError::Refused(format!(
                "{} {why}; name a new or empty folder",
                dir.display()
            ))
        };
        let delivered = if dir.join(".git").is_dir() {
            place.resolve(DELIVERED).await?
        } else {
            None
        };
        let Some(delivered) = delivered else {
            return Err(refuse("is not a folder that Triyoke checked out"));
        };
        let tip = place.resolve(&format!("refs/heads/{branch}")).await?;
        if place.resolve("HEAD").await? != tip || tip.as_ref() != Some(&delivered) {
            return Err(refuse("has commits or branches of its own"));
        }
        self.restore_pointers(&delivered, dir).await?;
        let moved = async {
            // A switch leaves the files of submodules alone.
            let status = place.git(&[
                "status",
                "--porcelain",
                "--untracked-files=no",
                "--ignore-submodules=dirty",
            ]);
            if status.up_to(0).await?.cut {
                return Err(refuse("has uncommitted changes"));
            }
            self.switch(commit, dir, branch, &hidden).await
        };
        let moved = moved.await;
        self.fill_linked(if moved.is_ok() { commit } else { &delivered }, dir)
            .await?;
        moved
    }

    /// The paths of the commit's files and submodules.
    pub async fn paths(&self, commit: &str) -> Result<Vec<String>, GitError> {
        let listing = self
            .place()
            .git(&["ls-tree", "-r", "--name-only", "-z", commit])
            .up_to(MAX_LISTING_BYTES);
        let listing = self.with_commits(&[commit], listing).await?;
        let text = String::from_utf8_lossy(&listing.bytes);
        Ok(text.split_terminator('\0').map(str::to_owned).collect())
    }

    pub(crate) async fn require_branch(&self, branch: &str) -> Result<(), GitError> {
        let checked = self
            .place()
            .git(&["check-ref-format", "--branch", branch])
            .bytes()
            .await;
        let advice = |_: &str| format!("`{}` cannot name a git branch", headline(branch, 100));
        checked.map(drop).map_err(|error| error.explain(advice))
    }

    /// Checks the commit's size, and returns its top-level names that some file system takes for
    /// the notes folder.
    async fn survey(&self, commit: &str, branch: &str) -> Result<Vec<String>, GitError> {
        let listing = self
            .place()
            .git(&["ls-tree", "-r", "-l", "-z", commit])
            .up_to(MAX_LISTING_BYTES);
        let commits = [commit];
        let (listing, ()) = tokio::try_join!(
            self.with_commits(&commits, listing),
            self.require_branch(branch)
        )?;
        let text = String::from_utf8_lossy(&listing.bytes);
        let entries = || text.split('\0').filter_map(|entry| entry.split_once('\t'));
        let sizes =
            entries().filter_map(|(facts, _)| facts.rsplit(' ').next()?.parse::<u64>().ok());
        if listing.cut || sizes.fold(0, u64::saturating_add) > MAX_CHECKOUT_BYTES {
            let limit = MAX_CHECKOUT_BYTES >> 30;
            return Err(GitError::Refused(format!(
                "the commit has too many files, or over {limit} GiB of them"
            )));
        }
        let tops = entries().filter_map(|(_, path)| path.split('/').next());
        let mut hidden: Vec<_> = tops
            .filter(|top| top.to_lowercase() == NOTES_FOLDER)
            .map(str::to_owned)
            .collect();
        hidden.dedup();
        Ok(hidden)
    }

    async fn switch(
        &self,
        commit: &str,
        dir: &Path,
        branch: &str,
        hidden: &[String],
    ) -> Result<(), GitError> {
        let place = Place::Ours(dir);
        bundle::unpack(
            place,
            &bundle::write(self.place(), commit, &[], None).await?,
        )
        .await?;
        if !hidden.is_empty() {
            let left_out: String = hidden.iter().map(|name| format!("!/{name}\n")).collect();
            fs::write(
                dir.join(".git/info/sparse-checkout"),
                format!("/*\n{left_out}"),
            )
            .await?;
            for switch in ["core.sparseCheckout", "sparse.expectFilesOutsideOfPatterns"] {
                place.git(&["config", switch, "true"]).bytes().await?;
            }
        }
        let notes = dir.join(NOTES_FOLDER);
        let aside = dir.join(".git/triyoke-notes");
        set_aside(&notes, &aside).await?;
        let checkout = place.git(&[
            "checkout",
            "--quiet",
            "--no-overwrite-ignore",
            "-B",
            branch,
            commit,
            "--",
        ]);
        let switched = checkout
            .config("user.name", "Triyoke")
            .config("user.email", "triyoke@localhost")
            .bytes()
            .await;
        // Renaming a folder fails if anything has taken its name, however the file system spells
        // it.
        let taken = |error| {
            GitError::Refused(format!(
                "cannot make the folder {}: {error}",
                notes.display()
            ))
        };
        fs::rename(&aside, &notes).await.map_err(taken)?;
        switched?;
        place
            .git(&["update-ref", DELIVERED, commit])
            .bytes()
            .await
            .map(drop)
    }
}

/// Moves the notes out of git's way, or starts them there.
async fn set_aside(notes: &Path, aside: &Path) -> io::Result<()> {
    if fs::symlink_metadata(notes)
        .await
        .is_ok_and(|facts| facts.is_dir())
    {
        return fs::rename(notes, aside).await;
    }
    fs::create_dir_all(aside).await?;
    // The app's own ignore rules outrank `info/exclude`, but not these.
    fs::write(aside.join(".gitignore"), "*\n").await
}
