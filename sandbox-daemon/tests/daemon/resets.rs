use proptest::{collection::vec, prelude::*, strategy::ValueTree, test_runner::TestRunner};
use tokio::io::AsyncReadExt;

use crate::harness::{Daemon, assert_refused};

/// Every name, kind, mode, link and content, and the times of files.
const STATE: &str = r"find . ~ $TMPDIR $SHM -printf '%p %y %m %l\n' -type f -printf '%p %T@\n' -exec cksum {} + | sort";
const SET_UP: &str = "
    mkdir -p src node_modules/left-pad .venv/lib/python3/site-packages ~/.local/bin $TMPDIR/db/base
    echo code > src/a; echo seed > app.db; echo pad > node_modules/left-pad/index.js; touch .venv/pyvenv.cfg
    echo tool > ~/.local/bin/tool; chmod +x ~/.local/bin/tool; ln -s src/a link; mkfifo pipe
    seq 100000 > $TMPDIR/db/base/rows; echo 1 > $SHM/count; mkdir locked; touch locked/x; chmod 555 locked";

async fn marked() -> (Daemon, String) {
    let daemon = Daemon::with_places().await;
    daemon.sh(SET_UP).await;
    let before = daemon.sh(STATE).await;
    daemon.mark().await.unwrap();
    (daemon, before)
}

#[tokio::test]
async fn a_reset_needs_a_mark() {
    assert_refused(Daemon::start().await.reset().await, "never marked");
}

#[tokio::test]
async fn a_reset_restores_every_place_and_installed_packages() {
    let (daemon, before) = marked().await;
    for damage in [
        "echo rows >> app.db; rm -r src; mkdir uploads; touch uploads/x; mkfifo socket; rm pipe",
        "echo dap > node_modules/left-pad/index.js; touch .venv/lib/python3/site-packages/new.py",
        "echo row >> $TMPDIR/db/base/rows; touch $TMPDIR/new ~/.todo $SHM/new; echo 2 > $SHM/count",
        "touch -r app.db $TMPDIR/time; echo SEED > app.db; touch -r $TMPDIR/time app.db",
        "chmod 755 locked; rm locked/x; mkdir -p new/deep; chmod 0 new/deep new src; chmod -x ~/.local/bin/tool",
        "mv src ~/elsewhere; ln -s ~/elsewhere src; rm link; mkdir link",
        "rm -rf $PWD ~/.local $TMPDIR/*",
    ] {
        daemon.sh(damage).await;
        daemon.reset().await.unwrap();
        assert_eq!(daemon.sh(STATE).await, before, "{damage}");
    }
}

#[tokio::test]
async fn any_changes_are_undone() {
    let (daemon, before) = marked().await;
    let path = r"(src|src/a|link|app\.db|new|node_modules|node_modules/left-pad/index\.js|~/\.local|\$TMPDIR/db)";
    let change = format!(
        "(rm -rf|mkdir -p|chmod 700|echo x >>|touch) {path}|(mv|ln|ln -s|cp -r) {path} {path}"
    );
    let changes = vec(prop::string::string_regex(&change).unwrap(), 1..8);
    let mut runner = TestRunner::deterministic();
    for _ in 0..40 {
        let script = changes.new_tree(&mut runner).unwrap().current().join("; ");
        daemon.output(&script).await;
        daemon.reset().await.unwrap();
        assert_eq!(daemon.sh(STATE).await, before, "{script}");
    }
}

#[tokio::test]
async fn a_reset_leaves_unchanged_files_alone() {
    let (daemon, _) = marked().await;
    let stamps = "stat -c '%i %z' src/a node_modules/left-pad/index.js";
    let before = daemon.sh(stamps).await;
    daemon.sh("touch src/b node_modules/left-pad/b").await;
    daemon.reset().await.unwrap();
    daemon.take_away(&[]).await.unwrap();
    daemon.reset().await.unwrap();
    assert_eq!(daemon.sh(stamps).await, before);
}

#[tokio::test]
async fn a_reset_spares_the_files_of_piped_processes() {
    let (daemon, _) = marked().await;
    let script = "touch $TMPDIR/a $XDG_CACHE_HOME/b $npm_config_cache/c; echo; cat";
    let mut piped = daemon.spawn_piped(script).await.unwrap();
    piped.read_u8().await.unwrap();
    daemon.sh("cd $TMPDIR; mkdir triyoke-browser skills").await;
    daemon.take_away(&[]).await.unwrap();
    daemon.reset().await.unwrap();
    daemon
        .sh("cd $TMPDIR; ls -d triyoke-browser skills .triyoke-piped/{tmp/a,cache/b,npm/c}")
        .await;
}

#[tokio::test]
async fn a_download_cache_is_kept_whole_or_emptied() {
    let daemon = Daemon::with_places().await;
    let list = "cd ~/.cache/pip; find . -type f | sort | xargs";
    daemon
        .sh("mkdir -p ~/.cache/pip/http; cd ~/.cache/pip/http; echo 1 > a; echo 2 > b")
        .await;
    daemon.mark().await.unwrap();
    daemon.sh("cd ~/.cache/pip/http; ln a c").await;
    daemon.reset().await.unwrap();
    assert_eq!(daemon.sh(list).await, "./http/a ./http/b\n");
    daemon.sh("echo 3 >> ~/.cache/pip/http/a").await;
    daemon.reset().await.unwrap();
    assert_eq!(daemon.sh(list).await, "\n");
}

#[tokio::test]
async fn an_app_that_is_taken_away_leaves_its_folders_and_comes_back() {
    let (daemon, before) = marked().await;
    let carried = daemon.sh("mkdir $TMPDIR/kept; echo $TMPDIR/kept/").await;
    daemon.sh("touch $TMPDIR/kept/x src/made-at-start").await;
    daemon.take_away(&[carried.trim()]).await.unwrap();
    let visible = "for place in . ~ $TMPDIR; do (cd $place; find . -mindepth 1 -name '.triyoke-*' -prune -o -print | sort); done | xargs";
    assert_eq!(daemon.sh(visible).await, "./locked ./src ./kept ./kept/x\n");
    daemon.sh("echo x > src/a; echo x > app.db").await;
    daemon.reset().await.unwrap();
    assert_eq!(daemon.sh(STATE).await, before);
}
