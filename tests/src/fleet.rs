//! Starts the services and the workers, and looks at what they did.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;
use triyoke_broker::{Broker, BrokerSettings};
use triyoke_domain::{Event, EventKind, Job, Role, RunId, text::Mask};
use triyoke_git::Repository;
use triyoke_replay::{Answer, ModelServer, Request, ServerOptions};
use triyoke_runs::{RunDetail, Runs, Submission};
use triyoke_store::Store;
use triyoke_testbed::{PATIENCE, Rabbit, RedisServer, docker, eventually};
use triyoke_transcript::Entry;

use crate::WorkerProcess;

/// The workers' API key. It must turn up nowhere.
pub const KEY: &str = "sk-marker-7f3a9c1e5b2d4680";

/// What a fleet is made from.
pub struct Setup {
    /// The workers to start.
    pub roles: Vec<Role>,
    /// The operator's `triyoke.toml`.
    pub settings: String,
    pub variables: Vec<(String, String)>,
    pub model: ServerOptions,
    /// A virtual host on the shared RabbitMQ node by default.
    pub amqp_url: Option<String>,
}

/// Dropping it ends the workers and removes any sandboxes that they left.
pub struct Fleet {
    pub workers: Vec<WorkerProcess>,
    pub runs: Runs,
    pub model: ModelServer,
    pub redis: RedisServer,
    pub amqp_url: String,
    /// The environment of workers that are started from now on.
    pub variables: BTreeMap<String, String>,
    folder: TempDir,
    installation: String,
    spawned: usize,
}

impl Default for Setup {
    fn default() -> Self {
        let model = ServerOptions {
            key: Some(KEY.to_owned()),
            ..ServerOptions::default()
        };
        Self {
            roles: Role::ALL.to_vec(),
            settings: String::new(),
            variables: Vec::new(),
            model,
            amqp_url: None,
        }
    }
}

impl Setup {
    /// Enough for `solo`.
    pub fn generator(settings: &str) -> Self {
        Self {
            roles: vec![Role::Generator],
            settings: settings.to_owned(),
            ..Self::default()
        }
    }

    pub async fn start(self, script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Fleet {
        let vhost = async {
            if let Some(url) = self.amqp_url {
                url
            } else {
                Rabbit::vhost().await
            }
        };
        let (redis, amqp_url) = tokio::join!(RedisServer::start(), vhost);
        let model = ModelServer::start_with(self.model, script).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("triyoke.toml"), self.settings).unwrap();
        let usual = [
            ("TRIYOKE_HOME", folder.path().to_str().unwrap()),
            ("TRIYOKE_REDIS_URL", &redis.url()),
            ("TRIYOKE_AMQP_URL", &amqp_url),
            ("ANTHROPIC_BASE_URL", model.url()),
            ("ANTHROPIC_API_KEY", KEY),
        ];
        let variables = usual
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into_iter()
            .chain(self.variables)
            .collect();

        let store = Store::redis(&redis.url(), "triyoke").await.unwrap();
        let broker = Broker::amqp(&BrokerSettings {
            amqp_url: Some(amqp_url.clone().into()),
            ..Default::default()
        })
        .await
        .unwrap();
        let runs = Runs::new(
            store,
            broker,
            Default::default(),
            Default::default(),
            Mask::default(),
        );
        let installation = runs.installation().await.unwrap();
        let mut fleet = Fleet {
            workers: Vec::new(),
            runs,
            model,
            redis,
            amqp_url,
            variables,
            folder,
            installation,
            spawned: 0,
        };
        for role in self.roles {
            fleet.add_worker(role).await;
        }
        fleet
    }
}

