//! Acting on a to-do page of 100 rows, and seeing the result. Triyoke's Chromium is in a sandbox,
//! and the peer's is not.

use std::{fs, process::Stdio, sync::Arc, time::Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};
use triyoke_browser::Browser;
use triyoke_connection::{Owner, Sandbox};
use triyoke_egress::{Policy, Proxy, Reach};
use triyoke_engine::SandboxSettings;
use triyoke_testbed::{PATIENCE, Server, program};

use crate::{
    rig::Rig,
    table::{self, Goal, Targets, median, millis},
    usage,
};

const PAGE: &str = concat!(
    "<!doctype html>",
    include_str!("../../shared/sandbox/browser/tests/browser/pages/todo.html")
);
const SERVE: &str = include_str!("../../shared/sandbox/browser/tests/browser/serve.py");
const LATE: &str = include_str!("../../shared/sandbox/browser/tests/browser/pages/late.html");
const REPEATS: usize = 21;

/// One thing to do, in the words of both tools.
struct Act {
    name: &'static str,
    ours: Value,
    theirs: (&'static str, Value),
    /// What the result must show.
    shows: &'static str,
}

struct Playwright {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

pub async fn measure(rig: &Rig, targets: &mut Targets) {
    let backend = triyoke_engine::connect(&SandboxSettings::default())
        .await
        .unwrap();
    let name = || "bench".to_owned();
    let started = backend
        .start(&Owner {
            installation: name(),
            run: name(),
            step: name(),
            token: name(),
        })
        .await
        .unwrap();
    let proxy = Proxy::new(Policy::new(&Default::default()).unwrap(), Reach::ListedOnly);
    let browser = open(
        Sandbox::connect(started.stream, Arc::new(proxy))
            .await
            .unwrap(),
    )
    .await;
    let mut playwright = Playwright::start(rig).await;
    let site = playwright.serve_page().await;

    let acts = acts(&format!("http://{}/todo.html", site.address));
    let mut samples = vec![Vec::new(); acts.len()];
    for _ in 0..REPEATS {
        for (act, samples) in acts.iter().zip(&mut samples) {
            let ours = timed(act, see(&browser, &act.ours)).await;
            let theirs = timed(act, playwright.see(&act.theirs)).await;
            samples.push([ours[0], theirs[0], ours[1], theirs[1]]);
        }
    }
    let medians: Vec<_> = samples
        .iter()
        .map(|of| [0, 1, 2, 3].map(|at| median(of.iter().map(|it| it[at]))))
        .collect();
    let row = |(act, [a, b, c, d]): (&Act, &[f64; 4])| {
        table::row(act.name, [(*a, "ms"), (*b, "ms"), (*c, "KB"), (*d, "KB")])
    };
    let heads = [
        "Action",
        "Triyoke",
        "Playwright MCP",
        "Triyoke's result",
        "Playwright MCP's result",
    ];
    table::print(&heads, acts.iter().zip(&medians).map(row));
    let memory = usage::of_container(&started.id).await.1;
    table::print(
        &["Sizing", "Figure"],
        [table::row(
            "A sandbox with Chromium and a small app",
            [(memory, "MiB")],
        )],
    );

    let sum = |at: usize| medians.iter().map(|medians| medians[at]).sum();
    targets.compare(
        "Browser: time for the five actions",
        "ms",
        sum(0),
        ("Playwright MCP", sum(1)),
        Goal::AtMost(0.5),
    );
    targets.compare(
        "Browser: size of their results",
        "KB",
        sum(2),
        ("Playwright MCP", sum(3)),
        Goal::AtMost(0.5),
    );
    let (seen, late) = late_updates_seen(&browser).await;
    targets.compare(
        "Browser: updates seen that come after 300 ms",
        "",
        seen,
        ("all", late),
        Goal::AtLeast(1.0),
    );
    playwright.stop().await;
    backend.remove(&started.id).await.unwrap();
}

fn acts(url: &str) -> [Act; 5] {
    let row = |number: usize, element: &str| json!({ "target": format!("li:nth-child({number}) {element}") });
    [
        Act {
            name: "Navigate",
            ours: json!({"do": "goto", "url": "/todo.html"}),
            theirs: ("browser_navigate", json!({ "url": url })),
            shows: "Task 100",
        },
        Act {
            name: "Tick a box",
            ours: json!({"do": "click", "role": "checkbox", "name": "Task 2"}),
            theirs: ("browser_click", row(2, "input")),
            shows: "99",
        },
        Act {
            name: "Click a button",
            ours: json!({"do": "click", "role": "button", "name": "Delete", "nth": 4}),
            theirs: ("browser_click", row(5, "button")),
            shows: "98",
        },
        Act {
            name: "Type and submit",
            ours: json!({"do": "type", "role": "textbox", "name": "New task", "text": "Buy milk", "enter": true}),
            theirs: (
                "browser_type",
                json!({"target": "form input", "text": "Buy milk", "submit": true}),
            ),
            shows: "Buy milk",
        },
        Act {
            name: "Screenshot",
            ours: json!({"do": "screenshot"}),
            theirs: (
                "browser_take_screenshot",
                json!({"type": "jpeg", "scale": "css"}),
            ),
            shows: "",
        },
    ]
}

/// Milliseconds, and kilobytes of text and pictures.
async fn timed(act: &Act, seeing: impl Future<Output = (String, usize)>) -> [f64; 2] {
    let began = Instant::now();
    let (text, picture_bytes) = seeing.await;
    let elapsed = began.elapsed();
    assert!(
        text.contains(act.shows) && (picture_bytes > 0) == act.shows.is_empty(),
        "{}: {text}",
        act.name
    );
    [
        millis(elapsed),
        (text.len() + picture_bytes) as f64 / 1000.0,
    ]
}

async fn open(sandbox: Sandbox) -> Browser {
    for (name, content) in [
        ("todo.html", PAGE),
        ("late.html", LATE),
        ("serve.py", SERVE),
    ] {
        sandbox.write_file(name, content).await.unwrap();
    }
    sandbox.start_job("python3 serve.py").await.unwrap();
    assert_eq!(
        sandbox.wait_http(8000, "/", PATIENCE).await.unwrap(),
        Some(200)
    );
    let browser = Browser::new(sandbox);
    browser.set_base_url("http://localhost:8000");
    browser
}

async fn see(browser: &Browser, action: &Value) -> (String, usize) {
    let report = browser.act(&json!([action])).await.unwrap();
    assert!(!report.failed, "{}", report.text);
    (
        report.text,
        report.screenshots.iter().map(|shot| shot.bytes.len()).sum(),
    )
}

/// Of clicks that a slow request or a timer answers, how many showed their answer, and how many
/// there were.
async fn late_updates_seen(browser: &Browser) -> (f64, f64) {
    see(browser, &json!({"do": "goto", "url": "/late.html"})).await;
    let mut seen = 0;
    let clicks = ["Fetch", "Timer"].repeat(10);
    for (number, name) in (1..).zip(&clicks) {
        let (text, _) = see(
            browser,
            &json!({"do": "click", "role": "button", "name": name}),
        )
        .await;
        seen += u32::from(text.contains(&format!(" {number}\"")));
    }
    (seen.into(), clicks.len() as f64)
}

impl Playwright {
    /// With its wait after each action turned off.
    async fn start(rig: &Rig) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = rig.peer("playwright");
        command.args([
            "mcp",
            "--headless",
            "--isolated",
            "--no-sandbox",
            "--timeout-settle",
            "0",
            "--executable-path",
        ]);
        command
            .arg(program("chromium-headless-shell"))
            .current_dir(&folder);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut playwright = Self {
            replies: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            folder,
        };
        let client = json!({"name": "bench", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        playwright.call("initialize", hello).await;
        playwright
    }

    async fn serve_page(&self) -> Server {
        fs::write(self.folder.path().join("todo.html"), PAGE).unwrap();
        Server::start(|port| {
            let mut command = std::process::Command::new("python3");
            command
                .args([
                    "-m",
                    "http.server",
                    "-b",
                    "127.0.0.1",
                    &port.to_string(),
                    "-d",
                ])
                .arg(self.folder.path());
            command
        })
        .await
    }

    /// It puts the page's new state in a file. Reading that is the quickest way to see it.
    async fn see(&mut self, (name, arguments): &(&str, Value)) -> (String, usize) {
        let result = self
            .call("tools/call", json!({"name": name, "arguments": arguments}))
            .await;
        assert!(result["isError"] != true, "{result}");
        let text = result["content"][0]["text"].as_str().unwrap();
        let file = text
            .split_once("[Snapshot](")
            .and_then(|(_, rest)| rest.split_once(')'));
        let snapshot =
            file.map(|(file, _)| fs::read_to_string(self.folder.path().join(file)).unwrap());
        let base64_bytes = result["content"][1]["data"].as_str().map_or(0, str::len);
        (
            text.to_owned() + &snapshot.unwrap_or_default(),
            base64_bytes / 4 * 3,
        )
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        let request = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        );
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(request.as_bytes())
            .await
            .unwrap();
        loop {
            let mut reply: Value =
                serde_json::from_str(&self.replies.next_line().await.unwrap().unwrap()).unwrap();
            if reply["id"] == 1 {
                return reply["result"].take();
            }
        }
    }

    /// Waiting closes its input, at which it ends its browser.
    async fn stop(mut self) {
        self.child.wait().await.unwrap();
    }
}
