use std::time::Duration;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use triyoke_connection::{Confined, Confinement, Exit, Freedom, SandboxError};

use crate::harness::{DEADLINE, Daemon};

const BESIDE_BROWSER: Confinement = Confinement {
    freedom: Freedom::Scratch,
    is_served: true,
};
const TOOL: Confinement = Confinement {
    freedom: Freedom::Tool,
    is_served: false,
};
const API: Confinement = Confinement {
    is_served: true,
    ..TOOL
};
const SET_UP: &str = "
    set -e
    mkdir src; echo 'print(1)' > app.py; echo 'x = 1' > src/lib.py; echo '[]' > notes.json
    git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm App
    mkdir -p node_modules/pad dist target/debug ~/.local/bin $TMPDIR/uploads
    touch node_modules/pad/index.js dist/data.txt target/CACHEDIR.TAG target/debug/tool compiled $TMPDIR/state
    chmod +x compiled; echo seed > data.txt";
const LISTEN: &str = "python3 -c 'import socket; socket.create_server((\"127.0.0.1\", 0))'";

async fn app(more_set_up: &str) -> Daemon {
    let daemon = Daemon::with_places().await;
    daemon.sh(&format!("{SET_UP}\n{more_set_up}")).await;
    daemon.mark().await.unwrap();
    daemon
}

impl Daemon {
    async fn confined(&self, script: &str, how: Confinement) -> Confined {
        self.run_confined(script, how, DEADLINE).await.unwrap()
    }

    async fn allows(&self, script: &str, how: Confinement) -> String {
        let Confined { output, trespass } = self.confined(&format!("set -e\n{script}"), how).await;
        assert_eq!(
            (trespass, output.exit),
            (None, Exit::Code(0)),
            "{script}: {}",
            output.text
        );
        output.text
    }

    async fn refuses(&self, script: &str, how: Confinement, words: &str) {
        let confined = self.confined(&format!("({script}) 2>&1; true"), how).await;
        let trespass = confined.trespass.as_deref().unwrap_or_default();
        assert!(trespass.contains(words), "{script}: {confined:?}");
    }
}

fn sql(database: &str, statement: &str) -> String {
    format!(
        "python3 -c \"import sqlite3; c = sqlite3.connect('{database}', isolation_level=None); print(c.execute('{statement}').fetchall()); c.close()\""
    )
}

#[tokio::test]
async fn no_command_changes_the_commits_files_by_any_means() {
    let daemon = app("").await;
    for how in [BESIDE_BROWSER, TOOL] {
        let words =
            "it writes to app.py, which is one of the commit's files; work on a copy in /tmp";
        daemon.refuses("echo x >> app.py", how, words).await;
        for script in [
            "cd src; : > ../app.py",
            "rm app.py",
            "mv src $TMPDIR/src",
            "echo x > $TMPDIR/x; mv $TMPDIR/x app.py",
            "chmod +x app.py",
            "ln -sf $PWD/app.py $TMPDIR/soft; echo x > $TMPDIR/soft",
            "echo x > /proc/self/cwd/app.py",
            "exec 5< app.py; echo x > /dev/fd/5",
            "echo x 1<> app.py",
            "python3 -c 'open(\"app.py\", \"r+\").write(\"x\")'",
            "python3 -c 'import os; os.truncate(\"app.py\", 0)'",
            "python3 -c 'import mmap; f = open(\"app.py\", \"r+b\"); mmap.mmap(f.fileno(), 0)[0] = 0'",
            "python3 -c 'import threading as t; t.Thread(target=open, args=(\"app.py\", \"w\")).start()'",
            "setsid -w sh -c 'echo x > src/lib.py'",
        ] {
            daemon
                .refuses(script, how, "one of the commit's files")
                .await;
        }
        daemon
            .refuses("sed -i s/1/2/ app.py", how, ", which is")
            .await;
        let through_link = "ln -f app.py $TMPDIR/hard; echo x > $TMPDIR/hard";
        daemon.refuses(through_link, how, "hard link").await;
    }
    daemon.sh("git diff --exit-code").await;
}

