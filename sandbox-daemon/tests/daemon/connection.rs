use std::{net::SocketAddr, path::Path, process::Stdio, sync::Arc, time::Duration};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpStream,
    process::Child,
    task::JoinSet,
    time::timeout,
};
use triyoke_connection::{
    Command, DaemonOptions, NOT_CUT_OFF, SECRET_VARIABLE, Sandbox, SandboxError, present_secret,
};
use triyoke_protocol::{
    Mux, Reply, Request, Side, SnapshotPart, VERSION, exchange_heartbeats, receive, send,
};
use triyoke_snapshot::Entry;

use crate::harness::{DEADLINE, Daemon, Greeter, assert_refused, program, stdio};

const QUICK_HEARTBEAT: Duration = Duration::from_millis(20);

#[tokio::test]
async fn loopback_ports_lead_to_their_tunnels() {
    let daemon = Daemon::start().await;
    let port = daemon
        .serve_port(0, Arc::new(Greeter("model")))
        .await
        .unwrap();
    let talk = |port: &str| format!("exec 3<>/dev/tcp/127.0.0.1/{port}; printf ping >&3; cat <&3");
    assert_eq!(daemon.sh(&talk("${https_proxy##*:}")).await, "proxyping");
    assert_eq!(daemon.sh(&talk(&port.to_string())).await, "modelping");
    assert_eq!(
        daemon.sh("echo $HTTP_PROXY").await,
        format!("http://127.0.0.1:{}\n", daemon.proxy_port())
    );
    assert_refused(
        daemon.serve_port(port, Arc::new(Greeter(""))).await,
        "Cannot listen",
    );
}

#[tokio::test]
async fn a_port_that_nothing_serves_is_not_ready() {
    let daemon = Daemon::start().await;
    let unserved = tokio::net::TcpSocket::new_v4().unwrap();
    unserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = unserved.local_addr().unwrap().port();
    assert_refused(daemon.connect_port(port).await.map(drop), "Nothing answers");
    assert_eq!(
        daemon
            .wait_http(port, "/", Duration::from_millis(100))
            .await,
        Ok(None)
    );
}

#[tokio::test]
async fn more_calls_than_channels_wait_their_turn() {
    let daemon = Daemon::start().await;
    let mut calls = JoinSet::new();
    for n in 0..1000 {
        let sandbox = daemon.sandbox.clone();
        calls.spawn(async move {
            sandbox
                .write_file(&n.to_string(), n.to_string())
                .await
                .unwrap();
            assert_eq!(
                sandbox.read_bytes(&n.to_string(), 4).await.unwrap(),
                n.to_string()
            );
        });
    }
    calls.join_all().await;
}

#[tokio::test]
async fn the_daemon_ends_everything_when_the_worker_leaves() {
    let daemon = Daemon::start().await;
    let pid = daemon.sh("setsid sleep 600 & echo $!").await;
    let Daemon {
        sandbox,
        mut process,
        home: _home,
    } = daemon;
    drop(sandbox);
    assert!(
        timeout(DEADLINE, process.wait())
            .await
            .unwrap()
            .unwrap()
            .success()
    );
    assert!(!Path::new("/proc").join(pid.trim()).exists());
}

#[tokio::test]
async fn the_daemon_leaves_a_silent_worker() {
    let home = tempfile::tempdir().unwrap();
    let mut process = program(&home, DaemonOptions::default())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mux, driver) = Mux::new(stdio(&mut process), Side::Worker, |_, _| ());
    tokio::spawn(driver);
    let mut channel = mux.open().await.unwrap();
    send(
        &mut channel,
        &Request::Hello {
            version: VERSION,
            heartbeat: QUICK_HEARTBEAT,
        },
    )
    .await
    .unwrap();
    let output = timeout(DEADLINE, process.wait_with_output())
        .await
        .unwrap()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("nothing was heard"));
}

#[tokio::test]
async fn calls_to_a_killed_daemon_say_that_the_sandbox_is_gone() {
    let mut daemon = Daemon::start().await;
    daemon.process.kill().await.unwrap();
    assert!(matches!(
        daemon.run(Command::new("true")).await,
        Err(SandboxError::Gone(_))
    ));
}

