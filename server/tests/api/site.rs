//! A server on a store of its own.

use std::{path::Path, process::Stdio};

use reqwest::{Method, RequestBuilder, Response, header::CONTENT_TYPE, redirect};
use secrecy::ExposeSecret;
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};
use triyoke_broker::Broker;
use triyoke_client::{Client, ErrorKind, wire};
use triyoke_domain::{Job, Origin, Policy, RunId, text::Mask};
use triyoke_runs::{LeaseSettings, Runs, Submission};
use triyoke_server::{Grant, Hooks, ServerSettings, Tokens};
use triyoke_store::Store;
use triyoke_testbed::{RedisServer, program, soon};

pub const OPERATOR: &str = "the-operators-token-in-tests";

pub struct Site {
    pub runs: Runs,
    pub url: String,
    pub folder: TempDir,
    http: reqwest::Client,
    serving: Option<(DropGuard, JoinHandle<()>)>,
}

/// How a site differs from the usual one.
#[derive(Default)]
pub struct Plan<'a> {
    pub redis: Option<&'a RedisServer>,
    pub settings: ServerSettings,
    pub hooks: Hooks,
}

impl Plan<'_> {
    pub async fn start(self) -> Site {
        let folder = tempfile::tempdir().unwrap();
        let store = match self.redis {
            Some(redis) => Store::redis(&redis.url(), "test").await,
            None => Store::sqlite(folder.path().join("store.db")).await,
        };
        let runs = Runs::new(
            store.unwrap(),
            Broker::local(),
            Policy::default(),
            LeaseSettings::default(),
            Mask::default(),
        );
        let http = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .build()
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let served = runs.clone();
        let shutdown = CancellationToken::new();
        let guard = shutdown.clone().drop_guard();
        let settings = ServerSettings {
            token: Some(OPERATOR.into()),
            ..self.settings
        };
        let serve = async move {
            triyoke_server::serve(served, &settings, listener, self.hooks, shutdown)
                .await
                .unwrap()
        };
        Site {
            runs,
            url,
            folder,
            http,
            serving: Some((guard, tokio::spawn(serve))),
        }
    }
}

impl Site {
    pub async fn start() -> Self {
        Plan::default().start().await
    }

    pub async fn with(settings: ServerSettings) -> Self {
        Plan {
            settings,
            ..Plan::default()
        }
        .start()
        .await
    }

    /// Sites on one Redis are replicas.
    pub async fn on(redis: &RedisServer) -> Self {
        Plan {
            redis: Some(redis),
            ..Plan::default()
        }
        .start()
        .await
    }

    pub async fn stop(&mut self) {
        let (guard, serving) = self.serving.take().unwrap();
        drop(guard);
        soon("the server to stop", serving).await.unwrap();
    }

    pub fn tokens(&self) -> Tokens {
        Tokens::new(self.runs.store())
    }

    pub async fn token(&self, grant: Grant) -> String {
        self.tokens()
            .create("test", grant)
            .await
            .unwrap()
            .secret
            .expose_secret()
            .to_owned()
    }

    pub fn client(&self, token: &str) -> Client {
        Client::new(&self.url, Some(&token.into())).unwrap()
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.anonymous(Method::GET, path).bearer_auth(OPERATOR)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.anonymous(Method::POST, path).bearer_auth(OPERATOR)
    }

    pub async fn queued_run(&self, tenant: &str) -> RunId {
        let submission = Submission {
            origin: Origin::of_tenant(tenant),
            ..Job::new("A notes app").into()
        };
        self.runs.submit(submission).await.unwrap().id
    }

    pub async fn passed_run(&self, tenant: &str) -> RunId {
        let id = self.queued_run(tenant).await;
        triyoke_samples::play(&self.runs, &id).await;
        id
    }

    pub async fn stored_runs(&self) -> usize {
        self.runs
            .list(&Default::default(), None, 500)
            .await
            .unwrap()
            .runs
            .len()
    }

    /// Runs a program in the site's folder, as a user of the site would, and returns what it
    /// printed.
    pub async fn run(&self, name: &str, arguments: &[&str]) -> String {
        let output = soon(name, self.command(name).args(arguments).output())
            .await
            .unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "{name} failed:\n{stdout}\n{stderr}"
        );
        stdout.into_owned()
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command
            .current_dir(self.folder.path())
            .env("TRIYOKE_URL", &self.url)
            .env("TRIYOKE_TOKEN", OPERATOR);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        command
    }
}

/// Asserts that the answer is a well-formed problem of this kind, and returns its detail.
pub async fn refused(request: RequestBuilder, kind: ErrorKind) -> String {
    let response = request.send().await.unwrap();
    let url = response.url().clone();
    let status = response.status().as_u16();
    assert_eq!(
        (status, header(&response, CONTENT_TYPE.as_str())),
        (kind.status(), wire::PROBLEM_TYPE),
        "{url}"
    );
    let problem: wire::Problem = response.json().await.unwrap();
    assert_eq!((problem.status, problem.code), (status, kind), "{url}");
    problem.detail
}

pub async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response
        .headers()
        .get(name)
        .map_or("", |value| value.to_str().unwrap())
}

pub fn in_repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(path)
        .display()
        .to_string()
}

/// Every method and path of the OpenAPI document, which has all of the route table.
pub fn routes() -> Vec<(Method, String)> {
    let document = triyoke_server::openapi();
    let of_path = |(path, methods): (&String, &serde_json::Value)| -> Vec<_> {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| (method.to_uppercase().parse().unwrap(), path.clone()))
            .collect()
    };
    document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(of_path)
        .collect()
}