#[tokio::test]
async fn beside_a_browser_a_command_writes_only_files_of_its_own() {
    let daemon = app("").await;
    let how = BESIDE_BROWSER;
    daemon.sh("touch $TMPDIR/made-by-the-app").await;
    for (script, words) in [
        (
            "echo x > src/new",
            "it creates src/new, which is outside /tmp",
        ),
        ("echo x > data.txt", "outside /tmp"),
        ("touch ~/.config", "outside /tmp"),
        ("touch ../beyond", "outside /tmp"),
        ("echo x > $TMPDIR/state", "belongs to the app"),
        ("rm $TMPDIR/made-by-the-app", "belongs to the app"),
        (
            "mkdir -p $TMPDIR/uploads; touch $TMPDIR/uploads/x",
            "belongs to the app",
        ),
    ] {
        daemon.refuses(script, how, words).await;
    }
    daemon
        .allows("cp -r . $TMPDIR/copy; echo x > /dev/null; echo x > /dev/stderr; touch $SHM/x; rm -f absent", how)
        .await;
    daemon
        .allows("sed -i s/1/2/ $TMPDIR/copy/app.py; rm -r $TMPDIR/copy", how)
        .await;
    daemon.reset().await.unwrap();
    daemon.sh("touch $TMPDIR/copy").await;
    daemon
        .refuses("rm $TMPDIR/copy", how, "belongs to the app")
        .await;
}

#[tokio::test]
async fn a_tool_writes_new_files_and_data_but_installs_nothing() {
    let daemon = app("").await;
    daemon
        .allows(
            "echo x > src/out.txt; mkdir -p a/b ~/.local/share/tool; echo x >> data.txt; mv data.txt a/b; rm -r a
             echo x > ~/.local/share/tool/db; echo x > $TMPDIR/state",
            TOOL,
        )
        .await;
    for (script, words) in [
        ("echo x > node_modules/pad/index.js", "installs nothing"),
        ("mkdir node_modules/new", "installs nothing"),
        ("touch ~/.local/bin/tool", "installs nothing"),
        (
            "mkdir -p venv/lib/python3/site-packages",
            "installs nothing",
        ),
        ("echo x > compiled", "set-up built"),
        ("rm dist/data.txt", "set-up built"),
        ("echo x > target/debug/tool", "set-up built"),
        ("git tag v1", "repository"),
        ("exec 5<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}", "network"),
    ] {
        daemon.refuses(script, TOOL, words).await;
    }
}

#[tokio::test]
async fn caches_are_no_trespass() {
    let daemon = app("cp $(command -v bash) ~/.local/bin/cargo").await;
    daemon.sh("touch app.py").await;
    let script = "
        git status --short; git diff
        env -u PYTHONDONTWRITEBYTECODE python3 -c 'import src.lib'; ls src/__pycache__
        mkdir -p .pytest_cache/v ~/.cache/go-build node_modules/.cache
        ~/.local/bin/cargo -c 'cp app.py target/debug/tool; true'";
    for how in [BESIDE_BROWSER, TOOL] {
        daemon.allows(script, how).await;
    }
}

