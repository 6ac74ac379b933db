//! Submodules and Git LFS files.

use std::{fs, path::Path};

use bytes::Bytes;
use tempfile::TempDir;
use triyoke_git::{Repository, bundle_local};
use triyoke_testbed::{GitServer, Worktree, git};

use crate::{assert_refused, remotes::remotes};

const FILES: [(&str, &str); 4] = [
    ("art/logo.bin", "a logo"),
    ("vendor/my lib/lib.txt", "lib"),
    ("vendor/my lib/model.bin", "a model"),
    ("vendor/my lib/core/core.txt", "core"),
];

/// An app with a large file, and a private submodule that has a large file and a submodule of its
/// own.
fn nested_app(server: &GitServer) -> Worktree {
    let [core, lib, app] = [(); 3].map(|()| Worktree::init());
    core.commit(&[("core.txt", "core")]);
    server.host("private/core.git", &core);
    lib.commit(&[("lib.txt", "lib")]);
    lib.commit_large_file("model.bin", "a model");
    lib.commit_submodule("core", &core, "git@127.0.0.1:private/core.git");
    app.commit_large_file("art/logo.bin", "a logo");
    app.commit_submodule("vendor/my lib", &lib, "../private/lib.git");
    lib.commit(&[("lib.txt", "newer than the app asks for")]);
    server.host("private/lib.git", &lib);
    app
}

/// Goes the way of `triyoke fetch`: from the store's bundle to a new one, and from that into a
/// folder.
async fn checked_out(bundle: Bytes, commit: &str) -> TempDir {
    let fetched = Repository::assemble(&[bundle])
        .await
        .unwrap()
        .bundle(commit)
        .await
        .unwrap();
    let out = TempDir::new().unwrap();
    Repository::assemble(&[fetched])
        .await
        .unwrap()
        .check_out(commit, out.path(), "main")
        .await
        .unwrap();
    out
}

