use std::{fs, os::unix::fs::symlink, path::Path};

use tempfile::TempDir;
use triyoke_testbed::{Worktree, git};

use crate::{assembled, assert_refused};

/// Writes as the caller would, and expects a real folder that git does not notice.
fn assert_notes_are_safe(out: &Path) {
    assert!(fs::symlink_metadata(out.join(".triyoke")).unwrap().is_dir());
    assert!(!out.join(".triyoke/spec.md").is_symlink());
    fs::write(out.join(".triyoke/spec.md"), "ours").unwrap();
    assert_eq!(git(out, &["status", "--porcelain"]), "");
}

#[tokio::test]
async fn a_check_out_is_an_ordinary_repository_with_its_history() {
    let source = Worktree::init();
    let parent = TempDir::new().unwrap();
    let first = source.commit(&[("a", "1"), (".gitignore", "!.triyoke\n")]);
    let second = source.commit(&[("a", "2")]);
    let repository = assembled(&source).await;
    let out = parent.path().join("new/app");

    repository
        .check_out(&second, &out, "triyoke/r1")
        .await
        .unwrap();

    assert_refused(
        repository.check_out(&second, &out, "main").await,
        "is not empty",
    );
    assert_refused(
        repository
            .check_out(&second, &parent.path().join("other"), "a..b")
            .await,
        "cannot name",
    );
    drop(repository);
    assert_eq!(
        git(&out, &["rev-list", "HEAD"]),
        format!("{second}\n{first}")
    );
    assert_eq!(git(&out, &["branch", "--show-current"]), "triyoke/r1");
    assert_eq!(git(&out, &["fsck", "--strict"]), "");
    assert_notes_are_safe(&out);
}

#[tokio::test]
async fn nothing_committed_as_the_notes_folder_can_redirect_writes() {
    let bystander = TempDir::new().unwrap();
    let plants: [&dyn Fn(&Path); 3] = [
        &|notes| fs::write(notes, "a file").unwrap(),
        &|notes| symlink(bystander.path(), notes).unwrap(),
        &|notes| {
            fs::create_dir(notes).unwrap();
            symlink(bystander.path().join("spec.md"), notes.join("spec.md")).unwrap();
        },
    ];
    for plant in plants {
        let source = Worktree::init();
        let fresh = TempDir::new().unwrap();
        let updated = TempDir::new().unwrap();
        let clean = source.commit(&[("a", "1")]);
        plant(&source.path().join(".triyoke"));
        let planted = source.commit(&[("a", "2")]);
        let repository = assembled(&source).await;

        repository
            .check_out(&planted, fresh.path(), "main")
            .await
            .unwrap();
        assert_notes_are_safe(fresh.path());
        repository
            .check_out(&clean, updated.path(), "main")
            .await
            .unwrap();
        assert_notes_are_safe(updated.path());
        for commit in [&planted, &clean] {
            repository
                .update(commit, updated.path(), "main")
                .await
                .unwrap();
            assert_eq!(
                fs::read_to_string(updated.path().join(".triyoke/spec.md")).unwrap(),
                "ours"
            );
            assert_notes_are_safe(updated.path());
        }
    }
    assert_eq!(fs::read_dir(bystander.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn an_update_never_costs_the_user_any_work() {
    let source = Worktree::init();
    let folder = TempDir::new().unwrap();
    let first = source.commit(&[("a", "1"), (".gitignore", "app.db\n")]);
    let second = source.commit(&[("a", "2"), ("app.db", "seed")]);
    let repository = assembled(&source).await;
    let out = folder.path();
    assert_refused(
        repository.update(&second, source.path(), "main").await,
        "not a folder that Triyoke checked out",
    );
    repository.check_out(&first, out, "main").await.unwrap();

    fs::write(out.join("a"), "mine").unwrap();
    assert_refused(
        repository.update(&second, out, "main").await,
        "uncommitted changes",
    );
    git(out, &["commit", "--all", "--message=Mine"]);
    assert_refused(
        repository.update(&second, out, "main").await,
        "commits or branches of its own",
    );
    git(out, &["reset", "--hard", &first]);
    fs::write(out.join("app.db"), "my data").unwrap();
    assert_refused(
        repository.update(&second, out, "main").await,
        "would be overwritten",
    );
    fs::rename(out.join("app.db"), out.join("kept.db")).unwrap();

    repository.update(&second, out, "main").await.unwrap();
    assert_eq!(git(out, &["rev-parse", "main"]), second);
    assert_eq!(
        [
            fs::read(out.join("a")).unwrap(),
            fs::read(out.join("kept.db")).unwrap()
        ],
        [&b"2"[..], b"my data"]
    );
}