async fn listening(home: &TempDir, cut_off_from: Option<SocketAddr>) -> (Child, String) {
    let options = DaemonOptions {
        listen: Some(([127, 0, 0, 1], 0).into()),
        cut_off_from,
        ..DaemonOptions::default()
    };
    let mut process = program(home, options)
        .env(SECRET_VARIABLE, "right")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(process.stderr.as_mut().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    (process, line.rsplit(' ').next().unwrap().to_owned())
}

#[tokio::test]
async fn a_network_that_comes_up_late_and_open_admits_no_worker() {
    let home = tempfile::tempdir().unwrap();
    let beacon = tokio::net::TcpSocket::new_v4().unwrap();
    beacon.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (mut process, address) = listening(&home, beacon.local_addr().ok()).await;
    let _open = beacon.listen(1024).unwrap();
    assert!(
        present_secret(&mut TcpStream::connect(address).await.unwrap(), "right")
            .await
            .is_err()
    );
    assert_eq!(
        process.wait().await.unwrap().code(),
        Some(NOT_CUT_OFF.into())
    );
}

#[tokio::test]
async fn a_listening_daemon_serves_only_the_holder_of_its_secret() {
    let home = tempfile::tempdir().unwrap();
    let (mut process, address) = listening(&home, None).await;
    let address = &address;
    let _idle = TcpStream::connect(address).await.unwrap();
    let mut stranger = TcpStream::connect(address).await.unwrap();
    assert!(present_secret(&mut stranger, "wrong").await.is_err());
    let mut worker = TcpStream::connect(address).await.unwrap();
    present_secret(&mut worker, "right").await.unwrap();
    let sandbox = Sandbox::connect(Box::new(worker), Arc::new(Greeter("")))
        .await
        .unwrap();
    assert_eq!(
        sandbox
            .run(Command::new(format!("echo \"[${SECRET_VARIABLE}]\"")))
            .await
            .unwrap()
            .text,
        "[]\n"
    );
    sandbox.close();
    assert!(
        timeout(DEADLINE, process.wait())
            .await
            .unwrap()
            .unwrap()
            .success()
    );
}

/// A daemon that answers a snapshot with `part`, and that has no heartbeat if there is none.
async fn faulty_daemon(part: Option<SnapshotPart>, heartbeat: Duration) -> Sandbox {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    let (_, driver) = Mux::new(theirs, Side::Daemon, move |_, mut channel| {
        let part = part.clone();
        tokio::spawn(async move {
            if let Request::Hello { .. } = receive(&mut channel).await.unwrap() {
                send(&mut channel, &Reply::Ok(1_u16)).await.unwrap();
                exchange_heartbeats(
                    channel,
                    if part.is_some() {
                        heartbeat
                    } else {
                        DEADLINE * 2
                    },
                )
                .await;
            } else {
                send(&mut channel, &Reply::Ok(part.unwrap())).await.unwrap();
            }
        });
    });
    tokio::spawn(driver);
    Sandbox::connect_with_heartbeat(Box::new(ours), Arc::new(Greeter("")), heartbeat)
        .await
        .unwrap()
}

#[tokio::test]
async fn the_worker_gives_up_a_silent_daemon() {
    let sandbox = faulty_daemon(None, QUICK_HEARTBEAT).await;
    assert!(
        timeout(DEADLINE, sandbox.closed())
            .await
            .unwrap()
            .to_string()
            .contains("nothing was heard")
    );
}

#[tokio::test]
async fn the_worker_rejects_a_snapshot_that_it_could_not_restore() {
    let unsent = Entry::File {
        mode: 0,
        chunks: vec![blake3::hash(b"unsent").to_hex().to_string()],
    };
    let parts = [
        (
            SnapshotPart::Removed("../up".to_owned()),
            "outside the workspace",
        ),
        (
            SnapshotPart::Changed("a".to_owned(), unsent),
            "without its content",
        ),
    ];
    for (part, words) in parts {
        let result = faulty_daemon(Some(part), DEADLINE).await.snapshot().await;
        assert!(
            matches!(&result, Err(SandboxError::Gone(reason)) if reason.contains(words)),
            "{result:?}"
        );
    }
}
