use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, http::Uri, response::Redirect};
use tokio::net::TcpListener;
use triyoke_egress::Incident;
use triyoke_engine::SandboxSettings;
use triyoke_testbed::HttpServer;

use crate::{
    registry::Registry,
    support::{Trial, proxy},
};

pub async fn a_server_on_the_host_cannot_be_reached_by_address_name_or_redirect(
    settings: SandboxSettings,
) {
    let visits = Arc::new(AtomicUsize::new(0));
    let count = visits.clone();
    let counting =
        Router::new().fallback(async move || count.fetch_add(1, Ordering::SeqCst).to_string());
    let everywhere = TcpListener::bind("0.0.0.0:0").await.unwrap();
    let port = everywhere.local_addr().unwrap().port();
    tokio::spawn(axum::serve(everywhere, counting).into_future());
    let redirect =
        Router::new().fallback(async move || Redirect::to(&format!("http://127.0.0.1:{port}/")));
    let redirecting = HttpServer::start(redirect).await;
    let listed = &redirecting.host;
    let trial = Trial::start_with(&settings, proxy(&[listed], None)).await;
    trial.send_loopback_to_the_proxy();

    for host in ["127.0.0.1", "localhost"]
        .into_iter()
        .map(String::from)
        .chain(own_address())
    {
        let url = format!("http://{host}:{port}/");
        let direct = trial
            .run(&format!("curl -sS --noproxy '*' --connect-timeout 3 {url}"))
            .await;
        assert!(!direct.exit.success(), "{direct:#?}");
        assert!(
            trial
                .text(&format!("curl -sS {url}"))
                .await
                .contains(&format!("--allow-host {host}:{port}"))
        );
        assert!(
            trial
                .run(&format!("curl -sS --proxytunnel {url}"))
                .await
                .text
                .contains("403")
        );
    }
    let redirected = trial
        .text(&format!(
            "curl -sSL -o /dev/null -w '%{{num_redirects}} %{{http_code}}' {listed}"
        ))
        .await;
    assert_eq!(redirected, "1 403");
    assert_eq!(visits.load(Ordering::SeqCst), 0);
    assert!(
        matches!(&trial.proxy.take_incidents()[0], Incident::Refused { host, .. } if host == "127.0.0.1")
    );
    trial.end().await;
}

pub async fn pip_npm_and_git_fetch_from_a_listed_host(settings: SandboxSettings) {
    let registry = Registry::serve().await;
    let trial = Trial::start_with(&settings, proxy(&[&registry.http.host], None)).await;
    registry.assert_serves(&trial, &registry.http.url("")).await;
    trial.end().await;
}

pub async fn requests_go_through_the_upstream_proxy(settings: SandboxSettings) {
    let upstream =
        HttpServer::start(Router::new().fallback(async |uri: Uri| format!("asked for {uri}")))
            .await;
    let trial = Trial::start_with(&settings, proxy(&["mirror.test"], Some(&upstream.host))).await;
    assert_eq!(
        trial.text("curl -sS http://mirror.test/a").await,
        "asked for http://mirror.test:80/a"
    );
    trial.end().await;
}

/// An address of this host besides loopback, on systems whose `hostname` tells it.
fn own_address() -> Option<String> {
    let output = std::process::Command::new("hostname")
        .arg("-I")
        .output()
        .ok()?;
    let addresses = String::from_utf8(output.stdout).ok()?;
    addresses
        .split_whitespace()
        .find(|address| address.contains('.'))
        .map(String::from)
}