#[track_caller]
fn assert_whole(folder: &Path) {
    for (name, content) in FILES {
        assert_eq!(
            fs::read_to_string(folder.join(name)).unwrap(),
            content,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_folder_comes_with_its_nested_submodules_and_large_files() {
    let server = GitServer::start().await;
    let app = nested_app(&server);
    let local = bundle_local(app.path(), None).await.unwrap();
    let out = checked_out(local.bundle, &local.commit).await;

    assert_whole(out.path());
    assert_eq!(local.commit, git(app.path(), &["rev-parse", "HEAD"]));
    let submodules = git(out.path(), &["submodule", "status", "--recursive"]);
    assert_eq!(
        submodules
            .lines()
            .filter(|line| line.starts_with(' '))
            .count(),
        2,
        "{submodules}"
    );
}

#[tokio::test]
async fn a_url_comes_with_them_too_under_the_tenants_own_login() {
    let server = GitServer::start().await;
    let url = server.host("app.git", &nested_app(&server));
    let remotes = remotes(
        &[&server.http],
        Some((&server.http.url(""), GitServer::TOKEN)),
    );

    let refused = remotes.for_tenant("other").clone_repo(&url, None).await;
    assert_refused(refused, "cannot bring the submodule `vendor/my lib`");
    assert_eq!(server.logins(), [""; 0]);

    let cloned = remotes.clone_repo(&url, None).await.unwrap();
    assert_whole(checked_out(cloned.bundle, &cloned.commit).await.path());
}

#[tokio::test]
async fn a_submodule_or_lfs_server_elsewhere_follows_the_address_rules_and_gets_no_login() {
    let (server, elsewhere) = tokio::join!(GitServer::start(), GitServer::start());
    let [lib, with_submodule, with_lfs] = [(); 3].map(|()| Worktree::init());
    lib.commit_large_file("a.bin", "large");
    let lib_url = elsewhere.host("lib.git", &lib);
    with_submodule.commit_submodule("lib", &lib, &lib_url);
    with_lfs.commit_large_file("a.bin", "large");
    with_lfs.commit(&[(".lfsconfig", &format!("[lfs]\nurl = {lib_url}/info/lfs\n"))]);
    let host = server.http.url("");
    let login = Some((host.as_str(), GitServer::TOKEN));

    for (name, app, file) in [
        ("private/a.git", with_submodule, "lib/a.bin"),
        ("private/b.git", with_lfs, "a.bin"),
    ] {
        let url = server.host(name, &app);
        let remedy = format!("--allow-host {}", elsewhere.http.host);
        assert_refused(
            remotes(&[&server.http], login).clone_repo(&url, None).await,
            &remedy,
        );
        let cloned = remotes(&[&server.http, &elsewhere.http], login)
            .clone_repo(&url, None)
            .await
            .unwrap();
        let out = checked_out(cloned.bundle, &cloned.commit).await;
        assert_eq!(fs::read_to_string(out.path().join(file)).unwrap(), "large");
    }
    assert_eq!(elsewhere.logins(), [""; 0]);
}

#[tokio::test]
async fn what_a_folder_lacks_is_refused_with_the_remedy_unless_a_checkout_skips_it() {
    let [lib, app] = [(); 2].map(|()| Worktree::init());
    lib.commit(&[("lib.txt", "lib")]);
    app.commit_submodule("lib", &lib, "../lib.git");
    let fresh = app.shallow_clone(1);
    assert_refused(
        bundle_local(fresh.path(), None).await,
        "run `git submodule update --init --recursive`",
    );
    git(fresh.path(), &["config", "submodule.lib.update", "none"]);
    let notices = bundle_local(fresh.path(), None).await.unwrap().notices;
    assert_eq!(
        notices,
        ["The submodule `lib` stays empty, as in a checkout."]
    );

    lib.commit_large_file("a.bin", "large");
    let fresh = lib.shallow_clone(1);
    assert_refused(
        bundle_local(fresh.path(), None).await,
        "only a pointer for `a.bin`; run `git lfs pull`",
    );
    fresh.write(&[("a.bin", "other")]);
    assert_refused(bundle_local(fresh.path(), None).await, "only a pointer");
    fresh.write(&[("a.bin", "large")]);
    let local = bundle_local(fresh.path(), None).await.unwrap();
    assert_eq!(
        fs::read(
            checked_out(local.bundle, &local.commit)
                .await
                .path()
                .join("a.bin")
        )
        .unwrap(),
        b"large"
    );
}

#[tokio::test]
async fn what_a_server_lacks_or_has_damaged_is_refused() {
    let server = GitServer::start().await;
    let remotes = remotes(&[&server.http], None);
    let [lib, app] = [(); 2].map(|()| Worktree::init());
    lib.commit_large_file("a.bin", "large");
    let lib_url = server.host("lib.git", &lib);
    lib.commit(&[("never", "pushed")]);
    app.commit_submodule("lib", &lib, "../lib.git");
    assert_refused(
        remotes
            .clone_repo(&server.host("app.git", &app), None)
            .await,
        "has no commit",
    );

    let pointer = fs::read_to_string(lib.path().join("a.bin")).unwrap();
    let oid = &pointer.split_once("sha256:").unwrap().1[..64];
    let stored = server.path(&format!(
        "lib.git/lfs/objects/{}/{}/{oid}",
        &oid[..2],
        &oid[2..4]
    ));
    fs::write(&stored, "other").unwrap();
    assert_refused(
        remotes.clone_repo(&lib_url, None).await,
        "sent other content for `a.bin`",
    );
    fs::remove_file(stored).unwrap();
    assert_refused(
        remotes.clone_repo(&lib_url, None).await,
        "has no content for `a.bin`",
    );
}

#[tokio::test]
async fn a_delivered_folder_moves_on_whole_unless_the_user_changed_a_large_file() {
    let server = GitServer::start().await;
    let app = nested_app(&server);
    let first = bundle_local(app.path(), None).await.unwrap();
    let second = app.commit(&[("new.txt", "new")]);
    let out = checked_out(first.bundle.clone(), &first.commit).await;
    let repository =
        Repository::assemble(&[first.bundle.to_vec(), app.bundle(Some(&first.commit))])
            .await
            .unwrap();

    repository
        .update(&second, out.path(), "main")
        .await
        .unwrap();
    assert_whole(out.path());
    assert!(out.path().join("new.txt").exists());

    fs::write(out.path().join("art/logo.bin"), "the user's own").unwrap();
    assert_refused(
        repository.update(&first.commit, out.path(), "main").await,
        "uncommitted changes",
    );
    assert_eq!(
        fs::read_to_string(out.path().join("art/logo.bin")).unwrap(),
        "the user's own"
    );
}
