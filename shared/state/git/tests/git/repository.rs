use std::fs;

use tempfile::TempDir;
use triyoke_git::{Change, Repository};
use triyoke_testbed::{Worktree, git};

use crate::{assembled, assert_refused};

#[tokio::test]
async fn a_chain_of_bundles_becomes_one_that_git_clone_checks_out() {
    let source = Worktree::init();
    let out = TempDir::new().unwrap();
    let long = "a line that is long enough to be stored as a delta\n".repeat(50);
    let first = source.commit(&[("a.txt", &long)]);
    let whole = source.bundle(None);
    let second = source.commit(&[("a.txt", &format!("{long}more"))]);
    let rest = source.bundle(Some(&first));
    assert_refused(Repository::assemble(&[&rest]).await, "incomplete");

    let repository = Repository::assemble(&[&whole, &rest, &whole])
        .await
        .unwrap();
    fs::write(
        out.path().join("app.bundle"),
        repository.bundle(&second).await.unwrap(),
    )
    .unwrap();

    git(out.path(), &["clone", "app.bundle"]);
    assert_eq!(
        fs::read_to_string(out.path().join("app/a.txt")).unwrap(),
        format!("{long}more")
    );
    assert_eq!(
        git(&out.path().join("app"), &["rev-list", "HEAD"]),
        format!("{second}\n{first}")
    );
}

#[tokio::test]
async fn damaged_bundles_and_ids_that_are_not_commits_are_refused() {
    let source = Worktree::init();
    let commit = source.commit(&[("a", "1")]);
    let bundle = source.bundle(None);
    assert_refused(
        Repository::assemble(&[b"not a bundle"]).await,
        "not a git bundle",
    );
    assert_refused(
        Repository::assemble(&[&bundle[..bundle.len() - 30]]).await,
        "damaged",
    );

    let repository = assembled(&source).await;
    let tree = git(source.path(), &["rev-parse", "HEAD^{tree}"]);
    for id in ["--all", "HEAD", &commit[..8], &tree, &"0".repeat(40)] {
        assert_refused(repository.bundle(id).await, "do not hold commit");
    }
}

#[tokio::test]
async fn a_tree_with_its_own_git_folder_is_refused_but_an_old_flaw_in_a_date_is_not() {
    let source = Worktree::init();
    let parent = source.commit(&[("a", "1")]);
    let tree = git(source.path(), &["rev-parse", "HEAD^{tree}"]);
    let store = |kind: &str, bytes: &[u8]| {
        fs::write(source.path().join(".git/object"), bytes).unwrap();
        git(
            source.path(),
            &[
                "hash-object",
                "-w",
                "--literally",
                "-t",
                kind,
                ".git/object",
            ],
        )
    };
    let move_to = |tree: &str, zone: &str| {
        let who = format!("T <t@example.test> 1 {zone}");
        let commit = store(
            "commit",
            format!("tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\nm\n")
                .as_bytes(),
        );
        git(source.path(), &["update-ref", "HEAD", &commit]);
        commit
    };
    let dated = move_to(&tree, "+051800");
    assert!(assembled(&source).await.bundle(&dated).await.is_ok());

    let raw = (0..20).map(|at| u8::from_str_radix(&tree[at * 2..][..2], 16).unwrap());
    move_to(
        &store(
            "tree",
            &b"40000 .git\0"
                .iter()
                .copied()
                .chain(raw)
                .collect::<Vec<_>>(),
        ),
        "+0000",
    );
    assert_refused(
        Repository::assemble(&[source.bundle(None)]).await,
        "hasDotgit",
    );
}

#[tokio::test]
async fn a_diff_lists_every_file_and_cuts_only_patches() {
    let source = Worktree::init();
    let first = source.commit(&[
        ("a gone", "x\n"),
        ("b link", "x\n"),
        ("d ünï\tcode", "one\ndiff --git x\n"),
    ]);
    fs::remove_file(source.path().join("a gone")).unwrap();
    fs::remove_file(source.path().join("b link")).unwrap();
    std::os::unix::fs::symlink("c", source.path().join("b link")).unwrap();
    let second = source.commit(&[
        ("c", "\0\u{1}"),
        ("d ünï\tcode", "two\ndiff --git x\n"),
        ("e", "new\n"),
    ]);
    let repository = assembled(&source).await;

    let files = repository
        .diff(Some(&first), &second, 1 << 20)
        .await
        .unwrap();

    let facts: Vec<_> = files
        .iter()
        .map(|it| {
            (
                &*it.path, it.change, it.added, it.removed, it.binary, it.cut,
            )
        })
        .collect();
    let expected = [
        ("a gone", Change::Deleted, 0, 1, false, false),
        ("b link", Change::Modified, 1, 1, false, false),
        ("c", Change::Added, 0, 0, true, false),
        ("d ünï\tcode", Change::Modified, 1, 1, false, false),
        ("e", Change::Added, 1, 0, false, false),
    ];
    assert_eq!(facts, expected);
    assert_eq!(
        (&*files[2].patch, &*files[3].patch),
        ("", "@@ -1,2 +1,2 @@\n-one\n+two\n diff --git x\n")
    );
    let capped = repository.diff(Some(&first), &second, 160).await.unwrap();
    assert_eq!(capped[0], files[0]);
    assert_eq!(
        (
            capped.len(),
            capped[4].cut,
            &*capped[4].patch,
            capped[4].added
        ),
        (5, true, "", 1)
    );
    let whole = repository.diff(None, &first, 1 << 20).await.unwrap();
    assert_eq!(
        whole.iter().map(|file| file.change).collect::<Vec<_>>(),
        [Change::Added; 3]
    );
}