#[tokio::test]
async fn an_sqlite_database_can_be_read_but_not_written() {
    let make = [
        sql("app.db", "pragma journal_mode=wal"),
        sql("app.db", "create table t (x)"),
        "git add app.db".into(),
    ];
    let daemon = app(&make.join("\n")).await;
    let (read, write) = (
        sql("app.db", "select count(*) from t"),
        sql("app.db", "insert into t values (1)"),
    );
    for how in [BESIDE_BROWSER, API] {
        assert_eq!(daemon.allows(&read, how).await, "[(0,)]\n");
        let server = write.replace(
            "c.close()",
            "open('ready', 'w'); import time; time.sleep(600)",
        );
        daemon.start_job(server).await.unwrap();
        daemon.until("test -e ready").await;
        assert_eq!(daemon.allows(&read, how).await, "[(1,)]\n");
        daemon.refuses(&write, how, "it writes to app.db,").await;
        daemon
            .refuses("rm app.db-wal", BESIDE_BROWSER, "app.db-wal")
            .await;
        // The reader is now the last to close the database, and so empties the log into it.
        daemon.stop_all().await.unwrap();
        assert_eq!(daemon.allows(&read, how).await, "[(1,)]\n");
        daemon.reset().await.unwrap();
    }
    daemon.take_away(&[]).await.unwrap();
    let gone = daemon.confined(&read, BESIDE_BROWSER).await;
    assert_eq!((gone.trespass, gone.output.exit), (None, Exit::Code(1)));
}

#[tokio::test]
async fn what_the_app_writes_meanwhile_is_not_put_down_to_the_command() {
    let daemon = app("").await;
    let server = "until test -e $TMPDIR/request; do sleep 0.02; done; echo saved > notes.json";
    daemon.start_job(server).await.unwrap();
    let client = "touch $TMPDIR/request; until grep saved notes.json; do sleep 0.02; done";
    assert_eq!(daemon.allows(client, BESIDE_BROWSER).await, "saved\n");
}

#[tokio::test]
async fn a_command_neither_stands_in_for_the_app_nor_kills_it() {
    let daemon = app("").await;
    daemon.refuses(LISTEN, API, "listens on a port").await;
    daemon.allows(LISTEN, TOOL).await;
    let on_a_file = "cd $TMPDIR; python3 -c 'import socket as s; u = s.socket(s.AF_UNIX); u.bind(\"s\"); u.listen()'";
    daemon.allows(on_a_file, API).await;

    daemon.start_job("echo $$ > pid; sleep 600").await.unwrap();
    assert!(daemon.is_running("pid").await);
    for script in ["kill $(cat pid)", "kill -9 -- -$(cat pid)"] {
        daemon.refuses(script, API, "did not start").await;
    }
    daemon
        .allows(
            "kill -0 $(cat pid); sleep 600 & kill -9 $!; timeout 0.05 sleep 600 || true",
            API,
        )
        .await;
    assert!(daemon.is_running("pid").await);
}

#[tokio::test]
async fn a_command_ends_as_it_would_and_no_process_outlives_it() {
    let daemon = app("").await;
    let ended = daemon
        .confined("cat; echo out; yes | head -1; exit 7", TOOL)
        .await
        .output;
    assert_eq!((&*ended.text, ended.exit), ("out\ny\n", Exit::Code(7)));
    let killed = daemon.confined("kill -35 $$", TOOL).await.output;
    assert_eq!(killed.exit, Exit::Signal(35));

    let detach = "rm -f pid; setsid sh -c 'echo $$ > pid; exec sleep 600' & until test -s pid; do sleep 0.02; done";
    daemon.allows(detach, TOOL).await;
    assert!(!daemon.is_running("pid").await);
    let late = daemon.run_confined(format!("{detach}; sleep 600"), TOOL, Duration::from_secs(3));
    assert_eq!(late.await.unwrap().output.exit, Exit::TimedOut);
    assert!(!daemon.is_running("pid").await);
}

#[tokio::test]
async fn where_tracing_is_forbidden_no_command_runs() {
    // The filter holds for this test's thread, and for the daemon that it starts.
    let ptrace = [(libc::SYS_ptrace, Vec::new())].into();
    let denied = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(ptrace, SeccompAction::Allow, denied, architecture).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();

    let daemon = app("").await;
    let error = daemon.run_confined("touch ran", TOOL, DEADLINE).await;
    assert!(
        matches!(&error, Err(SandboxError::Setup(why)) if why.contains("ptrace: EPERM")),
        "{error:?}"
    );
    assert!(!daemon.path("ran").exists());
}
