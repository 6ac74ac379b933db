use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use triyoke_browser::{ActionReport, Browser, CheckMode, Checked, Stop};
use triyoke_connection::{Command, Owner, Sandbox, Stream, Tunnel};
use triyoke_engine::SandboxSettings;

const DEADLINE: Duration = Duration::from_secs(600);

pub struct App {
    pub browser: Browser,
    pub sandbox: Sandbox,
    pub proxy: Arc<RefusingProxy>,
}

/// Refuses every request, and keeps its first line.
#[derive(Default)]
pub struct RefusingProxy(pub Mutex<Vec<String>>);

#[async_trait::async_trait]
impl Tunnel for RefusingProxy {
    async fn serve(&self, stream: Box<dyn Stream>) {
        let mut stream = BufReader::new(stream);
        let mut line = String::new();
        if stream
            .read_line(&mut line)
            .await
            .is_ok_and(|length| length > 0)
        {
            self.0.lock().unwrap().push(line);
            let _ = stream
                .write_all(
                    b"HTTP/1.1 403 it is refused: not listed\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                )
                .await;
            let _ = stream.shutdown().await;
        }
    }
}

/// Runs `scenario` beside a web server in a fresh sandbox, which is removed however it ends.
pub async fn with_app(scenario: impl AsyncFnOnce(&App)) {
    let backend = triyoke_engine::connect(&SandboxSettings {
        pids: 256,
        ..Default::default()
    })
    .await
    .unwrap();
    let installation = format!("browser-test-{}", std::process::id());
    let owner = Owner {
        installation,
        run: "run".into(),
        step: "step".into(),
        token: unique(),
    };
    let started = backend.start(&owner).await.unwrap();
    let run = async {
        let proxy = Arc::new(RefusingProxy::default());
        let sandbox = Sandbox::connect(started.stream, proxy.clone())
            .await
            .unwrap();
        sandbox
            .write_file("serve.py", include_str!("serve.py"))
            .await
            .unwrap();
        sandbox.start_job("python3 serve.py").await.unwrap();
        let browser = Browser::new(sandbox.clone());
        browser.set_base_url("http://localhost:8000");
        browser.warm().await.unwrap();
        assert_eq!(
            sandbox.wait_http(8000, "/", DEADLINE).await.unwrap(),
            Some(200)
        );
        tokio::time::timeout(
            DEADLINE,
            scenario(&App {
                browser,
                sandbox,
                proxy,
            }),
        )
        .await
        .unwrap();
    };
    let outcome = AssertUnwindSafe(run).catch_unwind().await;
    backend.remove(&started.id).await.unwrap();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

impl App {
    /// Serves `html`, and returns its path.
    pub async fn publish(&self, html: &str) -> String {
        let name = format!("{}.html", unique());
        self.sandbox
            .write_file(&name, format!("<!doctype html><meta charset=utf-8>{html}"))
            .await
            .unwrap();
        format!("/{name}")
    }

    pub async fn open(&self, html: &str) -> String {
        self.does(json!({"do": "goto", "url": self.publish(html).await}))
            .await
    }

    pub async fn act(&self, actions: Value) -> ActionReport {
        let report = self
            .browser
            .act(&json!({"actions": actions}))
            .await
            .unwrap();
        println!("> {actions}\n{:.3000}\n", report.text);
        report
    }

    /// The report of actions that must succeed.
    pub async fn does(&self, actions: Value) -> String {
        let report = self.act(actions).await;
        assert!(!report.failed, "{}", report.text);
        report.text
    }

    /// The report of actions that must fail, through no fault of the browser.
    pub async fn fails(&self, actions: Value) -> String {
        let report = self.act(actions).await;
        assert!(report.failed && !report.crashed, "{}", report.text);
        report.text
    }

    /// An action that opens `html`.
    pub async fn goto(&self, html: &str) -> Value {
        json!({"do": "goto", "url": self.publish(html).await})
    }

    pub async fn check_in(&self, mode: CheckMode, actions: Value) -> Checked {
        let list = actions.as_array().unwrap().iter();
        let requests: Vec<_> = list
            .map(|it| triyoke_action::request(it).unwrap())
            .collect();
        self.browser.check(&requests, mode).await.unwrap()
    }

    /// What stops `actions` when they run as a check.
    pub async fn stop_of(&self, actions: Value) -> Option<Stop> {
        self.check_in(CheckMode::default(), actions).await.stop
    }

    /// Unpacks a folder of a wheel from `tests/libraries.txt`, to be served at `/library`.
    pub async fn unpack(&self, package: &str, folder: &str) {
        let wheels = std::fs::read_dir(triyoke_testbed::cache().join("libraries"));
        let mut wheels = wheels.expect("run scripts/test-setup").flatten();
        let wheel = wheels.find(|it| it.file_name().to_string_lossy().starts_with(package));
        let bytes = std::fs::read(wheel.unwrap().path()).unwrap();
        self.sandbox.write_file("wheel.zip", bytes).await.unwrap();
        let script =
            format!("unzip -q wheel.zip '{package}/{folder}/*' && mv {package}/{folder} library");
        self.shell(&script).await;
    }

    /// Starts one more Python server, and waits until it listens on `port`.
    pub async fn serve(&self, source: &str, port: u16) {
        self.sandbox.write_file("more.py", source).await.unwrap();
        self.sandbox.start_job("python3 more.py").await.unwrap();
        let status = self.sandbox.wait_http(port, "/", DEADLINE).await.unwrap();
        assert!(status.is_some());
    }

    pub async fn shell(&self, script: &str) -> String {
        let output = self.sandbox.run(Command::new(script)).await.unwrap();
        assert!(output.exit.success(), "{output:?}");
        output.text.trim().into()
    }
}

pub fn click(name: &str) -> Value {
    json!({"do": "click", "role": "button", "name": name})
}

pub fn sees(text: &str) -> Value {
    json!({"do": "expect", "text": text, "ms": 20_000})
}

#[track_caller]
pub fn shows(report: &str, parts: &[&str]) {
    for part in parts {
        assert!(report.contains(part), "{part} is not in:\n{report}");
    }
}

/// The ref that follows the last `label` in a report.
#[track_caller]
pub fn ref_of(report: &str, label: &str) -> String {
    let (_, rest) = report
        .rsplit_once(&format!("{label} e"))
        .unwrap_or_else(|| panic!("no {label} in:\n{report}"));
    format!(
        "e{}",
        rest.chars()
            .take_while(char::is_ascii_digit)
            .collect::<String>()
    )
}

fn unique() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed).to_string()
}
