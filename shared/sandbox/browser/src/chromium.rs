//! The Chromium process, its browser context and its tabs, each made when it is needed.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::timeout;
use triyoke_action::text::quote;
use triyoke_connection::{Command, Sandbox};

use crate::{
    BrowserError, Clock,
    action_error::ActionError,
    cdp::Connection,
    download::DOWNLOADS,
    json::string,
    page::Page,
    state::{MAX_TABS, State},
};

const LAUNCH: &str = concat!(
    "hide_devices=$(cat <<'END'\n",
    include_str!("hide-devices.py"),
    "END\n)\n",
    include_str!("launch.sh"),
);
const START_PATIENCE: Duration = Duration::from_secs(90);
const PERMISSIONS: [&str; 6] = [
    "audioCapture",
    "videoCapture",
    "clipboardReadWrite",
    "clipboardSanitizedWrite",
    "notifications",
    "geolocation",
];

pub struct Chromium {
    pub sandbox: Sandbox,
    connection: Option<Arc<Connection>>,
}

impl Chromium {
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            connection: None,
        }
    }

    pub fn connection(&self) -> Option<Arc<Connection>> {
        self.connection.clone()
    }

    /// The current tab.
    pub async fn page(&mut self) -> Result<Page, ActionError> {
        let connection = match self.connection() {
            Some(connection) => connection,
            None => self.launch().await.map_err(ActionError::Fatal)?,
        };
        let has_tab = !connection.state().current.is_empty();
        if has_tab {
            Ok(Page::current(connection))
        } else {
            new_tab(connection).await
        }
    }

    pub async fn warm(&mut self) -> Result<(), BrowserError> {
        match self.page().await {
            Ok(_) => Ok(()),
            Err(ActionError::Fatal(error)) => Err(error),
            Err(_) => self.relaunch().await,
        }
    }

    /// Failing here is how a lost sandbox is told from a crash.
    pub async fn relaunch(&mut self) -> Result<(), BrowserError> {
        self.connection = None;
        self.launch().await.map(drop)
    }

    pub async fn reset(&mut self) -> Result<(), BrowserError> {
        let Some(connection) = self.connection.take() else {
            return Ok(());
        };
        let contexts = {
            let mut state = connection.state();
            let fresh = State {
                exited: state.exited,
                journal: state.journal.successor(),
                ..State::default()
            };
            std::mem::replace(&mut *state, fresh).contexts()
        };
        let disposals = contexts.iter().map(|context| {
            let params = json!({"browserContextId": context});
            timeout(
                START_PATIENCE,
                connection.call("", "Target.disposeBrowserContext", params),
            )
        });
        let disposals = futures::future::join_all(disposals).await;
        if disposals
            .iter()
            .all(|it| matches!(it, Ok(Ok(_) | Err(ActionError::Protocol(_)))))
        {
            self.connection = Some(Arc::clone(&connection));
        }
        self.sandbox
            .run(Command::new(format!("rm -rf {DOWNLOADS}")))
            .await?;
        Ok(())
    }

    async fn launch(&mut self) -> Result<Arc<Connection>, BrowserError> {
        let script = Clock::follow(LAUNCH);
        let pipe = self.sandbox.spawn_piped(script).await?;
        let stderr = pipe.stderr();
        let connection = Arc::new(Connection::new(pipe));
        let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true});
        if !matches!(
            timeout(
                START_PATIENCE,
                connection.call("", "Target.setAutoAttach", attach)
            )
            .await,
            Ok(Ok(_))
        ) {
            return Err(BrowserError::Launch(quote(
                stderr.tail().await?.trim(),
                1500,
            )));
        }
        Ok(Arc::clone(self.connection.insert(connection)))
    }
}

/// Opens a blank tab, which shares the others' cookies and storage and becomes the current one.
pub async fn new_tab(connection: Arc<Connection>) -> Result<Page, ActionError> {
    if connection.state().own_tabs().count() >= MAX_TABS {
        return ActionError::refused(format!("{MAX_TABS} tabs are open; close one first"));
    }
    match timeout(START_PATIENCE, create_tab(&connection)).await {
        Ok(Ok(session)) => Ok(Page {
            connection,
            session,
        }),
        _ => Err(ActionError::Crashed),
    }
}

/// Returns the tab's session.
async fn create_tab(connection: &Connection) -> Result<String, ActionError> {
    let mut context = connection.state().context.clone();
    if context.is_empty() {
        let created = connection
            .call("", "Target.createBrowserContext", json!({}))
            .await?;
        context = string(&created["browserContextId"]).into();
        connection.state().context.clone_from(&context);
        connection.tell(
            "",
            "Browser.grantPermissions",
            json!({"browserContextId": context, "permissions": PERMISSIONS}),
        );
        let downloads = json!({
            "browserContextId": context,
            "behavior": "allow",
            "downloadPath": DOWNLOADS,
            "eventsEnabled": true,
        });
        connection.tell("", "Browser.setDownloadBehavior", downloads);
    }
    let blank = json!({"url": "about:blank", "browserContextId": context});
    let created = connection.call("", "Target.createTarget", blank).await?;
    let ready = |state: &mut State| {
        let tab = state
            .tabs
            .iter()
            .find(|tab| created["targetId"] == tab.target.as_str());
        let tab = tab.filter(|tab| tab.crashed || tab.frames[0].context.is_some());
        if state.exited {
            Some(Err(ActionError::Crashed))
        } else {
            tab.map(|tab| Ok(tab.session.clone()))
        }
    };
    connection.until(ready).await
}
