//! Reads a repository on this machine, and changes nothing in it.

use std::path::Path;

use bytes::Bytes;
use triyoke_domain::text::headline;

use crate::{
    BUNDLE_REF, GitError, bundle,
    command::Place,
    linked::{self, Folder, Gathered, Linked},
};

#[derive(Debug)]
pub struct LocalRepo {
    pub commit: String,
    /// The commit with all of its history that the repository has, its submodules and its Git LFS
    /// files.
    pub bundle: Bytes,
    /// Whether the working tree has changes or new files, which the bundle lacks.
    pub dirty: bool,
    /// What else the bundle lacks, in words for the user.
    pub notices: Vec<String>,
}

/// Bundles `git_ref`, or else `HEAD`, of the repository whose root is `path`.
pub async fn bundle_local(path: &Path, git_ref: Option<&str>) -> Result<LocalRepo, GitError> {
    let place = Place::Users(path);
    let shown = path.display();
    let bare = inspect(path).await?;
    let commit = place.resolve(git_ref.unwrap_or("HEAD")).await?.ok_or_else(|| {
        GitError::Refused(match git_ref {
            Some(name) => format!("{shown} has no branch, tag or commit `{}`", headline(name, 100)),
            None => format!("{shown} has no commit yet; commit your files, since only committed content is used"),
        })
    })?;
    let incomplete = |cause: &str| {
        format!(
            "{shown} lacks part of its history, as a partial clone does; clone it without --filter ({cause})"
        )
    };
    let gathered = linked::gather(place, &commit, Folder(path.to_owned())).await;
    let Gathered { linked, notices } = gathered.map_err(|error| error.explain(incomplete))?;
    let writing = bundle::write(
        place,
        &commit,
        &[BUNDLE_REF],
        linked.as_ref().map(Linked::tree),
    );
    let (bundle, dirty) = tokio::try_join!(
        async { writing.await.map_err(|error| error.explain(incomplete)) },
        async { Ok(!bare && is_dirty(place).await?) },
    )?;
    Ok(LocalRepo {
        commit,
        bundle,
        dirty,
        notices,
    })
}

/// Refuses what cannot be bundled whole, and tells whether the repository has no working tree.
async fn inspect(path: &Path) -> Result<bool, GitError> {
    let place = Place::Users(path);
    let shown = path.display();
    let questions = [
        "rev-parse",
        "--is-inside-work-tree",
        "--show-object-format",
        "--show-cdup",
    ];
    let not_a_repository =
        |cause: &str| format!("cannot read {shown} as a git repository: {cause}");
    let answers = place
        .git(&questions)
        .text()
        .await
        .map_err(|error| error.explain(not_a_repository))?;
    let problem = match answers.lines().collect::<Vec<_>>()[..] {
        // Taking the enclosing repository would show the model files that the user never pointed
        // at.
        ["true", _, up] => {
            format!(
                "is a folder inside the repository {}; give that, and name the folder in the prompt",
                { path.join(up).canonicalize()?.display().to_string() }
            )
        }
        [inside, "sha1", ..] => return Ok(inside != "true"),
        _ => "does not use SHA-1 object names, the only kind supported".into(),
    };
    Err(GitError::Refused(format!("{shown} {problem}")))
}

async fn is_dirty(place: Place<'_>) -> Result<bool, GitError> {
    Ok(place
        .git(&["status", "--porcelain", "--untracked-files=normal"])
        .up_to(0)
        .await?
        .cut)
}
