//! A mock of GitHub's API, held to GitHub's published types by `github.py`.

use std::{fs, path::Path, process::Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{GitServer, program, soon};

/// The API of the repository `private/app`. It takes [`GitServer::TOKEN`], and gives that token to
/// its GitHub App.
pub struct GitHubMock {
    /// `127.0.0.1:PORT`.
    pub host: String,
    /// The App's private key, as GitHub gives one out.
    pub app_key: String,
    _server: Child,
    _folder: TempDir,
}

impl GitHubMock {
    pub const APP_ID: &str = "4242";

    pub async fn start(repository: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        let key_file = folder.path().join("app.pem");
        let mut keygen = Command::new(program("openssl"));
        keygen
            .args(["genrsa", "-traditional", "-out"])
            .arg(&key_file);
        assert!(keygen.output().await.unwrap().status.success());
        let mut server = Command::new(program("python"))
            .args(["-c", include_str!("github.py")])
            .args([repository, GitServer::TOKEN.as_ref(), &key_file])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let host = soon("the mock of GitHub", lines.next_line()).await.unwrap();
        Self {
            host: host.expect("the mock of GitHub has ended; run scripts/test-setup"),
            app_key: fs::read_to_string(key_file).unwrap(),
            _server: server,
            _folder: folder,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/api/v3", self.host)
    }

    /// Gives the mock orders, which `control` in `github.py` carries out.
    pub async fn tell(&self, orders: Value) -> Value {
        let request = reqwest::Client::new().post(format!("http://{}/_mock", self.host));
        let answer = request.json(&orders).send().await.unwrap();
        let is_done = answer.status().is_success();
        let answer = answer.json().await.unwrap();
        assert!(is_done, "{answer}");
        answer
    }

    /// Its `pulls`, `statuses`, `comments` or `calls`. It fails if anything has broken GitHub's types.
    pub async fn all(&self, what: &str) -> Vec<Value> {
        let state = self.tell(json!({})).await;
        assert_eq!(state["faults"], json!([]));
        state[what].as_array().unwrap().clone()
    }
}
