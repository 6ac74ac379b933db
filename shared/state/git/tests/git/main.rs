mod checkout;
mod linked;
mod local;
mod remotes;
mod repository;

use triyoke_git::{GitError, Repository};
use triyoke_testbed::Worktree;

async fn assembled(source: &Worktree) -> Repository {
    Repository::assemble(&[source.bundle(None)]).await.unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, GitError>, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.to_string().contains(words) && !error.is_transient(),
        "{error:?}"
    );
}
