//! A person at a real browser, in a sandbox whose only way out leads to the test's server.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::{io::copy_bidirectional, net::TcpStream};
use triyoke_browser::{ActionReport, Browser};
use triyoke_connection::{Owner, Sandbox, Stream, Tunnel};
use triyoke_engine::SandboxSettings;

use crate::site::{OPERATOR, Site};

const DEADLINE: Duration = Duration::from_secs(900);
const PATIENCE_MS: u64 = 30_000;

pub struct Visitor {
    browser: Browser,
    pub sandbox: Sandbox,
    /// Where the browser reaches the site.
    pub base_url: String,
}

struct ToServer(String);

struct Nowhere;

#[async_trait::async_trait]
impl Tunnel for ToServer {
    async fn serve(&self, mut stream: Box<dyn Stream>) {
        if let Ok(mut server) = TcpStream::connect(&self.0).await {
            // A browser drops connections as it pleases.
            let _ = copy_bidirectional(&mut stream, &mut server).await;
        }
    }
}

#[async_trait::async_trait]
impl Tunnel for Nowhere {
    async fn serve(&self, _: Box<dyn Stream>) {}
}

/// Runs `scenario` logged in as the operator. The sandbox is removed however it ends.
pub async fn visit(scenario: impl AsyncFnOnce(&Site, &Visitor)) {
    visit_site(Site::start().await, scenario).await;
}

pub async fn visit_site(site: Site, scenario: impl AsyncFnOnce(&Site, &Visitor)) {
    let backend = triyoke_engine::connect(&SandboxSettings::default())
        .await
        .unwrap();
    let installation = site.runs.installation().await.unwrap();
    let owner = Owner {
        token: installation.clone(),
        installation,
        run: "run".into(),
        step: "step".into(),
    };
    let started = backend.start(&owner).await.unwrap();
    let run = async {
        let sandbox = Sandbox::connect(started.stream, Arc::new(Nowhere))
            .await
            .unwrap();
        let port = sandbox
            .serve_port(0, Arc::new(ToServer(site.url.replace("http://", ""))))
            .await
            .unwrap();
        let visitor = Visitor {
            browser: Browser::new(sandbox.clone()),
            sandbox,
            base_url: format!("http://localhost:{port}"),
        };
        visitor.browser.set_base_url(&visitor.base_url);
        visitor.opens(&format!("/login?token={OPERATOR}")).await;
        tokio::time::timeout(DEADLINE, scenario(&site, &visitor))
            .await
            .unwrap();
    };
    let outcome = AssertUnwindSafe(run).catch_unwind().await;
    backend.remove(&started.id).await.unwrap();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

impl Visitor {
    /// Every action must succeed, and the page must break none of its own policy.
    pub async fn does(&self, actions: Value) -> ActionReport {
        let report = self.browser.replay(&actions).await.unwrap();
        assert!(
            !report.failed && !report.text.contains("Content Security Policy"),
            "{actions}\n{}",
            report.text
        );
        report
    }

    pub async fn opens(&self, url: &str) {
        self.does(json!([{"do": "goto", "url": url}])).await;
    }

    pub async fn opens_file(&self, html: &str) {
        self.sandbox
            .write_file("/tmp/page.html", html.to_owned())
            .await
            .unwrap();
        self.opens("file:///tmp/page.html").await;
    }

    pub async fn clicks(&self, role: &str, name: &str) {
        let wait = json!({"do": "expect", "role": role, "name": name, "ms": PATIENCE_MS});
        let click = json!({"do": "click", "role": role, "name": name});
        self.does(json!([wait, click])).await;
    }

    pub async fn unfolds(&self, summary: &str) {
        self.sees(summary).await;
        self.does(json!([{"do": "click", "text": summary, "nth": 0}]))
            .await;
    }

    pub async fn types(&self, label: &str, text: &str) {
        self.does(json!([{"do": "type", "name": label, "role": "textbox", "text": text}]))
            .await;
    }

    pub async fn sees(&self, text: &str) {
        self.finds(&format!(
            "document.body.innerText.includes({})",
            json!(text)
        ))
        .await;
    }

    pub async fn finds(&self, condition: &str) {
        self.does(json!([{"do": "expect", "js": condition, "ms": PATIENCE_MS}]))
            .await;
    }

    pub async fn screenshot(&self, full: bool) -> Vec<u8> {
        self.does(json!([{"do": "screenshot", "full": full}]))
            .await
            .screenshots
            .remove(0)
            .bytes
    }
}
