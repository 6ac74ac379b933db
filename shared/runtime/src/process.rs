//! The whole life of a worker binary.

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, sync::Arc};

use clap::Parser;
use tokio_util::sync::CancellationToken;
use triyoke_domain::Role;
use triyoke_step::Worker;

use crate::{Node, Queues, Scope, Settings, SetupError, Signals, probes, telemetry};

/// Works on one role's steps for Triyoke. It needs TRIYOKE_REDIS_URL, TRIYOKE_AMQP_URL and a model key.
#[derive(Parser)]
#[command(name = "triyoke-worker", version)]
struct Flags {
    /// The settings file [default: TRIYOKE_CONFIG, or triyoke.toml in TRIYOKE_HOME]
    #[arg(long)]
    config: Option<PathBuf>,
    /// Steps to hold at once
    #[arg(long)]
    slots: Option<NonZeroUsize>,
    /// Reach the store and the broker, run a command in a sandbox, and exit. It calls no model
    #[arg(long)]
    check: bool,
}

/// The `main` of a worker binary, on one thread.
///
/// A worker mostly waits, and waking a second thread costs more than the work that it would get.
/// One thread drives hundreds of turns a second, and compression and images go to others.
#[tokio::main(flavor = "current_thread")]
pub async fn worker_main(make: fn(&Node) -> Arc<dyn Worker>) -> ExitCode {
    raise_open_file_limit();
    let ended = run(Flags::parse(), make).await;
    telemetry::trace::flush();
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(SetupError::EXIT_CODE)
        }
    }
}

/// Lets this process open as many files and connections as the system allows. The usual soft limit
/// can be as low as 256.
pub fn raise_open_file_limit() {
    // A process that cannot raise it still works within it.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
}

async fn run(flags: Flags, make: fn(&Node) -> Arc<dyn Worker>) -> Result<(), SetupError> {
    let mut settings = Settings::load(flags.config.as_deref())?;
    settings.worker.slots = flags.slots.unwrap_or(settings.worker.slots);
    if settings.store.redis_url.is_none() || settings.broker.amqp_url.is_none() {
        let advice = "a worker needs TRIYOKE_REDIS_URL and TRIYOKE_AMQP_URL; on one machine, use `triyoke run` instead";
        return Err(SetupError::of(advice));
    }
    telemetry::log_as_service();
    let node = Node::connect(settings, Queues::Broker).await?;
    check_key(&node)?;
    if flags.check {
        return node
            .try_sandbox()
            .await
            .map(|()| println!("The store, the broker and a sandbox work."));
    }
    let working = probes::Working::default();
    if let Some(address) = node.settings.worker.listen {
        probes::listen(address, node.runs().clone(), working.clone()).await?;
    }
    let worker = make(&node);
    if worker.role() != Role::Planner {
        node.prepare_sandboxes().await?;
    }
    let mut signals = Signals::listen()?;
    let shutdown = CancellationToken::new();
    working.set(true);
    let slots = node.settings.worker.slots;
    tracing::info!(role = %worker.role(), worker = &*node.name, slots, "ready");
    let stop = async {
        signals.next().await;
        working.set(false);
        tracing::info!("handing over");
        shutdown.cancel();
    };
    tokio::join!(node.serve(vec![worker], Scope::All, shutdown.clone()), stop);
    Ok(())
}

/// Refuses a worker with no key at all for its models.
///
/// One that has some other provider's key may never be given a job on the default model.
fn check_key(node: &Node) -> Result<(), SetupError> {
    let models = &node.services.models;
    match models.get(&node.settings.policy.default_model) {
        Err(error) if models.secrets().is_empty() => {
            Err(SetupError(format!("{error}, or set policy.default_model")))
        }
        _ => Ok(()),
    }
}
