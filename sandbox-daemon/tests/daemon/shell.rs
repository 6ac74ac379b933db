use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use triyoke_connection::{Command, DaemonOptions, Exit, JobId, limits};

use crate::harness::{DEADLINE, Daemon, assert_notice, assert_refused};

#[tokio::test]
async fn each_command_starts_afresh_in_the_workspace() {
    let daemon = Daemon::start().await;
    daemon.set_env("GREETING", "a 'b'");
    assert_eq!(
        daemon
            .sh("mkdir sub; cd sub; X=1; echo $GREETING; echo err >&2; yes | head -1")
            .await,
        "a 'b'\nerr\ny\n"
    );
    assert_eq!(
        daemon.sh("echo \"${PWD##*/} [$X] $#\"").await,
        "workspace [] 0\n"
    );
    let command = Command::new("echo ${PWD##*/}; cat")
        .cwd("sub")
        .stdin("input");
    assert_eq!(daemon.run(command).await.unwrap().text, "sub\ninput");
    assert_eq!(
        daemon
            .sh("cat /proc/self/oom_score_adj; rm -r \"$PWD\"")
            .await,
        "1000\n"
    );
    assert_eq!(daemon.sh("ls").await, "");
}

#[tokio::test]
async fn a_shell_that_was_started_early_is_like_a_new_one() {
    let daemon = Daemon::start().await;
    daemon.sh("sleep 2.1").await;
    assert_eq!(
        daemon
            .sh("echo $((SECONDS < 2)); test ! -e /proc/$$/fd/4")
            .await,
        "1\n"
    );
    daemon.set_env("LATE", "set");
    assert_eq!(daemon.sh("echo $LATE").await, "set\n");
    let kill_it = "until other=$(pgrep -P $PPID -x bash | grep -vx $$); do :; done; kill -9 $other; \
                   while kill -0 $other 2>&-; do :; done";
    daemon.sh(kill_it).await;
    assert_eq!(daemon.sh("echo alive").await, "alive\n");
    daemon.set_env(
        "BASH_ENV",
        format!("{}/start-up", daemon.sh("pwd").await.trim()),
    );
    daemon.sh("echo 'FROM_FILE=changed' >start-up").await;
    assert_eq!(daemon.sh("echo $FROM_FILE").await, "changed\n");
}

#[tokio::test]
async fn a_command_that_cannot_start_is_refused_with_the_cause() {
    let daemon = Daemon::start().await;
    assert_refused(
        daemon.run(Command::new("ls").cwd("missing")).await,
        "not a folder",
    );
    assert_refused(daemon.run(Command::new("a\0b")).await, "NUL");
    assert_refused(
        daemon
            .run(Command::new("#".repeat(limits::TEXT_BYTES + 1)))
            .await,
        "limit",
    );
    assert_refused(
        daemon
            .run(Command::new("#".repeat(limits::FRAME_BYTES)))
            .await,
        "limit",
    );
    assert_refused(
        daemon
            .run(Command::new("cat").stdin(vec![0; limits::STDIN_BYTES + 1]))
            .await,
        "limit",
    );
    assert_eq!(daemon.sh("echo fine").await, "fine\n");
}

#[tokio::test]
async fn a_background_child_outlives_the_call_as_a_job() {
    let daemon = Daemon::start().await;
    let output = daemon
        .output("(until test -e go; do sleep 0.02; done; echo late; exit 3) & echo up")
        .await;
    assert_eq!((output.text.as_str(), output.exit), ("up\n", Exit::Code(0)));
    assert_notice(&output.notices, "background job 1");
    assert_eq!(daemon.sh("echo next").await, "next\n");
    daemon.write_file("go", "").await.unwrap();
    let job = daemon.job_output(JobId(1), DEADLINE).await.unwrap();
    assert_eq!(
        (job.text.as_str(), job.exit),
        ("late\n", Some(Exit::Code(3)))
    );
}

#[tokio::test]
async fn a_server_job_answers_across_calls_until_it_is_stopped() {
    let daemon = Daemon::start().await;
    let server = "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler); \
                  print(s.server_port, file=open('port', 'w'), flush=True); s.serve_forever()";
    let job = daemon
        .start_job(format!("python3 -c \"{server}\""))
        .await
        .unwrap();
    daemon.until("test -s port").await;
    let port = daemon.sh("cat port").await.trim().parse().unwrap();
    assert_eq!(
        daemon.wait_http(port, "/missing", DEADLINE).await,
        Ok(Some(404))
    );
    assert_eq!(daemon.wait_http(port, "/", DEADLINE).await, Ok(Some(200)));
    let log = daemon.job_output(job, Duration::ZERO).await.unwrap();
    assert!(
        log.text.contains("GET /missing") && log.exit.is_none(),
        "{log:?}"
    );
    let stopped = daemon.stop_job(job).await.unwrap();
    assert_eq!(
        (stopped.text.as_str(), stopped.exit),
        ("", Some(Exit::Signal(15)))
    );
    assert_refused(
        daemon.job_output(JobId(9), Duration::ZERO).await,
        "no background job 9",
    );
}

#[tokio::test]
async fn the_model_hears_once_that_a_job_ended() {
    let daemon = Daemon::start().await;
    daemon.start_job("exit 7").await.unwrap();
    let mut notices = Vec::new();
    while !notices.iter().any(|notice: &String| notice.contains("job")) {
        notices = daemon.output("true").await.notices;
    }
    assert_notice(&notices, "Background job 1 (`exit 7`) ended: exit code 7.");
    assert!(!daemon.output("true").await.notices.concat().contains("job"));
}

