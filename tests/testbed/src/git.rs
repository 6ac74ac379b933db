//! Git repositories, and a remote that serves them over HTTP.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, Response, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::{HttpServer, lfs};

/// Runs git in `dir` with none of this machine's configuration, and returns what it printed.
pub fn git(dir: &Path, args: &[&str]) -> String {
    let mut command = Command::new("git");
    command
        .current_dir(dir)
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.test"])
        .args(args);
    let output = command
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout)
        .unwrap()
        .trim_end()
        .to_owned()
}

/// A repository on the branch `main`, in a temporary folder.
pub struct Worktree(TempDir);

/// Git's own HTTP back end, with Git LFS downloads. Repositories under `/private/` need
/// [`GitServer::TOKEN`].
pub struct GitServer {
    pub http: HttpServer,
    state: Arc<Served>,
}

struct Served {
    root: TempDir,
    logins: Mutex<Vec<String>>,
}

impl Worktree {
    pub fn init() -> Self {
        let folder = TempDir::new().unwrap();
        git(folder.path(), &["init", "--quiet", "--initial-branch=main"]);
        Self(folder)
    }

    /// The last `depth` commits alone, as a CI checks them out.
    pub fn shallow_clone(&self, depth: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("file://{}", self.path().display());
        git(
            folder.path(),
            &["clone", "--quiet", &format!("--depth={depth}"), &url, "."],
        );
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            let path = self.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
    }

    /// Commits `files` with every other change, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        git(self.path(), &["add", "--all", "--force"]);
        git(
            self.path(),
            &["commit", "--quiet", "--allow-empty", "--message=Change"],
        );
        git(self.path(), &["rev-parse", "HEAD"])
    }

    /// Commits `source` as the submodule `path`, checked out with its own submodules, with `url` as
    /// its address.
    pub fn commit_submodule(&self, path: &str, source: &Worktree, url: &str) -> String {
        git(
            self.path(),
            &[
                "-c",
                "protocol.file.allow=always",
                "submodule",
                "add",
                source.path().to_str().unwrap(),
                path,
            ],
        );
        copy_large_files(source, &self.path().join(".git/modules").join(path));
        git(
            self.path(),
            &[
                "config",
                "--file",
                ".gitmodules",
                &format!("submodule.{path}.url"),
                url,
            ],
        );
        for nested in git(
            source.path(),
            &["submodule", "--quiet", "foreach", "echo $sm_path"],
        )
        .lines()
        {
            let folder = self.path().join(path).join(nested);
            git(
                source.path(),
                &["clone", "--quiet", nested, folder.to_str().unwrap()],
            );
        }
        self.commit(&[])
    }

    /// `HEAD` as a sandbox bundles it: with all its history, or only that after `since`.
    pub fn bundle(&self, since: Option<&str>) -> Vec<u8> {
        let range = since.map_or("triyoke".into(), |since| format!("{since}..triyoke"));
        git(self.path(), &["branch", "--force", "triyoke"]);
        git(
            self.path(),
            &["bundle", "create", "--quiet", ".git/bundle", &range],
        );
        git(self.path(), &["branch", "-D", "triyoke"]);
        std::fs::read(self.path().join(".git/bundle")).unwrap()
    }
}

impl GitServer {
    pub const TOKEN: &str = "marker-git-token-5d1c9e";

    pub async fn start() -> Self {
        let state = Arc::new(Served {
            root: TempDir::new().unwrap(),
            logins: Mutex::default(),
        });
        Self {
            http: HttpServer::start(Router::new().fallback(back_end).with_state(state.clone()))
                .await,
            state,
        }
    }

    /// Serves a copy of `source` under a name such as `private/app.git`, and returns its URL.
    pub fn host(&self, name: &str, source: &Worktree) -> String {
        git(
            source.path(),
            &[
                "clone",
                "--quiet",
                "--bare",
                ".",
                self.path(name).to_str().unwrap(),
            ],
        );
        copy_large_files(source, &self.path(name));
        self.http.url(&format!("/{name}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.state.root.path().join(name)
    }

    /// Every `Authorization` header that has arrived.
    pub fn logins(&self) -> Vec<String> {
        self.state.logins.lock().unwrap().clone()
    }
}

fn copy_large_files(source: &Worktree, repository: &Path) {
    let storage = source.path().join(".git/lfs");
    if storage.exists() {
        assert!(
            Command::new("cp")
                .arg("-R")
                .args([&storage, repository])
                .status()
                .unwrap()
                .success()
        );
    }
}

async fn back_end(
    State(served): State<Arc<Served>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<axum::body::Body> {
    let header = |name: &str| {
        headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    };
    let login = header("authorization");
    served
        .logins
        .lock()
        .unwrap()
        .extend((!login.is_empty()).then(|| login.to_owned()));
    let expected = format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("x-access-token:{}", GitServer::TOKEN))
    );
    if uri.path().starts_with("/private/") && login != expected {
        return Response::builder()
            .status(401)
            .header("www-authenticate", "Basic")
            .body("".into())
            .unwrap();
    }
    if let Some((name, route)) = uri.path().split_once("/info/lfs/") {
        let base = format!("http://{}{name}/info/lfs", header("host"));
        return lfs::answer(&served.root.path().join(&name[1..]), &base, route, &body);
    }
    let mut command = tokio::process::Command::new("git");
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", served.root.path())
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "test"),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", uri.path()),
            ("QUERY_STRING", uri.query().unwrap_or("")),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&body).await.unwrap();
    let mut head = child.wait_with_output().await.unwrap().stdout;
    let body = head.split_off(
        head.windows(4)
            .position(|bytes| bytes == b"\r\n\r\n")
            .unwrap()
            + 4,
    );
    let fields = str::from_utf8(&head)
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(": "));
    let response = fields.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(body.into()).unwrap()
}
