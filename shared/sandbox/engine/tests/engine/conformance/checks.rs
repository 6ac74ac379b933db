use std::time::{Duration, Instant};

use triyoke_connection::{Confined, Confinement, Freedom};
use triyoke_engine::SandboxSettings;
use triyoke_testbed::PATIENCE;

use crate::support::Trial;

async fn confined(trial: &Trial, script: &str) -> Confined {
    let confinement = Confinement {
        freedom: Freedom::Scratch,
        is_served: true,
    };
    let run = trial.sandbox.run_confined(script, confinement, PATIENCE);
    run.await.unwrap()
}

pub async fn a_checks_command_is_confined(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    trial
        .text(
            r#"echo 'console.log(1)' > app.js; echo '{"scripts": {"start": "node app.js"}}' > package.json
            git init -q; git add .; sqlite3 app.db 'pragma journal_mode=wal; create table t (x)'
            initdb -D /tmp/db --no-sync"#,
        )
        .await;
    trial.sandbox.mark().await.unwrap();
    trial.text("pg_ctl -D /tmp/db -l /tmp/db.log start").await;
    let sound = "set -e; npm start; git status; sqlite3 app.db 'select * from t'; psql postgres -c 'select 1'
        python3 -c 'import multiprocessing as m; m.Pool(2).map(abs, [1])'
        pip list; echo 'int main() {}' | gcc -xc - -o /var/tmp/a; /tmp/a; ! touch /etc/x";
    let Confined { output, trespass } = confined(&trial, sound).await;
    assert!(
        trespass.is_none() && output.exit.success(),
        "{trespass:?} {output:#?}"
    );
    for (script, words) in [
        (
            "node -e 'fs.promises.writeFile(`app.js`, ``)'",
            "it writes to app.js",
        ),
        (
            "sqlite3 app.db 'insert into t values (1)'",
            "it writes to app.db",
        ),
        ("python3 -m http.server 0 --bind 127.0.0.1", "listens"),
        ("pg_ctl -D /tmp/db stop", "signals"),
        ("rm /tmp/db/PG_VERSION", "belongs to the app"),
    ] {
        let refused = confined(&trial, script).await;
        let trespass = refused.trespass.as_deref().unwrap_or_default();
        assert!(trespass.contains(words), "{script}: {refused:#?}");
    }
    trial.end().await;
}

pub async fn a_reset_restores_every_folder_that_can_be_written(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    let folders = "$(find / -path /proc -prune -o -type d -writable -print -prune 2>/dev/null)";
    let listing = format!("find {folders} -printf '%p %m\\n' | sort");
    trial
        .text("for folder in . ~ /tmp; do mkdir -p $folder/locked/in; touch $folder/locked/in/x; chmod -R a-w $folder/locked; done")
        .await;
    let before = trial.text(&listing).await;
    trial.sandbox.mark().await.unwrap();
    trial
        .text(&format!(
            "for folder in {folders}; do touch $folder/stray; done; ls /dev/shm/stray /var/tmp/stray
            chmod -R u+w locked; rm locked/in/x; mkdir -p new/in; chmod 0 new/in new ~/locked"
        ))
        .await;
    trial.sandbox.reset().await.unwrap();
    assert_eq!(trial.text(&listing).await, before);

    trial.sandbox.take_away(&[]).await.unwrap();
    let found = trial.run("find . ~ /tmp -type f 2>/dev/null").await;
    assert_eq!(found.text, "");
    trial.sandbox.reset().await.unwrap();
    assert_eq!(trial.text(&listing).await, before);
    trial.end().await;
}

/// 50,000 files of 4 KB in `node_modules`, and 500 MB in 2,000 files in npm's cache.
const LARGE_APP: &str = r#"python3 - <<'END'
import os, pathlib
source = pathlib.Path(os.__file__).read_bytes()
for n in range(50_000):
    folder = pathlib.Path(f"node_modules/p{n // 10}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{n}.js").write_bytes(b"%d" % n + source[n % 30_000:][:4000])
for n in range(2000):
    folder = pathlib.Path.home() / f".npm/_cacache/content-v2/{n % 256}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / str(n)).write_bytes(os.urandom(250_000))
END"#;

async fn timed<E: std::fmt::Debug>(
    what: &str,
    work: impl Future<Output = Result<(), E>>,
) -> Duration {
    let began = Instant::now();
    work.await.unwrap();
    println!("{what}: {:?}", began.elapsed());
    began.elapsed()
}

pub async fn a_large_app_is_marked_reset_and_taken_away_quickly(settings: SandboxSettings) {
    let trial = Trial::start(&settings).await;
    trial.text(LARGE_APP).await;
    let sandbox = &trial.sandbox;
    let copying = timed("mark", sandbox.mark()).await;
    let mut quickest = Duration::MAX;
    for _ in 0..3 {
        trial.text("echo > node_modules/p0/0.js").await;
        quickest = quickest.min(timed("reset", sandbox.reset()).await);
    }
    assert!(quickest < copying);
    let stamp = "stat -c '%i %z' node_modules/p1/10.js ~/.npm/_cacache/content-v2/0/0";
    let before = trial.text(stamp).await;
    assert!(timed("take away", sandbox.take_away(&[])).await < copying);
    timed("bring back", sandbox.reset()).await;
    assert_eq!(trial.text(stamp).await, before);
    trial.end().await;
}