#[tokio::test]
async fn pagers_editors_and_prompts_never_wait() {
    let daemon = Daemon::start().await;
    daemon
        .sh("git init -q; for n in {1..300}; do git commit -q --allow-empty -m $n; done; git commit --amend --allow-empty")
        .await;
    assert_eq!(daemon.sh("git -p log --oneline").await.lines().count(), 300);
    assert_eq!(daemon.sh("echo next").await, "next\n");
    for (script, code) in [
        ("read -p 'Framework? ' x", 1),
        ("cat", 0),
        ("read x < /dev/tty", 1),
    ] {
        assert_eq!(
            daemon.output(script).await.exit,
            Exit::Code(code),
            "{script}"
        );
    }
}

#[tokio::test]
async fn any_bytes_decode_even_across_writes() {
    let daemon = Daemon::start().await;
    assert_eq!(daemon.sh(r"printf 'a\377\000b'").await, "a\u{fffd}\0b");
    assert!(
        daemon
            .sh("head -c 4096 /dev/urandom")
            .await
            .contains('\u{fffd}')
    );
    assert_eq!(
        daemon
            .sh(r"printf '\360\237'; sleep 0.2; printf '\230\200'")
            .await,
        "😀"
    );
}

#[tokio::test]
async fn long_output_keeps_its_start_its_end_and_the_exit_code() {
    let daemon = Daemon::start().await;
    let script =
        "printf start; head -c 200000 /dev/zero | tr '\\0' x; echo; echo 'error: broken'; exit 1";
    let output = daemon
        .run(Command::new(script).output_cap(40))
        .await
        .unwrap();
    assert_eq!(
        output.text,
        "startxxxxxxxxxxxxxxx\n[... 199980 bytes dropped ...]\nxxxxx\nerror: broken\n"
    );
    assert_eq!(output.exit, Exit::Code(1));
}

#[tokio::test]
async fn a_flooding_job_is_capped_and_holds_nothing_up() {
    let daemon = Daemon::start().await;
    daemon
        .sh("(yes | head -c 1000000; touch flooded; yes) &")
        .await;
    daemon.until("test -e flooded").await;
    let text = daemon.stop_job(JobId(1)).await.unwrap().text;
    assert!(text.len() < limits::VIEW_BYTES + 100 && text.contains("bytes dropped"));
}

#[tokio::test]
async fn a_deadline_ends_a_command_that_ignores_signals_and_no_other() {
    let daemon = Daemon::start().await;
    daemon.sh("sleep 600 & echo $! > other").await;
    let script = "trap '' TERM; setsid sleep 600 & echo $! > child; echo $$ > shell; echo partial; while :; do sleep 1; done";
    let output = daemon
        .run(Command::new(script).timeout(Duration::from_secs(3)))
        .await
        .unwrap();
    assert_eq!(
        (output.text.as_str(), output.exit),
        ("partial\n", Exit::TimedOut)
    );
    assert!(!daemon.is_running("shell").await && !daemon.is_running("child").await);
    assert!(daemon.is_running("other").await);
}

#[tokio::test]
async fn an_abandoned_command_is_ended() {
    let daemon = Daemon::start().await;
    tokio::select! {
        output = daemon.run(Command::new("echo $$ > pid; sleep 600").timeout(Duration::MAX)) => panic!("{output:?}"),
        () = daemon.until("test -s pid") => {}
    }
    daemon.until("! kill -0 $(cat pid)").await;
}

#[tokio::test]
async fn the_daemon_survives_loose_signals() {
    let daemon = Daemon::start().await;
    assert_eq!(daemon.output("kill -9 0").await.exit, Exit::Signal(9));
    assert_eq!(daemon.output("kill -40 $$").await.exit, Exit::Signal(40));
    assert_eq!(
        daemon
            .sh("kill $PPID; kill -INT $PPID; grep -c 'needl[e]' /proc/$$/cmdline; : needle")
            .await,
        "0\n"
    );
}

#[tokio::test]
async fn stop_all_ends_daemonised_processes_but_not_piped_ones() {
    let daemon = Daemon::start().await;
    let mut piped = daemon
        .spawn_piped("echo $$ > piped; echo warning >&2; cat")
        .await
        .unwrap();
    daemon
        .sh("setsid -f bash -c 'trap \"\" TERM; echo $$ > hidden; sleep 600' >/dev/null 2>&1")
        .await;
    assert!(daemon.is_running("hidden").await);
    daemon.stop_all().await.unwrap();
    assert!(!daemon.is_running("hidden").await);
    piped.write_u32(77).await.unwrap();
    assert_eq!(piped.read_u32().await.unwrap(), 77);
    assert_eq!(piped.stderr().tail().await.unwrap(), "warning\n");
}

#[tokio::test]
async fn a_piped_process_ends_its_stream_and_is_ended_by_a_drop() {
    let daemon = Daemon::start().await;
    let mut piped = daemon.spawn_piped("echo bye").await.unwrap();
    let mut text = String::new();
    piped.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "bye\n");
    let piped = daemon
        .spawn_piped("echo $$ > pid; sleep 600")
        .await
        .unwrap();
    assert!(daemon.is_running("pid").await);
    drop(piped);
    daemon.until("! kill -0 $(cat pid)").await;
}

#[tokio::test]
async fn a_writer_over_the_disk_limit_is_ended_and_can_be_cleaned_up() {
    let daemon = Daemon::with(DaemonOptions {
        disk_limit: Some(4 << 20),
        ..DaemonOptions::default()
    })
    .await;
    let output = daemon
        .output(
            "for n in {1..100}; do head -c 1000000 /dev/urandom >> big; sleep 0.1; done; sleep 100",
        )
        .await;
    assert_eq!(output.exit, Exit::Signal(9));
    assert_notice(&output.notices, "disk limit of 4 MiB");
    daemon.sh("rm big; sleep 0.5").await;
}
