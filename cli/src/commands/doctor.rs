//! Checks all that a run needs, and spends nothing.

use clap::Args;
use serde::Serialize;
use triyoke_broker::{Broker, Queue};
use triyoke_client::RunService;
use triyoke_engine::{BackendKind, Docker};
use triyoke_git::Repository;
use triyoke_runs::Filter;
use triyoke_runtime::Settings;
use triyoke_store::Store;

use crate::{
    context::Context,
    exit::{CommandError, Exit, Result},
    local,
    terminal::{table, with_spinner},
};

#[derive(Args)]
pub struct Doctor {
    /// The model to check [default: that of jobs which name none]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    status: Health,
    /// What was found, with the remedy if one is needed.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    Warning,
    Failed,
    Skipped,
}

type Checked = Result<(Health, String)>;

impl Doctor {
    pub async fn execute(self, context: Context) -> Result {
        let settings = &context.settings;
        let model = self
            .model
            .as_ref()
            .unwrap_or(&settings.policy.default_model);
        let checks = async {
            tokio::join!(
                engine(settings),
                key(settings, model),
                git(),
                store(settings),
                broker(settings),
                server(&context)
            )
        };
        let ((engine, image), key, git, store, broker, server) =
            with_spinner("Checking", checks).await;
        // Where workers elsewhere carry the runs out, only `triyoke run` needs an engine and a key
        // here.
        let own = if context.has_workers() {
            Health::Warning
        } else {
            Health::Failed
        };
        let findings = [
            Finding::of("engine", engine, own),
            Finding::of("image", image, own),
            Finding::of("key", key, own),
            Finding::of("git", git, Health::Failed),
            Finding::of("store", store, Health::Failed),
            Finding::of("broker", broker, Health::Failed),
            Finding::of("server", server, Health::Failed),
        ];
        context.answer(&findings, || table(&findings.each_ref().map(Finding::row)))?;
        Ok(if findings.iter().any(|it| it.status == Health::Failed) {
            Exit::Refused
        } else {
            Exit::Success
        })
    }
}

impl Finding {
    fn of(name: &'static str, checked: Checked, on_failure: Health) -> Self {
        let (status, detail) = checked.unwrap_or_else(|error| (on_failure, error.message));
        Self {
            name,
            status,
            detail,
        }
    }

    fn row(&self) -> [String; 2] {
        let mark = match self.status {
            Health::Ok => "✓",
            Health::Warning => "!",
            Health::Failed => "✗",
            Health::Skipped => "-",
        };
        [format!("{mark} {}", self.name), self.detail.clone()]
    }
}

/// Checks the engine, and the image on it.
async fn engine(settings: &Settings) -> (Checked, Checked) {
    match settings.sandbox.backend {
        BackendKind::Docker => docker(settings).await,
        BackendKind::Kubernetes => {
            let skipped = |text: &str| Ok((Health::Skipped, text.to_owned()));
            (
                skipped("Kubernetes; `generator-worker --check` tries a sandbox"),
                skipped("pulled by the cluster"),
            )
        }
    }
}

async fn docker(settings: &Settings) -> (Checked, Checked) {
    let docker = match Docker::connect(&settings.sandbox).await {
        Ok(docker) => docker,
        Err(error) => {
            return (
                Err(error.into()),
                Ok((Health::Skipped, "needs the engine".to_owned())),
            );
        }
    };
    let engine = match docker.description() {
        engine if engine.unenforced.is_empty() => (Health::Ok, engine.to_string()),
        engine => (
            Health::Warning,
            format!("{engine}; enable the cgroup controllers for those limits"),
        ),
    };
    let image = docker.find_image().await.map(|found| match found {
        Some(name) => (Health::Ok, name),
        None => (
            Health::Warning,
            "not built yet; the first run builds it, and so does `triyoke image build`".into(),
        ),
    });
    (Ok(engine), image.map_err(CommandError::from))
}

async fn key(settings: &Settings, name: &str) -> Checked {
    let model = local::models(settings)?.get(name)?;
    local::verify(&model).await?;
    if model.info().price.is_some() || model.info().self_hosted {
        return Ok((Health::Ok, format!("{name} answers")));
    }
    let remedy =
        format!("no cap in dollars can hold it until you set models.overrides.\"{name}\".price");
    Ok((
        Health::Warning,
        format!("{name} answers, but its price is unknown; {remedy}"),
    ))
}

async fn git() -> Checked {
    Repository::assemble(&[] as &[&[u8]]).await?;
    Ok((Health::Ok, "can make a repository".to_owned()))
}

async fn store(settings: &Settings) -> Checked {
    let health = Store::open(&settings.store).await?.health().await;
    let name = match (&settings.store.redis_url, &settings.store.path) {
        (None, Some(path)) => format!("SQLite at {}", path.display()),
        _ => "Redis".to_owned(),
    };
    let durable = "`appendonly yes` and `appendfsync always`";
    Ok(match health.durable {
        _ if !health.reachable => (Health::Failed, health.problem.unwrap_or_default()),
        _ if health.is_nearly_full() => (
            Health::Failed,
            format!("{name} is nearly full; delete runs or add space"),
        ),
        Some(true) => (Health::Ok, format!("{name}, which keeps every write")),
        Some(false) => (
            Health::Warning,
            format!("{name} can lose writes in a crash; give it {durable}"),
        ),
        None => (
            Health::Warning,
            format!("{name} does not say if it keeps every write; check for {durable}"),
        ),
    })
}

async fn broker(settings: &Settings) -> Checked {
    if settings.broker.amqp_url.is_none() {
        return Ok((
            Health::Skipped,
            "TRIYOKE_AMQP_URL is not set, and one machine needs none".to_owned(),
        ));
    }
    Ok(
        match Broker::amqp(&settings.broker)
            .await?
            .waiting(&Queue::Dead)
            .await?
        {
            _ if settings.store.redis_url.is_none() => (
                Health::Failed,
                "needs Redis too; set TRIYOKE_REDIS_URL".into(),
            ),
            0 => (Health::Ok, "RabbitMQ answers".to_owned()),
            dead => (
                Health::Warning,
                format!("RabbitMQ holds {dead} dead letters; see `triyoke dead list`"),
            ),
        },
    )
}

async fn server(context: &Context) -> Checked {
    let Some(client) = context.client()? else {
        return Ok((
            Health::Skipped,
            "TRIYOKE_URL is not set, so commands use the store".to_owned(),
        ));
    };
    client.list(&Filter::default(), None, 1).await?;
    Ok((Health::Ok, "answers, and accepts the token".to_owned()))
}
