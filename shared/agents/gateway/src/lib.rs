//! The gateway through which the app that is being built calls a model, in jobs with `ai_features`.
//!
//! Invariant: no key enters a sandbox. Its endpoint only passes calls to the step, which makes them
//! as a part of its own work. So they end with the step, and what stops one of them, such as the
//! cap, interrupts the step before the app can be blamed for it.

mod endpoint;
mod forward;

use std::future::pending;

use async_trait::async_trait;
use endpoint::{AT_ONCE, Endpoint, WaitingCall};
use futures::{TryStreamExt, stream};
use tokio::sync::{Mutex, mpsc};
use triyoke_step::{Interrupt, Result, SandboxSetup, StepContext};
use triyoke_workspace::Workspace;

/// What an app finds in place of a key, since SDKs insist on one.
const NO_KEY: &str = "added-by-the-worker";
/// The same in every sandbox, since a set-up that is kept may have written it into a file.
const PORT: u16 = 2526;

/// One step's gateway, which all of its sandboxes share.
pub struct Gateway {
    sender: mpsc::Sender<WaitingCall>,
    receiver: Mutex<mpsc::Receiver<WaitingCall>>,
}

impl Gateway {
    /// Makes the app's calls for as long as it is polled, and returns only to interrupt the step.
    pub async fn serve(&self, step: &StepContext) -> Interrupt {
        let mut receiver = self.receiver.lock().await;
        let calls = stream::poll_fn(|context| receiver.poll_recv(context).map(|call| call.map(Ok)));
        let served = calls.try_for_each_concurrent(AT_ONCE, |call| forward::answer(step, call));
        match served.await {
            Err(interrupt) => interrupt,
            Ok(()) => pending().await,
        }
    }
}

impl Default for Gateway {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self {
            sender,
            receiver: Mutex::new(receiver),
        }
    }
}

#[async_trait]
impl SandboxSetup for Gateway {
    /// Opens the endpoint and points the app at it, if the job gives the app a model.
    async fn prepare(&self, step: &StepContext, workspace: &Workspace) -> Result<()> {
        let Some(info) = step.app_model()? else {
            return Ok(());
        };
        let sandbox = &workspace.sandbox;
        let endpoint = Endpoint::new(self.sender.clone(), workspace.model_tape.clone());
        let port = sandbox.serve_port(PORT, endpoint).await?;
        sandbox.set_env("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}"));
        sandbox.set_env("ANTHROPIC_API_KEY", NO_KEY);
        sandbox.set_env("ANTHROPIC_MODEL", info.name);
        Ok(())
    }
}
