use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use triyoke_connection::{Sandbox, SandboxError, Snapshot, limits};
use triyoke_snapshot::{Delta, Entry, Tree};

use crate::harness::{Daemon, assert_notice, assert_refused};

/// The workspace as other tools see it.
pub const FINGERPRINT: &str =
    r"find . -mindepth 1 -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort | cat -v";

/// What a worker keeps.
#[derive(Default)]
pub struct Store {
    pub tree: Tree,
    blobs: HashMap<String, Bytes>,
}

impl Store {
    pub async fn save(&mut self, sandbox: &Sandbox) -> Snapshot {
        let snapshot = sandbox.snapshot().await.unwrap();
        let stored: Delta =
            serde_json::from_str(&serde_json::to_string(&snapshot.delta).unwrap()).unwrap();
        self.tree.apply(&stored);
        self.blobs.extend(snapshot.blobs.iter().cloned());
        snapshot
    }

    /// Workers restore from spawned tasks, so the future must be `Send`.
    pub fn restore(
        &self,
        sandbox: &Sandbox,
    ) -> impl Future<Output = Result<(), SandboxError>> + Send {
        sandbox.restore(&self.tree, |hash| {
            std::future::ready(self.blobs.get(&hash).cloned().ok_or("lost"))
        })
    }

    fn paths(&self) -> Vec<&str> {
        self.tree
            .entries
            .keys()
            .map(String::as_str)
            .filter(|path| !path.starts_with(".git"))
            .collect()
    }
}

fn changed(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.delta.changed.keys().map(String::as_str).collect()
}

#[tokio::test]
async fn a_workspace_is_restored_exactly_in_another_sandbox() {
    let first = Daemon::start().await;
    let second = Daemon::start().await;
    let mut store = Store::default();
    first
        .sh(r"git init -q; mkdir -p empty a/b locked; echo x > a/b/c; touch nothing locked/in; chmod 700 a/b/c
              ln -s /no/where link; echo odd > $'\xff %41\n'; head -c 700000 /dev/urandom > app.db; chmod 555 locked
              git add .; git commit -qm first")
        .await;
    store.save(&first).await;
    second
        .sh("mkdir -p link/old; echo stale > empty; ln -s .. a; mkfifo pipe")
        .await;
    store.restore(&second).await.unwrap();
    assert_eq!(second.sh(FINGERPRINT).await, first.sh(FINGERPRINT).await);
    assert_eq!(store.save(&second).await, Snapshot::default());
    assert_eq!(second.sh("git status --short; git fsck").await, "");
}

#[tokio::test]
async fn a_snapshot_holds_only_changes_and_new_blobs() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon
        .sh("mkdir old; echo a > old/a; echo b > b; head -c 2000000 /dev/urandom > app.db")
        .await;
    store.save(&daemon).await;
    daemon.sh("touch b").await;
    assert_eq!(store.save(&daemon).await, Snapshot::default());
    daemon
        .sh("mv old new; printf page | dd of=app.db bs=1 seek=500000 conv=notrunc")
        .await;
    let snapshot = store.save(&daemon).await;
    assert_eq!(changed(&snapshot), ["app.db", "new", "new/a"]);
    assert_eq!(snapshot.delta.removed, ["old"]);
    assert_eq!(
        snapshot
            .blobs
            .iter()
            .map(|(_, blob)| blob.len())
            .collect::<Vec<_>>(),
        [limits::CHUNK_BYTES]
    );
}

#[tokio::test]
async fn caches_are_left_out_unless_git_tracks_a_file_in_them() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon
        .sh("git init -q; mkdir -p node_modules/x env/bin target; touch node_modules/x/i.js env/bin/python target/CACHEDIR.TAG")
        .await;
    store.save(&daemon).await;
    assert_eq!(store.paths(), ["env", "env/bin", "env/bin/python"]);
    daemon
        .sh("touch env/pyvenv.cfg; rm target/CACHEDIR.TAG")
        .await;
    store.save(&daemon).await;
    assert_eq!(store.paths(), ["target"]);
    daemon
        .sh("git add node_modules; git commit -qm vendored; git branch node_modules/fix")
        .await;
    store.save(&daemon).await;
    assert_eq!(
        store.paths(),
        [
            "node_modules",
            "node_modules/x",
            "node_modules/x/i.js",
            "target"
        ]
    );
    assert!(
        store
            .tree
            .entries
            .contains_key(".git/refs/heads/node_modules/fix")
    );
    let other = Daemon::start().await;
    store.restore(&other).await.unwrap();
    assert_eq!(store.save(&other).await, Snapshot::default());
}

/// A virtual environment in `backend` with one package, which has a command.
const ENVIRONMENT: &str = "python3 -m venv --without-pip backend; touch backend/bin/serve
    cd backend/lib/python*/site-packages; mkdir a.dist-info; echo ../../../bin/serve,, > a.dist-info/RECORD";

