//! A server under a low limit on open files.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use triyoke_testbed::PATIENCE;

use crate::machine::{Machine, SOLO, id_of, two_files};

const TOKEN: &str = "the-operators-token-in-tests";
const STREAMS: usize = 300;

/// Returns the answer's status, and the connection, which stays open.
async fn get(address: &str, path: &str) -> (String, TcpStream) {
    let mut connection = TcpStream::connect(address).await.unwrap();
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
    connection.write_all(request.as_bytes()).await.unwrap();
    let mut start = [0; 12];
    timeout(PATIENCE, connection.read_exact(&mut start))
        .await
        .expect("the server has stalled")
        .unwrap();
    (
        String::from_utf8_lossy(&start[9..]).into_owned(),
        connection,
    )
}

/// Opens the streams, carries a run out beside them, and returns how many were accepted.
async fn accepted_streams(ulimit: &str) -> usize {
    let mut machine = Machine::new(two_files).await;
    machine.set("TRIYOKE_TOKEN", TOKEN);
    let server = machine.start_after(ulimit, &["serve", "--listen", "127.0.0.1:0", "--json"]);
    let url = server.first_value().await["url"]
        .as_str()
        .unwrap()
        .to_owned();
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    machine.set("TRIYOKE_URL", &url);
    machine.write("spec.md", "- A note can be added.\n");
    let waiting = machine
        .json(&["submit", "--spec", "spec.md", "--approve-spec"])
        .await;

    let mut streams = Vec::new();
    for _ in 0..STREAMS {
        match get(address, &format!("/v1/runs/{}/events", id_of(&waiting))).await {
            (status, stream) if status == "200" => streams.push(stream),
            (status, _) => assert_eq!(status, "503"),
        }
    }
    let accepted = streams.len();
    assert_eq!(get(address, "/healthz").await.0, "200");
    let run = machine.json(&[&["submit"], &SOLO[..]].concat()).await;
    let has_ended = async || {
        (machine.json(&["show", id_of(&run)]).await["status"] == "unverified").then_some(())
    };
    triyoke_testbed::eventually("the run to end", has_ended).await;
    accepted
}

#[tokio::test]
async fn a_low_soft_limit_is_raised() {
    assert_eq!(accepted_streams("ulimit -S -n 256").await, STREAMS);
}

#[tokio::test]
async fn under_a_low_hard_limit_streams_leave_room_for_probes_and_runs() {
    assert_eq!(accepted_streams("ulimit -n 256").await, 96);
}
