//! A small registry with one Python package, one npm package and one git repository.

use std::path::PathBuf;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, Uri},
    response::Html,
};
use tempfile::TempDir;
use triyoke_testbed::{HttpServer, MAKE_PACKAGES};

use crate::support::Trial;

pub struct Registry {
    pub http: HttpServer,
    folder: TempDir,
}

impl Registry {
    pub async fn serve() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let router = Router::new()
            .fallback(file)
            .with_state(folder.path().to_owned());
        Self {
            http: HttpServer::start(router).await,
            folder,
        }
    }

    /// Publishes the packages under `url`, then has the sandbox's own pip, npm and git fetch them.
    pub async fn assert_serves(&self, trial: &Trial, url: &str) {
        trial.sandbox.set_env("REGISTRY", url);
        trial.send_loopback_to_the_proxy();
        trial
            .text(
                &[
                    "mkdir /tmp/site; cd /tmp/site",
                    MAKE_PACKAGES,
                    include_str!("scripts/publish.sh"),
                ]
                .join("\n"),
            )
            .await;
        let site = trial
            .sandbox
            .read_bytes("/tmp/site.tar", 1 << 20)
            .await
            .unwrap();
        tar::Archive::new(&site[..]).unpack(&self.folder).unwrap();
        assert_eq!(
            trial.text(include_str!("scripts/fetch.sh")).await,
            "from pip\nfrom npm\nfrom git"
        );
        assert_eq!(trial.proxy.take_incidents(), []);
    }
}

async fn file(State(folder): State<PathBuf>, uri: Uri) -> Result<Html<Vec<u8>>, StatusCode> {
    let path = folder.join(uri.path().trim_start_matches('/'));
    let path = if path.is_dir() {
        path.join("index.html")
    } else {
        path
    };
    std::fs::read(path)
        .map(Html)
        .map_err(|_| StatusCode::NOT_FOUND)
}