impl Fleet {
    /// One worker of each role, at default settings.
    pub async fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Setup::default().start(script).await
    }

    pub async fn add_worker(&mut self, role: Role) -> &mut WorkerProcess {
        self.spawned += 1;
        let mut worker = WorkerProcess::spawn(
            role,
            format!("{role}-{}", self.spawned),
            &self.variables,
            self.folder.path(),
        );
        worker.ready().await;
        self.workers.push_mut(worker)
    }

    /// A folder that lives as long as the fleet, and holds its settings and logs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn submit(&self, job: impl Into<Submission>) -> RunId {
        self.runs.submit(job.into()).await.unwrap().id
    }

    /// Submits a job, and waits until its run has ended or paused.
    pub async fn run(&self, job: impl Into<Submission>) -> RunDetail {
        self.settled(&self.submit(job).await).await
    }

    /// Waits for as long as the run keeps producing events.
    pub async fn settled(&self, id: &RunId) -> RunDetail {
        let mut count = 0;
        let mut moved = tokio::time::Instant::now();
        while self.runs.run(id).await.unwrap().status.is_active() {
            let now = self.runs.event_count(id).await.unwrap();
            if std::mem::replace(&mut count, now) != now {
                moved = tokio::time::Instant::now();
            }
            assert!(
                moved.elapsed() < PATIENCE,
                "run {id} is stuck: {:#?}",
                self.events(id).await.last_chunk::<3>()
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.runs.detail(id).await.unwrap()
    }

    pub async fn events(&self, id: &RunId) -> Vec<Event> {
        self.runs.events(id, 0, usize::MAX).await.unwrap()
    }

    pub async fn notices(&self, id: &RunId) -> Vec<String> {
        let text = |event: Event| {
            if let EventKind::Notice { text, .. } = event.kind {
                Some(text)
            } else {
                None
            }
        };
        self.events(id).await.into_iter().filter_map(text).collect()
    }

    pub async fn transcript(&self, id: &RunId, step: &str) -> Vec<Entry> {
        self.runs
            .transcript(&id.step(step), 0, usize::MAX)
            .await
            .unwrap()
    }

    /// The requests that a step made, over all runs.
    pub fn requests(&self, step: &str) -> Vec<Arc<Request>> {
        self.model
            .requests()
            .into_iter()
            .filter(|request| request.step() == step)
            .collect()
    }

    /// Waits until a step has asked for its reply number `turn`.
    pub async fn asked(&self, step: &str, turn: usize) -> Arc<Request> {
        eventually("a request", async || {
            self.requests(step)
                .into_iter()
                .find(|request| request.turn() == turn)
        })
        .await
    }

    /// Checks out what a run delivers.
    pub async fn delivered(&self, run: &RunDetail) -> PathBuf {
        let commit = &run
            .artifacts
            .head
            .as_ref()
            .expect("the run built nothing")
            .commit;
        let mut bundles = Vec::new();
        for hash in &commit.bundles {
            bundles.push(self.runs.blob(&run.run.id, hash).await.unwrap());
        }
        let folder = tempfile::tempdir_in(self.folder.path()).unwrap().keep();
        Repository::assemble(&bundles)
            .await
            .unwrap()
            .check_out(&commit.id, &folder, "main")
            .await
            .unwrap();
        folder
    }

    /// The ids of this installation's containers, as the engine itself lists them.
    pub fn sandboxes(&self) -> Vec<String> {
        let filter = format!("label=triyoke.installation={}", self.installation);
        docker(&["ps", "-aq", "--filter", &filter])
    }

    pub async fn until_no_sandbox_is_left(&self) {
        eventually("the sandboxes to go", async || {
            self.sandboxes().is_empty().then_some(())
        })
        .await;
    }

    /// A job for a repository on this machine.
    pub async fn on_repository(job: Job, folder: &Path) -> Submission {
        let local = triyoke_git::bundle_local(folder, None).await.unwrap();
        let job = Job {
            repo: Some(folder.display().to_string()),
            ..job
        };
        Submission {
            local_repo: Some((local.commit, local.bundle)),
            ..job.into()
        }
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.workers.clear();
        for id in self.sandboxes() {
            docker(&["rm", "-fv", &id]);
        }
    }
}
