use std::{
    fs,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Router, http::Uri, response::Html};
use nix::sys::signal::Signal;
use tempfile::TempDir;
use triyoke_domain::{Job, Mode, Role, Status};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::{HttpServer, MAKE_PACKAGES};
use triyoke_tests::{Setup, plain, roles};

use crate::fixtures::THROUGH_PROXY;

const INSTALL: &str =
    "pip install -q greeting && npm install -g --loglevel error greeting && python -m greeting";

struct Registry {
    http: HttpServer,
    asked: Arc<Mutex<Vec<String>>>,
    _folder: TempDir,
}

impl Registry {
    async fn serve() -> Self {
        let folder = TempDir::new().unwrap();
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let root = folder.path().to_owned();
        let log = asked.clone();
        let file = async move |uri: Uri| {
            log.lock().unwrap().push(uri.path().to_owned());
            let path = root.join(&uri.path()[1..]);
            let bytes = fs::read(if path.is_dir() {
                path.join("index.html")
            } else {
                path
            });
            (
                [("cache-control", "public, max-age=365000000")],
                Html(bytes.unwrap_or_default()),
            )
        };
        let http = HttpServer::start(Router::new().fallback(file)).await;
        let mut bash = Command::new("bash");
        bash.args(["-c", MAKE_PACKAGES])
            .env("REGISTRY", http.url(""))
            .current_dir(&folder);
        assert!(bash.status().unwrap().success());
        Self {
            http,
            asked,
            _folder: folder,
        }
    }

    fn settings(&self) -> String {
        let host = &self.http.host;
        format!(
            "egress.allow_hosts = ['{host}']\nworker.grace = '0s'\nsandbox.env.PIP_TRUSTED_HOST = '{host}'\n\
             sandbox.env.PIP_INDEX_URL = 'http://{host}/pip'\nsandbox.env.NPM_CONFIG_REGISTRY = 'http://{host}/npm'\n"
        )
    }

    /// Of the wheel, and of npm's tarball.
    fn downloads(&self) -> [usize; 2] {
        [".whl", ".tgz"].map(|kind| {
            self.asked
                .lock()
                .unwrap()
                .iter()
                .filter(|path| path.ends_with(kind))
                .count()
        })
    }
}

fn install() -> String {
    format!("{THROUGH_PROXY} bash -c '{INSTALL}'")
}

/// Installs, waits to be taken over, and installs again.
fn interrupted(request: &Request) -> Answer {
    match (request.step().as_str(), request.turn()) {
        ("build-1", 0) => roles::bash(&install()),
        ("build-1", 1) if !request.news().contains("interrupted") => {
            Answer::later(std::future::pending())
        }
        ("build-1", 1) => roles::bash(&format!(
            "mkdir features; seq 0 2 >features/a; {}",
            install()
        )),
        _ => plain::team(request),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_downloads_a_package_once_for_all_its_sandboxes_and_shares_it_with_no_other_run() {
    let registry = Registry::serve().await;
    let script = |request: &Request| match (request.step().as_str(), request.turn()) {
        ("build-1", 2) => roles::submit(serde_json::json!({"summary": "Done", "setup": install()})),
        _ => interrupted(request),
    };
    let mut fleet = Setup {
        settings: registry.settings(),
        ..Setup::default()
    }
    .start(script)
    .await;
    let job = Job {
        max_rounds: Some(1),
        ..plain::job(Mode::Continuous, &["a"])
    };
    let id = fleet.submit(job.clone()).await;
    fleet.asked("build-1", 1).await;
    assert_eq!(fleet.runs.downloads(&id).await.unwrap().len(), 1);
    fleet.workers[1].signal(Signal::SIGTERM);
    fleet.add_worker(Role::Generator).await;

    let run = fleet.settled(&id).await;
    assert_eq!(
        run.run.status,
        Status::Passed,
        "{:#?}",
        run.artifacts.rounds
    );
    assert!(fleet.asked("build-1", 2).await.news().contains("from pip"));
    assert_eq!(registry.downloads(), [1, 1]);
    assert_eq!(
        fleet
            .redis
            .command::<Vec<String>>(&["KEYS", "*downloads*"])
            .await,
        [""; 0]
    );

    let other = fleet.submit(job).await;
    triyoke_testbed::eventually("an archive", async || {
        fleet.runs.downloads(&other).await.unwrap().pop()
    })
    .await;
    assert_eq!(registry.downloads(), [2, 2]);
    fleet.runs.cancel(&other).await.unwrap();
    assert_eq!(
        fleet
            .redis
            .command::<Vec<String>>(&["KEYS", "*downloads*"])
            .await,
        [""; 0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn downloads_beyond_the_limit_are_not_kept_and_the_run_goes_on() {
    let registry = Registry::serve().await;
    let fleet = Setup::generator(&(registry.settings() + "agent.download_cache = '4 KiB'"))
        .start(interrupted)
        .await;
    let id = fleet.submit(crate::solo()).await;
    assert!(fleet.asked("build-1", 1).await.news().contains("from pip"));
    assert_eq!(fleet.runs.downloads(&id).await.unwrap().len(), 0);
}
