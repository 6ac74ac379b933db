//! The Chromium process, its browser context and its first tab, each made when it is needed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use triyoke_sandbox::{Command, Sandbox};

use crate::BrowserError;
use crate::cdp::Connection;
use crate::page::Page;
use crate::state::{DOWNLOADS, State, string};
use crate::text::quote;
use crate::trouble::Trouble;

const START_PATIENCE: Duration = Duration::from_secs(90);
const PERMISSIONS: [&str; 6] =
    ["audioCapture", "videoCapture", "clipboardReadWrite", "clipboardSanitizedWrite", "notifications", "geolocation"];

pub struct Chromium {
    pub sandbox: Sandbox,
    connection: Option<Arc<Connection>>,
}

impl Chromium {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, connection: None }
    }

    pub fn connection(&self) -> Option<Arc<Connection>> {
        self.connection.clone()
    }

    /// The current tab.
    pub async fn page(&mut self) -> Result<Page, Trouble> {
        let connection = match self.connection() {
            Some(connection) => connection,
            None => self.launch().await.map_err(Trouble::Fatal)?,
        };
        if connection.state().current.is_empty() {
            let opened = timeout(START_PATIENCE, open_tab(&connection)).await;
            opened.unwrap_or(Err(Trouble::Stuck)).map_err(|_| Trouble::Crashed)?;
        }
        Ok(Page::current(connection))
    }

    pub async fn warm(&mut self) -> Result<(), BrowserError> {
        match self.page().await {
            Ok(_) => Ok(()),
            Err(Trouble::Fatal(error)) => Err(error),
            Err(_) => self.relaunch().await,
        }
    }

    /// Failing here is how a lost sandbox is told from a crash.
    pub async fn relaunch(&mut self) -> Result<(), BrowserError> {
        self.connection = None;
        self.launch().await.map(drop)
    }

    pub async fn reset(&mut self) -> Result<(), BrowserError> {
        let Some(connection) = self.connection.take() else { return Ok(()) };
        let context = {
            let mut state = connection.state();
            let fresh = State { exited: state.exited, ..State::default() };
            std::mem::replace(&mut *state, fresh).context
        };
        let disposal = connection.call("", "Target.disposeBrowserContext", json!({"browserContextId": context}));
        if matches!(timeout(START_PATIENCE, disposal).await, Ok(Ok(_) | Err(Trouble::Protocol(_)))) {
            self.connection = Some(Arc::clone(&connection));
        }
        self.sandbox.run(Command::new(format!("rm -rf {DOWNLOADS}"))).await?;
        Ok(())
    }

    async fn launch(&mut self) -> Result<Arc<Connection>, BrowserError> {
        let pipe = self.sandbox.spawn_piped(include_str!("launch.sh")).await?;
        let stderr = pipe.stderr();
        let connection = Arc::new(Connection::new(pipe));
        let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true});
        if !matches!(timeout(START_PATIENCE, connection.call("", "Target.setAutoAttach", attach)).await, Ok(Ok(_))) {
            return Err(BrowserError::Launch(quote(stderr.tail().await?.trim(), 1500)));
        }
        Ok(Arc::clone(self.connection.insert(connection)))
    }
}

async fn open_tab(connection: &Connection) -> Result<(), Trouble> {
    let mut context = connection.state().context.clone();
    if context.is_empty() {
        let created = connection.call("", "Target.createBrowserContext", json!({})).await?;
        context = string(&created["browserContextId"]).into();
        connection.state().context.clone_from(&context);
        connection.tell(
            "",
            "Browser.grantPermissions",
            json!({"browserContextId": context, "permissions": PERMISSIONS}),
        );
        let downloads =
            json!({"browserContextId": context, "behavior": "allow", "downloadPath": DOWNLOADS, "eventsEnabled": true});
        connection.tell("", "Browser.setDownloadBehavior", downloads);
    }
    connection.call("", "Target.createTarget", json!({"url": "about:blank", "browserContextId": context})).await?;
    let is_ready = |state: &mut State| {
        let ready = state.current_tab().is_some_and(|tab| tab.crashed || tab.frames[0].context.is_some());
        (ready || state.exited).then_some(())
    };
    connection.until(is_ready).await;
    Ok(())
}
