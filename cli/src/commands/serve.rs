//! The HTTP API and the dashboard, with the duties that every process shares.

use std::net::SocketAddr;

use clap::Args;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use triyoke_domain::Status;
use triyoke_runs::{Filter, MAX_PAGE};
use triyoke_runtime::{Node, Queues, Scope, Signals, telemetry};
use triyoke_server::{Hooks, ServerSettings, first_login_link};

use crate::{
    context::Context,
    exit::{CommandError, Exit, Result},
    local, sandboxes,
};

#[derive(Args)]
pub struct Serve {
    /// The address to bind [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

impl Serve {
    pub async fn execute(self, context: Context) -> Result {
        let settings: ServerSettings = context.settings.server()?;
        let has_broker = context.settings.broker.amqp_url.is_some();
        if has_broker && context.settings.store.redis_url.is_none() {
            return Err(CommandError::refused(
                "workers behind a broker need Redis too; set TRIYOKE_REDIS_URL",
            ));
        }
        let (listener, bound) = bind(self.listen.unwrap_or(settings.listen)).await?;
        let node = Node::connect(
            context.settings.clone(),
            if has_broker {
                Queues::Broker
            } else {
                Queues::InProcess
            },
        );
        let node = node.await?;
        let mut signals = Signals::listen()?;
        let shutdown = CancellationToken::new();
        greet(&context, &node, &settings, bound).await?;

        let checker = node.clone();
        let hooks = Hooks::default().check_job(move |job, tenant| {
            let node = checker.clone();
            async move {
                node.check_submission(&job, &tenant)
                    .await
                    .map_err(|error| error.0)
            }
        });
        let host = node.clone();
        let hooks = hooks.sandboxes(move |run, job| {
            let node = host.clone();
            async move {
                let given = node.services.sandboxes_for(&job, &run.origin.tenant);
                given.map_err(|error| error.0)?;
                // Only a process that has reached the engine sweeps it for orphans.
                node.prepare_sandboxes()
                    .await
                    .map_err(|it| it.to_string())?;
                let sandboxes = sandboxes::for_preview(&node.settings, &run.id, &job, &[]);
                sandboxes.await.map_err(|error| error.message)
            }
        });
        let hooks = hooks.metrics(telemetry::metrics::text);
        let answering = async {
            let _stop_the_rest = shutdown.drop_guard_ref();
            triyoke_server::serve(
                node.runs().clone(),
                &settings,
                listener,
                hooks,
                shutdown.clone(),
            )
            .await
        };
        let working = node.serve(
            if has_broker {
                Vec::new()
            } else {
                local::workers(&node)
            },
            Scope::All,
            shutdown.clone(),
        );
        let stopping = shutdown.run_until_cancelled(async {
            tokio::join!(warm_up(&node, has_broker), async {
                signals.next().await;
                tracing::info!("handing over");
                shutdown.cancel();
            })
        });
        let (answered, ..) = tokio::join!(answering, working, stopping);
        Ok(answered.map(|()| Exit::Success)?)
    }
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|it| it.local_addr().map(|bound| (it, bound)));
    bound.map_err(|error| {
        CommandError::refused(format!(
            "cannot listen on {address} ({error}); choose another with --listen"
        ))
    })
}

/// Prints the address and the login link. The link holds a token,
/// so it goes to stdout and stays out of the log.
async fn greet(
    context: &Context,
    node: &Node,
    settings: &ServerSettings,
    bound: SocketAddr,
) -> Result {
    let url = settings.url(bound).to_string();
    let link = first_login_link(node.runs(), settings, bound).await?;
    tracing::info!(%bound, "ready");
    context.answer(&json!({"url": url, "login_link": link}), || match &link {
        Some(link) => {
            format!("Serving {url}\nLog in with this link, which is shown only once:\n  {link}")
        }
        None => format!(
            "Serving {url}\nLog in with TRIYOKE_TOKEN, or with a token from `triyoke token create`."
        ),
    })
}

/// Prepares the workers in this process.
/// What they lack is only a warning, since the dashboard is of use without them.
async fn warm_up(node: &Node, has_broker: bool) {
    if has_broker {
        return;
    }
    if let Err(error) = node
        .services
        .models
        .get(&node.settings.policy.default_model)
    {
        tracing::warn!(%error, "runs on the default model will pause");
    }
    if let Err(error) = republish(node).await {
        tracing::warn!(%error, "waiting steps are left to the sweep");
    }
    if let Err(error) = node.prepare_sandboxes().await {
        tracing::warn!(%error, "runs will wait for a sandbox");
    }
}

/// Publishes the waiting steps again, since the last process's queues went with it.
async fn republish(node: &Node) -> Result<()> {
    for status in [Status::Running, Status::Queued] {
        let filter = Filter {
            status: Some(status),
            ..Filter::default()
        };
        for run in node
            .runs()
            .list(&filter, None, MAX_PAGE)
            .await?
            .runs
            .iter()
            .rev()
        {
            node.runs().republish(&run.id).await?;
        }
    }
    Ok(())
}
