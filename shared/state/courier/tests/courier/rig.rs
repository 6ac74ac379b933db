//! A courier on real services, with runs that the test itself moves along.

use std::{process::Stdio, time::Duration};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};
use tokio_util::sync::{CancellationToken, DropGuard};
use triyoke_broker::{Broker, BrokerSettings};
use triyoke_courier::{Courier, CourierSettings, TenantSettings};
use triyoke_domain::{
    AdmittedJob, App, Assessment, Built, Check, CheckStep, Colour, Commit, Criterion, Evaluation,
    EventKind, Job, JobError, Outcome, Replay, RubricLine, RunId, Score, StepResult, Task,
    job::Format, text::Mask,
};
use triyoke_egress::{EgressSettings, Policy};
use triyoke_git::{GitSettings, Remotes};
use triyoke_runs::{Batch, Filter, LeaseSettings, Runs};
use triyoke_store::Store;
use triyoke_testbed::{Rabbit, RedisServer, eventually, program, soon};

pub const SECRET: &str = "whsec_bWFya2VyLXdlYmhvb2stc2VjcmV0LTAxMjM0NTY3ODk=";
/// What a model might write to get a reaction out of GitHub.
pub const MARKUP: &str =
    "`ping` </details> @octocat <img src=x>\n\n# Closes #1 [link](https://example.test) ![i](x)";

pub struct Rig {
    pub runs: Runs,
    pub settings: CourierSettings,
    pub git: GitSettings,
    pub allow_hosts: Vec<String>,
    pub amqp_url: String,
    pub redis: Option<RedisServer>,
    _folder: TempDir,
}

/// One of the documented examples, running.
pub struct Example {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Rig {
    pub async fn on_one_machine() -> Self {
        let folder = TempDir::new().unwrap();
        Self::of(
            Store::sqlite(folder.path().join("store")).await.unwrap(),
            Broker::local(),
            folder,
        )
    }

    pub async fn on_services() -> Self {
        let (redis, amqp_url) = tokio::join!(RedisServer::start(), Rabbit::vhost());
        let store = Store::redis(&redis.url(), "test").await.unwrap();
        let rig = Self::of(store, broker(&amqp_url).await, TempDir::new().unwrap());
        Self {
            amqp_url,
            redis: Some(redis),
            ..rig
        }
    }

    fn of(store: Store, broker: Broker, folder: TempDir) -> Self {
        let tenant = TenantSettings {
            webhook_secret: Some(SECRET.into()),
            ..TenantSettings::default()
        };
        let settings = CourierSettings {
            tenants: [("default".into(), tenant)].into(),
            github_url: "http://127.0.0.1".parse().unwrap(),
            retry_after: Duration::from_millis(20),
            timeout: Duration::from_secs(600),
            ..CourierSettings::default()
        };
        let timing = LeaseSettings {
            ttl: Duration::from_secs(600),
            ..LeaseSettings::default()
        };
        let runs = Runs::new(
            store,
            broker,
            Default::default(),
            timing,
            Mask::new(settings.secrets()),
        );
        Self {
            runs,
            settings,
            git: GitSettings::default(),
            allow_hosts: Vec::new(),
            amqp_url: String::new(),
            redis: None,
            _folder: folder,
        }
    }

    pub fn tenant(&mut self) -> &mut TenantSettings {
        self.settings.tenants.get_mut("default").unwrap()
    }

    pub fn courier(&self) -> Courier {
        let egress = EgressSettings {
            allow_hosts: self.allow_hosts.clone(),
            ..EgressSettings::default()
        };
        let policy = Policy::with_environment(&egress, |_| None).unwrap();
        let remotes = Remotes::new(&self.git, policy.clone()).unwrap();
        Courier::new(self.runs.clone(), &self.settings, policy, remotes).unwrap()
    }

    /// Runs both loops, as a worker does, until the guard is dropped.
    #[must_use]
    pub fn serve(&self) -> DropGuard {
        let courier = self.courier();
        let shutdown = CancellationToken::new();
        let guard = shutdown.clone().drop_guard();
        let precheck = |job: &AdmittedJob, _: &str| match job.model.as_deref() {
            Some("keyless/model") => Err(JobError("keyless has no key".into())),
            _ => Ok(()),
        };
        tokio::spawn(async move {
            tokio::join!(
                courier.take_in_jobs(precheck, shutdown.clone()),
                courier.deliver(shutdown)
            )
        });
        guard
    }

    pub async fn submit(&self, fields: Value) -> RunId {
        self.runs.submit(job(fields).into()).await.unwrap().id
    }

    pub async fn ids(&self) -> Vec<RunId> {
        self.runs
            .list(&Filter::default(), None, 100)
            .await
            .unwrap()
            .runs
            .into_iter()
            .map(|run| run.id)
            .collect()
    }

    /// Plays the workers until the run passes with an app of this commit and bundle.
    pub async fn finish_with(&self, id: &RunId, commit: &str, bundle: &[u8]) {
        while let Some(name) = self.runs.run(id).await.unwrap().live_steps.first() {
            let lease = self
                .runs
                .claim(&id.step(name), "test")
                .await
                .unwrap()
                .unwrap();
            let mut batch = Batch::default();
            let commit = Commit {
                id: commit.into(),
                bundles: vec![batch.blob(bundle.to_vec())],
            };
            lease.store(batch).await.unwrap();
            let launch = triyoke_domain::Launch {
                start: Some("./timer".into()),
                ..Default::default()
            };
            let app = App { commit, launch };
            let outcome = match lease.task() {
                Task::Fetch { .. } => self.nothing_new(id).await,
                task => outcome(task, app),
            };
            lease.finish(outcome).await.unwrap();
        }
    }

