use std::{collections::BTreeMap, fs, path::Path, time::SystemTime};

use tempfile::TempDir;
use triyoke_git::{BUNDLE_REF, Repository, bundle_local};
use triyoke_testbed::{Worktree, git};

use crate::assert_refused;

fn stamps(folder: &Path) -> BTreeMap<String, SystemTime> {
    let of_entry = |entry: fs::DirEntry| {
        let own = (
            entry.path().display().to_string(),
            entry.metadata().unwrap().modified().unwrap(),
        );
        entry
            .path()
            .is_dir()
            .then(|| stamps(&entry.path()))
            .into_iter()
            .flatten()
            .chain([own])
    };
    fs::read_dir(folder)
        .unwrap()
        .flatten()
        .flat_map(of_entry)
        .collect()
}

#[tokio::test]
async fn only_committed_content_is_bundled_and_nothing_is_touched() {
    let source = Worktree::init();
    source.commit(&[("a.txt", "first")]);
    let commit = source.commit(&[("a.txt", "committed")]);
    assert!(!bundle_local(source.path(), None).await.unwrap().dirty);
    source.write(&[("a.txt", "edited"), (".env", "private")]);
    let before = stamps(source.path());

    let local = bundle_local(source.path(), None).await.unwrap();

    assert_eq!(stamps(source.path()), before);
    assert_eq!(
        (&local.commit, local.dirty, local.notices),
        (&commit, true, vec![])
    );
    let sandbox = Worktree::init();
    fs::write(sandbox.path().join("bundle"), local.bundle).unwrap();
    assert_eq!(
        git(sandbox.path(), &["bundle", "list-heads", "bundle"]),
        format!("{commit} {BUNDLE_REF}")
    );
    git(sandbox.path(), &["fetch", "bundle", BUNDLE_REF]);
    assert_eq!(
        git(sandbox.path(), &["ls-tree", "--name-only", "FETCH_HEAD"]),
        "a.txt"
    );
    assert_eq!(
        git(
            sandbox.path(),
            &["show", "FETCH_HEAD:a.txt", "FETCH_HEAD~:a.txt"]
        ),
        "committedfirst"
    );
}

#[tokio::test]
async fn a_tag_a_short_id_a_bare_repository_and_a_linked_worktree_all_work() {
    let source = Worktree::init();
    let elsewhere = TempDir::new().unwrap();
    let first = source.commit(&[("a", "1")]);
    git(source.path(), &["tag", "--annotate", "--message=One", "v1"]);
    let second = source.commit(&[("a", "2")]);
    let bare = elsewhere.path().join("bare.git");
    let linked = elsewhere.path().join("linked");
    git(
        source.path(),
        &["clone", "--bare", ".", bare.to_str().unwrap()],
    );
    git(
        source.path(),
        &[
            "worktree",
            "add",
            "--detach",
            linked.to_str().unwrap(),
            &first,
        ],
    );

    let cases = [
        (source.path(), Some("v1"), &first),
        (source.path(), Some(&first[..8]), &first),
        (&bare, None, &second),
    ];
    for (path, git_ref, expected) in cases.into_iter().chain([(linked.as_path(), None, &first)]) {
        let local = bundle_local(path, git_ref).await.unwrap();
        assert_eq!((&local.commit, local.dirty), (expected, false));
    }
}

#[tokio::test]
async fn a_shallow_clone_keeps_its_commit_ids_through_new_work_and_a_check_out() {
    let source = Worktree::init();
    let out = TempDir::new().unwrap();
    let [_, second, third] = ["1", "2", "3"].map(|text| source.commit(&[("a", text)]));
    let shallow = source.shallow_clone(2);
    let local = bundle_local(shallow.path(), None).await.unwrap();
    let built = shallow.commit(&[("a", "4")]);

    let stored = Repository::assemble(&[local.bundle.to_vec(), shallow.bundle(Some(&third))])
        .await
        .unwrap();
    let fetched = Repository::assemble(&[stored.bundle(&built).await.unwrap()])
        .await
        .unwrap();
    fetched.check_out(&built, out.path(), "work").await.unwrap();

    assert_eq!(local.commit, third);
    assert_eq!(
        git(out.path(), &["rev-list", "HEAD"]),
        format!("{built}\n{third}\n{second}")
    );
    assert_eq!(git(out.path(), &["fsck", "--strict"]), "");
    git(
        source.path(),
        &["pull", "--ff-only", out.path().to_str().unwrap(), "work"],
    );
    assert_eq!(git(source.path(), &["rev-list", "--count", "HEAD"]), "4");
}

#[tokio::test]
async fn a_shallow_bundle_cannot_cut_short_a_history_that_is_already_there() {
    let source = Worktree::init();
    let out = TempDir::new().unwrap();
    let [_, second] = ["1", "2"].map(|text| source.commit(&[("a", text)]));
    let shallow = bundle_local(source.shallow_clone(1).path(), None)
        .await
        .unwrap()
        .bundle;

    let repository = Repository::assemble(&[source.bundle(None), shallow.to_vec()])
        .await
        .unwrap();
    repository
        .check_out(&second, out.path(), "main")
        .await
        .unwrap();

    assert_eq!(git(out.path(), &["rev-list", "--count", "HEAD"]), "2");
}

#[tokio::test]
async fn what_cannot_be_bundled_whole_is_refused_with_the_remedy() {
    let source = Worktree::init();
    let elsewhere = TempDir::new().unwrap();
    assert_refused(
        bundle_local(elsewhere.path(), None).await,
        "not a git repository",
    );
    assert_refused(
        bundle_local(&elsewhere.path().join("absent"), None).await,
        "No such file",
    );
    assert_refused(bundle_local(source.path(), None).await, "has no commit yet");
    source.commit(&[("web/a", "1")]);
    source.commit(&[("web/a", "2")]);
    assert_refused(
        bundle_local(source.path(), Some("nope")).await,
        "has no branch, tag or commit `nope`",
    );
    assert_refused(
        bundle_local(source.path(), Some("--all")).await,
        "has no branch, tag or commit",
    );
    assert_refused(
        bundle_local(&source.path().join("web"), None).await,
        "is a folder inside the repository",
    );

    let url = format!("file://{}", source.path().display());
    git(source.path(), &["config", "uploadpack.allowFilter", "true"]);
    git(
        elsewhere.path(),
        &[
            "clone",
            "--filter=blob:none",
            "--no-checkout",
            &url,
            "partial",
        ],
    );
    assert_refused(
        bundle_local(&elsewhere.path().join("partial"), None).await,
        "without --filter",
    );
}
