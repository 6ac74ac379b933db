//! Every route and page, and every command that waits for no model or sandbox, on stores of made-up
//! runs.

use std::time::Instant;

use reqwest::{Client, Method};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use triyoke_broker::Broker;
use triyoke_domain::{Job, RunId, text::Mask};
use triyoke_runs::Runs;
use triyoke_server::{Hooks, ServerSettings};
use triyoke_store::Store;
use triyoke_testbed::RedisServer;
use triyoke_tests::binary;

use crate::{
    rig::{self, isolated},
    table::{self, Targets, median, millis},
};

const REPEATS: usize = 7;
/// Runs in the store, and turns in the run that is looked at.
const SMALL: (usize, usize) = (20, 20);
const LARGE: (usize, usize) = (10_000, 5000);

/// One to a line: a method and a path with any body, or a command. `remote` sends a command to the
/// server.
const OPERATIONS: &str = include_str!("operations.txt");

struct Site {
    runs: Runs,
    redis_url: Option<String>,
    url: String,
    token: String,
    http: Client,
    /// What stands for each `{name}` in an operation.
    words: Vec<(&'static str, String)>,
    home: TempDir,
}

pub async fn measure(targets: &mut Targets) {
    let redis = RedisServer::start().await;
    let columns = [
        time(SMALL, None).await,
        time(LARGE, None).await,
        time(LARGE, Some(redis.url())).await,
    ];
    let operations: Vec<(&str, [f64; 3])> = OPERATIONS
        .lines()
        .enumerate()
        .map(|(index, line)| (line, columns.each_ref().map(|it| it[index])))
        .collect();
    let row = |(line, times): &(&str, [f64; 3])| {
        table::row(&format!("`{line}`"), times.map(|time| (time, "ms")))
    };
    table::print(
        &[
            "Operation",
            "Small, SQLite",
            "Large, SQLite",
            "Large, Redis",
        ],
        operations.iter().map(row),
    );
    let times = operations
        .iter()
        .flat_map(|(line, times)| times.map(|time| (line, time)));
    let (line, slowest) = times.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    targets.limit(
        &format!("The slowest command, route or page: `{line}`"),
        "ms",
        slowest,
        100.0,
    );
}

pub fn runs(store: Store) -> Runs {
    Runs::new(
        store,
        Broker::local(),
        Default::default(),
        Default::default(),
        Mask::default(),
    )
}

/// The median of each operation.
async fn time((count, turns): (usize, usize), redis_url: Option<String>) -> Vec<f64> {
    let home = TempDir::new().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let runs = runs(match &redis_url {
        Some(url) => Store::redis(url, "triyoke").await.unwrap(),
        None => Store::sqlite(home.path().join("triyoke.db")).await.unwrap(),
    });
    let long = triyoke_samples::fill(&runs, count, turns).await;
    let picture = runs
        .progress(&long)
        .await
        .unwrap()
        .verdict()
        .unwrap()
        .screenshots[0]
        .clone();
    let words = vec![
        ("{run}", long.to_string()),
        ("{blob}", picture),
        ("{last}", turns.to_string()),
    ];
    let url = format!("http://{}", listener.local_addr().unwrap());
    let token = hex::encode(rand::random::<[u8; 16]>());
    let settings = ServerSettings {
        token: Some(token.clone().into()),
        ..ServerSettings::default()
    };
    let serving = triyoke_server::serve(
        runs.clone(),
        &settings,
        listener,
        Hooks::default(),
        CancellationToken::new(),
    );
    let site = Site {
        runs,
        redis_url,
        url,
        token,
        http: Client::builder().no_proxy().build().unwrap(),
        words,
        home,
    };
    tokio::select! {
        served = serving => panic!("the server ended: {served:?}"),
        medians = site.medians() => medians,
    }
}

impl Site {
    async fn medians(&self) -> Vec<f64> {
        let mut times = vec![Vec::new(); OPERATIONS.lines().count()];
        for _ in 0..REPEATS {
            let mut fresh = String::new();
            let mut answer = String::new();
            for (line, times) in OPERATIONS.lines().zip(&mut times) {
                if line.contains("approve") {
                    fresh = self.awaiting_approval().await.to_string();
                }
                let out = TempDir::new().unwrap();
                let made = serde_json::from_str::<Value>(&answer).unwrap_or_default();
                let line = self
                    .words
                    .iter()
                    .fold(line.to_owned(), |line, (name, word)| {
                        line.replace(name, word)
                    });
                let line = line
                    .replace("{new}", &fresh)
                    .replace("{out}", out.path().to_str().unwrap());
                let line = line.replace("{token}", made["id"].as_str().unwrap_or_default());
                let began = Instant::now();
                answer = self.perform(&line).await;
                times.push(millis(began.elapsed()));
            }
        }
        times.into_iter().map(median).collect()
    }

    async fn awaiting_approval(&self) -> RunId {
        let id = self
            .runs
            .submit(
                Job {
                    approve_spec: true,
                    ..Job::new("A timer")
                }
                .into(),
            )
            .await
            .unwrap()
            .id;
        triyoke_samples::play(&self.runs, &id).await;
        id
    }

    async fn perform(&self, line: &str) -> String {
        let (verb, rest) = line.split_once(' ').unwrap();
        if verb != "triyoke" && verb != "remote" {
            let (path, body) = rest.split_once(' ').unwrap_or((rest, ""));
            let request = self.http.request(
                verb.parse::<Method>().unwrap(),
                format!("{}{path}", self.url),
            );
            let request = request
                .bearer_auth(&self.token)
                .header("content-type", "application/json");
            let response = request.body(body.to_owned()).send().await.unwrap();
            return response.error_for_status().unwrap().text().await.unwrap();
        }
        let mut command = isolated(binary("triyoke"));
        command
            .args(rest.split(' '))
            .env("TRIYOKE_HOME", self.home.path())
            .env("ANTHROPIC_BASE_URL", &self.url);
        match (verb, &self.redis_url) {
            ("remote", _) => command
                .env("TRIYOKE_URL", &self.url)
                .env("TRIYOKE_TOKEN", &self.token),
            (_, url) => command.envs(url.iter().map(|url| ("TRIYOKE_REDIS_URL", url))),
        };
        rig::output(&mut command).await
    }
}
