//! An app inside a sandbox: its repository, its running processes, and the checks that are replayed
//! on it.
//!
//! Invariant: a fault of the app is a value that becomes a verdict, and broken infrastructure is an
//! error that never does.

mod attempt;
mod confined;
mod downloads;
mod fault;
mod kept;
mod launch;
mod left_out;
mod left_running;
mod model_tape;
mod preview;
mod registry;
mod repository;
mod surroundings;
mod trial;
mod upgrade;

use std::sync::{Arc, Mutex, atomic::AtomicU64};

pub use confined::{Confined, Freedom};
pub use downloads::Downloads;
pub use fault::Fault;
pub use kept::{Archive, Layer, Readiness, SetUp, SetupCache};
pub use launch::Running;
pub use model_tape::{ModelTape, Played};
pub use preview::Preview;
pub use repository::{Pack, Packed};
pub use trial::Tried;
use triyoke_browser::{Browser, BrowserError, Clock};
use triyoke_connection::{Sandbox, SandboxError};
use triyoke_egress::Proxy;

pub type Result<T, E = WorkspaceError> = std::result::Result<T, E>;

/// Clones share one sandbox and one browser.
#[derive(Clone)]
pub struct Workspace {
    pub sandbox: Sandbox,
    pub browser: Arc<Browser>,
    pub proxy: Proxy,
    pub model_tape: ModelTape,
    seen_activity: Arc<AtomicU64>,
    cache: Arc<Mutex<Option<Arc<dyn SetupCache>>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Browser(#[from] BrowserError),
    /// A host that the app may use did not answer, so a failure says nothing about the app.
    #[error("{cause}")]
    Outage {
        cause: String,
        log: String,
        in_setup: bool,
    },
    #[error("the browser keeps crashing")]
    BrowserCrashes,
    #[error("git failed in the sandbox: {0}")]
    Git(String),
}

impl WorkspaceError {
    /// Whether an agent could mend it by changing what is in the workspace.
    pub fn is_about_contents(&self) -> bool {
        matches!(self, Self::Git(_) | Self::Sandbox(SandboxError::Refused(_)))
    }
}

impl Workspace {
    pub fn new(sandbox: Sandbox, proxy: Proxy) -> Self {
        sandbox.set_env("PORT", "8000");
        for who in ["AUTHOR", "COMMITTER"] {
            sandbox.set_env(format!("GIT_{who}_NAME"), "Triyoke");
            sandbox.set_env(format!("GIT_{who}_EMAIL"), "triyoke@localhost");
        }
        let browser = Arc::new(Browser::new(sandbox.clone()));
        browser.set_base_url(triyoke_domain::Launch::DEFAULT_URL);
        Self {
            sandbox,
            browser,
            proxy,
            model_tape: ModelTape::default(),
            seen_activity: Arc::default(),
            cache: Arc::default(),
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.browser.surroundings.clock
    }

    /// Catches what apps send by SMTP from now on.
    pub async fn catch_mail(&self) -> Result<()> {
        Ok(self.browser.surroundings.mailbox.listen().await?)
    }
}
