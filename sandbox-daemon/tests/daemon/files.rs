use std::fs;

use triyoke_connection::limits;

use crate::harness::{Daemon, assert_refused};

async fn edited(daemon: &Daemon, content: &[u8], old: &str, new: &str) -> Vec<u8> {
    daemon.write_file("file", content).await.unwrap();
    daemon.edit_file("file", old, new, false).await.unwrap();
    fs::read(daemon.path("file")).unwrap()
}

#[tokio::test]
async fn an_edit_keeps_line_endings_and_foreign_bytes() {
    let daemon = Daemon::start().await;
    assert_eq!(
        edited(&daemon, b"a\r\nb\r\nc\r\n", "a\nb", "x\ny").await,
        b"x\r\ny\r\nc\r\n"
    );
    assert_eq!(
        edited(&daemon, b"z\na\r\nb\nc\r\n", "a\nb", "x\ny").await,
        b"z\nx\r\ny\nc\r\n"
    );
    assert_eq!(
        edited(&daemon, b"a\r\nb", "b", "x\ny").await,
        b"a\r\nx\r\ny"
    );
    assert_eq!(
        edited(&daemon, b"\xEF\xBB\xBFn=1\n\xFC\n", "n=1", "n=2").await,
        b"\xEF\xBB\xBFn=2\n\xFC\n"
    );
}

#[tokio::test]
async fn a_doubtful_edit_says_why_and_changes_nothing() {
    let daemon = Daemon::start().await;
    daemon.write_file("file", "x\n  yyy\nx\n").await.unwrap();
    assert_refused(
        daemon.edit_file("file", "x", "z", false).await,
        "2 times (line 1, 3)",
    );
    assert_refused(daemon.edit_file("file", "yy", "z", false).await, "2 times");
    assert_refused(
        daemon.edit_file("file", "\tyyy", "z", false).await,
        "first line is at line 2",
    );
    assert_refused(daemon.edit_file("file", "", "z", false).await, "empty");
    assert_refused(
        daemon.edit_file("missing", "x", "z", false).await,
        "no such file",
    );
    assert_eq!(
        daemon.edit_file("file", "x", "z", true).await.unwrap(),
        "Edited file in 2 places, from line 1."
    );
    assert_eq!(daemon.sh("cat file").await, "z\n  yyy\nz\n");
}

#[tokio::test]
async fn huge_and_special_files_are_answered_without_being_read() {
    let daemon = Daemon::start().await;
    daemon
        .sh("truncate -s 4G sparse; seq 10 > lines; truncate -s 4G lines; mkfifo pipe")
        .await;
    assert_refused(
        daemon.read_text("sparse", Some(1), Some(10)).await,
        "binary file of 4096 MiB",
    );
    assert!(
        daemon
            .read_text("lines", Some(1), Some(10))
            .await
            .unwrap()
            .contains("10\t10\n[")
    );
    assert_refused(daemon.read_bytes("sparse", 1 << 20).await, "limit of 1 MiB");
    assert_refused(
        daemon.edit_file("sparse", "a", "b", false).await,
        "limit of 16 MiB",
    );
    assert_refused(
        daemon.read_text("pipe", None, None).await,
        "not a regular file",
    );
    assert_refused(
        daemon.write_file("pipe", vec![1; 2 << 20]).await,
        "not a regular file",
    );
}

#[tokio::test]
async fn a_view_numbers_its_lines_and_says_how_to_go_on() {
    let daemon = Daemon::start().await;
    daemon
        .sh(r"printf '\357\273\277a\r\nb\r\nc' > small; seq 100000 > long; mkdir sub; touch empty")
        .await;
    assert_eq!(
        daemon.read_text("small", None, None).await.unwrap(),
        "1\ta\n2\tb\n3\tc\n"
    );
    let middle = daemon.read_text("small", Some(2), Some(1)).await.unwrap();
    assert_eq!(
        middle,
        "2\tb\n[The file has 10 bytes. Read on from line 3.]\n"
    );
    assert_eq!(
        daemon.read_text("small", Some(9), None).await.unwrap(),
        "[The file ends at line 3.]\n"
    );
    assert_eq!(
        daemon.read_text("empty", None, None).await.unwrap(),
        "[The file is empty.]\n"
    );
    assert!(
        daemon
            .read_text("long", None, Some(u64::MAX))
            .await
            .unwrap()
            .len()
            < limits::VIEW_BYTES + 100
    );
    assert_eq!(
        daemon.read_text(".", None, None).await.unwrap(),
        "[A folder with 4 entries.]\nempty\nlong\nsmall\nsub/\n"
    );
}

#[tokio::test]
async fn large_content_arrives_intact_by_file_and_by_heredoc() {
    let daemon = Daemon::start().await;
    let text: String = (0..12_000)
        .map(|n| format!("line {n} é 😀 $x `y` \\n \u{1}\n"))
        .collect();
    assert!(text.len() > 300_000);
    daemon.write_file("new/folder/a", &text).await.unwrap();
    daemon
        .sh(&format!("cat > b <<'END'\n{text}END\ncmp new/folder/a b"))
        .await;
    assert_eq!(daemon.read_bytes("b", u64::MAX).await.unwrap(), text);
}

#[tokio::test]
async fn a_write_keeps_the_mode_and_follows_a_link() {
    let daemon = Daemon::start().await;
    daemon
        .sh("touch script; chmod 750 script; ln -s script link")
        .await;
    daemon.write_file("link", "echo hi").await.unwrap();
    assert_eq!(
        daemon
            .sh("./script; stat -c %a script; readlink link; ls -A")
            .await,
        "hi\n750\nscript\nlink\nscript\n"
    );
}