#[tokio::test]
async fn source_code_in_a_virtual_environments_folder_is_kept_without_the_environment() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon.sh("git init -q").await;
    daemon.sh(ENVIRONMENT).await;
    store.save(&daemon).await;
    assert_eq!(store.paths(), [""; 0]);
    daemon.sh("touch backend/lib/db.py").await;
    store.save(&daemon).await;
    assert_eq!(
        store.paths(),
        ["backend", "backend/lib", "backend/lib/db.py"]
    );
    daemon
        .sh("touch backend/main.py backend/bin/run.sh; git add backend/main.py")
        .await;
    store.save(&daemon).await;
    let source = [
        "backend",
        "backend/bin",
        "backend/bin/run.sh",
        "backend/lib",
        "backend/lib/db.py",
        "backend/main.py",
    ];
    assert_eq!(store.paths(), source);

    let other = Daemon::start().await;
    store.restore(&other).await.unwrap();
    other.sh(ENVIRONMENT).await;
    store.save(&other).await;
    assert_eq!(store.paths(), source);
}

#[tokio::test]
async fn a_file_that_an_agent_wrote_into_a_cache_is_kept_over_several_sandboxes() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon.sh("mkdir -p node_modules/x out/debug; echo a | tee node_modules/x/{a,b} out/{CACHEDIR.TAG,debug/c}").await;
    store.save(&daemon).await;
    daemon
        .edit_file("./node_modules/x/a", "a", "patched", false)
        .await
        .unwrap();
    daemon.sh("touch out/notes.md").await;
    store.save(&daemon).await;
    let kept = [
        "node_modules",
        "node_modules/x",
        "node_modules/x/a",
        "out",
        "out/CACHEDIR.TAG",
        "out/notes.md",
    ];
    assert_eq!(store.paths(), kept);
    let other = Daemon::start().await;
    store.restore(&other).await.unwrap();
    assert_eq!(store.save(&other).await, Snapshot::default());
}

#[tokio::test]
async fn writes_through_memory_and_through_other_names_are_seen() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon
        .sh("echo 0 > mapped; echo 0 > original; mkfifo ~/go ~/done")
        .await;
    let writer = "import mmap, os\nf = open('mapped', 'r+b'); m = mmap.mmap(f.fileno(), 0); home = os.environ['HOME']\n\
                  for n in b'123': open(home + '/go').read(); m[0] = n; open(home + '/done', 'w').close()";
    daemon
        .start_job(format!("python3 -c \"{writer}\""))
        .await
        .unwrap();
    for content in ["1\n", "2\n"] {
        daemon.sh(": > ~/go; cat ~/done").await;
        assert!(
            store
                .save(&daemon)
                .await
                .blobs
                .iter()
                .any(|(_, blob)| blob == content)
        );
    }
    daemon.sh("ln original twin; echo 1 >> twin").await;
    assert_eq!(changed(&store.save(&daemon).await), ["original", "twin"]);
}

#[tokio::test]
async fn nothing_is_lost_when_the_event_queue_overflows() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon
        .sh("mkdir d; echo 1 > d/late; touch a b d/gone")
        .await;
    store.save(&daemon).await;
    let flood = "for n in $(seq $(cat /proc/sys/fs/inotify/max_queued_events)); do echo >&3; echo >&4; done 3>a 4>b";
    daemon
        .sh(&format!("{flood}; echo 2 > d/late; rm d/gone"))
        .await;
    let snapshot = store.save(&daemon).await;
    assert_eq!(changed(&snapshot), ["a", "b", "d/late"]);
    assert_eq!(snapshot.delta.removed, ["d/gone"]);
}

#[tokio::test]
async fn an_abandoned_snapshot_loses_nothing() {
    let daemon = Daemon::start().await;
    let other = Daemon::start().await;
    let mut store = Store::default();
    for round in 0..8 {
        daemon
            .sh(&format!("head -c 900000 /dev/urandom > file{round}"))
            .await;
        if let Ok(snapshot) =
            tokio::time::timeout(Duration::from_millis(round), daemon.snapshot()).await
        {
            let snapshot = snapshot.unwrap();
            store.tree.apply(&snapshot.delta);
            store.blobs.extend(snapshot.blobs);
        }
    }
    store.save(&daemon).await;
    store.restore(&other).await.unwrap();
    assert_eq!(other.sh(FINGERPRINT).await, daemon.sh(FINGERPRINT).await);
}

#[tokio::test]
async fn a_file_over_the_limit_is_named_once_and_the_rest_is_saved() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon.sh("truncate -s 4G huge; echo a > small").await;
    assert_notice(&store.save(&daemon).await.notices, "512 MiB at most: huge.");
    assert_eq!(store.paths(), ["small"]);
    assert_eq!(store.save(&daemon).await, Snapshot::default());
    daemon.sh("echo b > huge").await;
    assert_eq!(changed(&store.save(&daemon).await), ["huge"]);
}

#[tokio::test]
async fn a_restore_refuses_bad_blobs_and_paths_that_leave_the_workspace() {
    let daemon = Daemon::start().await;
    let mut store = Store::default();
    daemon.sh("echo a > a; ln -s .. up").await;
    store.save(&daemon).await;
    daemon.sh("rm a").await;
    let corrupt = daemon
        .restore(&store.tree, |_| async {
            Ok::<_, String>(Bytes::from("other"))
        })
        .await;
    assert!(
        matches!(corrupt, Err(SandboxError::Blob { .. })),
        "{corrupt:?}"
    );
    for path in ["../out", "up/out", "%2E%2E"] {
        store
            .tree
            .entries
            .insert(path.to_owned(), Entry::Dir { mode: 0o755 });
        assert_refused(
            store.restore(&daemon).await,
            "not in a folder of the snapshot",
        );
        store.tree.remove(path);
    }
    store.restore(&daemon).await.unwrap();
    assert_eq!(daemon.sh("cat a").await, "a\n");
}
