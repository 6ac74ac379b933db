//! Fills a store with made-up runs for the benchmark, and times each route on it.

use std::{
    error::Error,
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Parser;
use reqwest::{Client, RequestBuilder};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use triyoke_broker::Broker;
use triyoke_domain::{Job, Policy, RunId, text::Mask};
use triyoke_runs::{LeaseSettings, RunView, Runs};
use triyoke_server::{Hooks, ServerSettings};
use triyoke_store::{Store, StoreSettings};

const REPEATS: usize = 21;

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

/// Fills a store with made-up runs. Prints the id of the long run, and then each route's median and slowest time.
#[derive(Parser)]
struct Arguments {
    /// The SQLite file to fill.
    #[arg(required_unless_present = "redis_url")]
    path: Option<PathBuf>,
    #[arg(long, conflicts_with = "path")]
    redis_url: Option<String>,
    #[arg(long, default_value_t = 10_000)]
    runs: usize,
    #[arg(long, default_value_t = 5_000)]
    turns: usize,
}

struct Stopwatch {
    http: Client,
    url: String,
    token: String,
}

#[tokio::main]
async fn main() -> Fallible {
    let Arguments { path, redis_url, runs: count, turns } = Arguments::parse();
    let store =
        Store::open(&StoreSettings { path, redis_url: redis_url.map(Into::into), ..Default::default() }).await?;
    let runs = Runs::new(store, Broker::local(), Policy::default(), LeaseSettings::default(), Mask::default());
    let long = triyoke_samples::fill(&runs, count, turns).await;
    println!("{long}");
    let (listener, token) = (TcpListener::bind("127.0.0.1:0").await?, hex::encode(rand::random::<[u8; 16]>()));
    let settings = ServerSettings { token: Some(token.clone().into()), ..ServerSettings::default() };
    let watch = Stopwatch { http: Client::new(), url: format!("http://{}", listener.local_addr()?), token };
    tokio::select! {
        served = triyoke_server::serve(runs, &settings, listener, Hooks::default(), CancellationToken::new()) => Ok(served?),
        timed = async { watch.reads(&long, turns).await.and(watch.writes().await) } => timed,
    }
}

impl Stopwatch {
    async fn reads(&self, long: &RunId, turns: usize) -> Fallible {
        let last_page = format!("/steps/build-1/transcript?from={}", (2 * turns).saturating_sub(100));
        let lists = ["", "?limit=500", "?status=passed&label=team%3D3", "?status=cancelled&mode=solo"];
        let of_run = ["", "/detail", "/spec", "/events", "/bundle", "/steps/build-1/transcript", &last_page];
        let paths = lists.map(|query| format!("/v1/runs{query}")).into_iter();
        let paths = paths.chain(of_run.map(|rest| format!("/v1/runs/{{id}}{rest}")));
        let last_turns = format!("/steps/build-1?page={turns}");
        let tabs = ["", "/spec", "/verdict", "/gallery", "/changes", "/steps/build-1", &last_turns];
        let paths = paths.chain(["/", "/queues"].map(String::from)).chain(tabs.map(|tab| format!("/runs/{{id}}{tab}")));
        for path in paths.chain(["/v1/demand", "/metrics", "/readyz", "/openapi.json"].map(String::from)) {
            let url = format!("{}{}", self.url, path.replace("{id}", long.as_str()));
            self.time(&format!("GET {path}"), (0..REPEATS).map(|_| self.http.get(&url))).await?;
        }
        Ok(())
    }

    async fn writes(&self) -> Fallible {
        let submit = |_| self.http.post(format!("{}/v1/runs", self.url)).json(&Job::new("A timer"));
        let mut urls = Vec::new();
        for body in self.time("POST /v1/runs", (0..REPEATS).map(submit)).await? {
            urls.push(format!("{}/v1/runs/{}", self.url, serde_json::from_slice::<RunView>(&body)?.id));
        }
        for (verb, body) in [("pause", ""), ("resume", ""), ("steer", r#"{"message": "Go on"}"#), ("cancel", "")] {
            let requests = urls.iter().map(|url| self.http.post(format!("{url}/{verb}")).body(body));
            self.time(&format!("POST /v1/runs/{{id}}/{verb}"), requests).await?;
        }
        self.time("DELETE /v1/runs/{id}", urls.iter().map(|url| self.http.delete(url))).await.map(drop)
    }

    async fn time(&self, name: &str, requests: impl Iterator<Item = RequestBuilder>) -> Fallible<Vec<bytes::Bytes>> {
        let (mut times, mut bodies) = (Vec::<Duration>::new(), Vec::new());
        for request in requests {
            let start = Instant::now();
            bodies.push(request.bearer_auth(&self.token).send().await?.error_for_status()?.bytes().await?);
            times.push(start.elapsed());
        }
        times.sort();
        println!("{:>9.1?} {:>9.1?}  {name}", times[REPEATS / 2], times[REPEATS - 1]);
        Ok(bodies)
    }
}