    async fn nothing_new(&self, id: &RunId) -> Outcome {
        let deliver = self.runs.job_record(id).await.unwrap().job.deliver.unwrap();
        let mut fetched = triyoke_domain::Fetched::default();
        fetched.target.branch = deliver.branch.unwrap_or(format!("triyoke/{id}"));
        Outcome::Fetched(fetched)
    }

    pub async fn finish(&self, id: &RunId) {
        self.finish_with(id, &"c".repeat(40), b"unused").await;
    }

    pub async fn notices(&self, id: &RunId) -> Vec<String> {
        let events = self.runs.events(id, 0, 1000).await.unwrap().into_iter();
        events
            .filter_map(|event| {
                if let EventKind::Notice { text, .. } = event.kind {
                    Some(text)
                } else {
                    None
                }
            })
            .collect()
    }

    pub async fn until_all_is_sent(&self, id: &RunId) {
        eventually("empty outboxes", async || {
            self.runs
                .unsent_channels(id)
                .await
                .unwrap()
                .is_empty()
                .then_some(())
        })
        .await;
    }

    pub fn enqueue(&self, key: &str, job: &str) -> Example {
        Example::start(
            "enqueue.py",
            &[key, job],
            ("TRIYOKE_AMQP_URL", &self.amqp_url),
        )
    }

    pub async fn listen(&self, pattern: &str) -> Example {
        let mut listener = Example::start(
            "listen.py",
            &["watcher", pattern],
            ("TRIYOKE_AMQP_URL", &self.amqp_url),
        );
        assert_eq!(listener.line().await, "listening");
        listener
    }
}

impl Example {
    pub fn start(name: &str, args: &[&str], (variable, value): (&str, &str)) -> Self {
        let mut command = Command::new(program("python"));
        command
            .arg(format!(
                "{}/../../../examples/{name}",
                env!("CARGO_MANIFEST_DIR")
            ))
            .args(args)
            .env(variable, value);
        let mut child = command
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
        }
    }

    pub async fn line(&mut self) -> String {
        soon("a line from the example", self.lines.next_line())
            .await
            .unwrap()
            .expect("the example has ended")
    }

    pub async fn event(&mut self) -> Value {
        let line = self.line().await;
        serde_json::from_str(&line[line.find('{').unwrap()..]).unwrap()
    }

    pub async fn exit_code(mut self) -> i32 {
        soon("the example's end", self.child.wait())
            .await
            .unwrap()
            .code()
            .unwrap()
    }
}

pub async fn broker(url: &str) -> Broker {
    Broker::amqp(&BrokerSettings {
        amqp_url: Some(url.into()),
        ..BrokerSettings::default()
    })
    .await
    .unwrap()
}

/// A job with its own spec, so that it needs no planner.
pub fn job(fields: Value) -> Job {
    let mut all = serde_json::json!({ "prompt": "A timer", "spec": "# Timer\n\n- It counts down" });
    all.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    Job::parse(all.to_string().as_bytes(), Format::Json).unwrap()
}

pub fn run_of(event: &Value) -> RunId {
    event["subject"].as_str().unwrap().parse().unwrap()
}

/// `run.ended` for `triyoke.run.ended.v1`.
pub fn name_of(event: &Value) -> &str {
    event["type"]
        .as_str()
        .unwrap()
        .strip_prefix("triyoke.")
        .unwrap()
        .strip_suffix(".v1")
        .unwrap()
}

fn outcome(task: &Task, app: App) -> Outcome {
    match task {
        Task::Import => Outcome::Imported {
            app,
            guidance: None,
            heritage: None,
        },
        Task::Evaluate(evaluation) => Outcome::Assessed(assessed(evaluation)),
        Task::Replay { checks, .. } => Outcome::Assessed(Assessment {
            replays: checks.iter().map(|it| green(it, &app)).collect(),
            ..Assessment::default()
        }),
        _ => Outcome::Built(Built {
            app,
            summary: "Built".into(),
            tree: None,
            stalled: None,
            direction: None,
            feature_passes: true,
        }),
    }
}

fn assessed(evaluation: &Evaluation) -> Assessment {
    let check = |criterion: &Criterion| {
        let expect = serde_json::json!({"do": "expect", "text": MARKUP});
        let shell = "timer".to_owned();
        let step = match criterion.interface {
            true => CheckStep::Browser(vec![expect]),
            false => CheckStep::Shell { shell, shows: None },
        };
        Check::new(criterion, vec![step])
    };
    let score = |line: &RubricLine| Score {
        name: line.name.clone(),
        score: 9.0,
        reason: MARKUP.into(),
    };
    Assessment {
        checks: evaluation.criteria.iter().map(check).collect(),
        scores: evaluation.rubric.0.iter().map(score).collect(),
        findings: vec![MARKUP.into()],
        summary: MARKUP.into(),
        ..Assessment::default()
    }
}

fn green(check: &Check, app: &App) -> Replay {
    let mut replay = Replay::unrun(check, &app.commit.id, Colour::Green, String::new());
    for step in &mut replay.steps {
        step.result = StepResult::Done;
        step.picture = Some("ab".repeat(32));
        step.found = Some(format!("24:59 {SECRET} {MARKUP}"));
    }
    replay
}
