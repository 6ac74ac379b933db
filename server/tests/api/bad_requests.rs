use std::time::Duration;

use reqwest::{Body, Method};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use triyoke_client::ErrorKind::{Malformed, NotFound, Refused, TooLarge, WrongMethod};
use triyoke_domain::job::MAX_JOB_BYTES;
use triyoke_server::ServerSettings;
use triyoke_testbed::soon;

use crate::site::{OPERATOR, Site, header, refused};

#[tokio::test]
async fn a_bad_job_is_told_its_fault_and_leaves_nothing() {
    let site = Site::start().await;
    let deep = "[".repeat(100_000);
    let cases = [
        (&b""[..], Refused, "prompt is empty"),
        (br#"{"prompt": "#, Malformed, "not JSON"),
        (b"{\"prompt\": \"\xfc\"}", Malformed, "UTF-8"),
        (deep.as_bytes(), Malformed, "not JSON"),
        (
            br#"{"promt": "A timer"}"#,
            Refused,
            "did you mean `prompt`?",
        ),
        (
            br#"{"prompt": "A timer", "max_usd": 1, "max_usd": 900}"#,
            Refused,
            "duplicate field `max_usd`",
        ),
        (
            br#"{"prompt": "A timer", "max_usd": "5"}"#,
            Refused,
            "max_usd",
        ),
        (
            br#"{"prompt": "A timer", "repo": "/srv/app"}"#,
            Refused,
            "repo must be an http(s) URL",
        ),
        (br#"["A timer"]"#, Refused, "the body must be an object"),
        (
            br#"{"prompt": "A timer", "planner": []}"#,
            Refused,
            "planner must be an object",
        ),
    ];
    for (body, kind, advice) in cases {
        let detail = refused(site.post("/v1/runs").body(body.to_vec()), kind).await;
        assert!(detail.contains(advice), "{detail}");
    }
    assert_eq!(site.stored_runs().await, 0);
}

#[tokio::test]
async fn bad_routes_methods_and_queries_are_problems_too() {
    let site = Site::start().await;
    let id = site.queued_run("acme").await;
    let cases = [
        ("/v1/nothing", NotFound, "/openapi.json"),
        ("/v1/runs/NOT-AN-ID", NotFound, "no such run"),
        ("/v1/runs/%ff", NotFound, "no such run"),
        ("/v1/runs?status=pased", Refused, "did you mean `passed`?"),
        ("/v1/runs?staus=passed", Refused, "did you mean `status`?"),
        ("/v1/runs?status=", Refused, "`status` has no value"),
        ("/v1/runs?limit=501", Refused, "from 1 to 500"),
        ("/v1/runs?limit=many", Refused, "limit"),
        ("/v1/runs?label=team", Refused, "KEY=VALUE"),
        ("/v1/runs?cursor=x", Refused, "cursor"),
        (&format!("/v1/runs/{id}/events?from=-1"), Refused, "from"),
        (&format!("/v1/runs/{id}/cancel"), WrongMethod, "Allow"),
        ("/login?token=a&token=b", Malformed, "duplicate"),
    ];
    for (path, kind, advice) in cases {
        let detail = refused(site.get(path), kind).await;
        assert!(detail.contains(advice), "{path}: {detail}");
    }
    refused(
        site.get(&format!("/v1/runs/{id}/events"))
            .header("last-event-id", "x"),
        Refused,
    )
    .await;
    let put = site
        .anonymous(Method::PUT, "/v1/runs")
        .bearer_auth(OPERATOR)
        .send()
        .await
        .unwrap();
    assert_eq!(header(&put, "allow"), "POST,GET,HEAD");
}

#[tokio::test]
async fn a_huge_body_is_refused_whether_or_not_it_states_its_length() {
    let site = Site::start().await;
    let huge = format!(r#"{{"prompt": "{}"}}"#, "a".repeat(5 * MAX_JOB_BYTES));
    let unstated = Body::wrap_stream(futures::stream::iter([std::io::Result::Ok(huge.clone())]));
    for body in [huge.into(), unstated] {
        assert!(
            refused(site.post("/v1/runs").body(body), TooLarge)
                .await
                .contains("2048 KiB")
        );
    }
    refused(
        site.anonymous(Method::POST, "/login")
            .body("a".repeat(5000)),
        TooLarge,
    )
    .await;
    assert!(
        exchange(&site, &post("Content-Length: 99999999999\r\n\r\n"))
            .await
            .starts_with("HTTP/1.1 413")
    );
    assert_eq!(site.stored_runs().await, 0);
}

#[tokio::test]
async fn a_stalled_request_is_ended_and_frees_its_place() {
    let settings = ServerSettings {
        read_timeout: Duration::from_secs(1),
        max_connections: 1,
        ..Default::default()
    };
    let site = Site::with(settings).await;
    assert_eq!(exchange(&site, "GET /healthz HT").await, "");
    let answer = exchange(
        &site,
        &post("Content-Length: 100\r\n\r\n{\"prompt\": \"A timer\"}"),
    )
    .await;
    assert!(
        answer.starts_with("HTTP/1.1 408") && answer.contains(r#""code":"too_slow""#),
        "{answer}"
    );
    assert_eq!(site.stored_runs().await, 0);
}

fn post(rest: &str) -> String {
    format!(
        "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {OPERATOR}\r\n{rest}"
    )
}

/// Sends `text` and no more, and reads until the server hangs up.
async fn exchange(site: &Site, text: &str) -> String {
    let mut stream = TcpStream::connect(site.url.trim_start_matches("http://"))
        .await
        .unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    let mut answer = String::new();
    soon("the server to hang up", stream.read_to_string(&mut answer))
        .await
        .unwrap();
    answer
}
