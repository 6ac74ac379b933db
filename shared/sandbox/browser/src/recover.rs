//! Leaves the browser fit for the next call after an action went wrong.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use triyoke_action::text::quote;

use crate::{
    BrowserError,
    action_error::ActionError,
    call::Call,
    page::{PATIENCE, Page},
    state::Phase,
};

const PROBE_PATIENCE: Duration = Duration::from_secs(2);

impl Call<'_> {
    /// Says what went wrong.
    pub async fn recover(&mut self, error: ActionError) -> Result<String, BrowserError> {
        self.report.failed = true;
        let page = self.chromium.connection().map(Page::current);
        Ok(match (error, page) {
            (ActionError::Fatal(error), _) => return Err(error),
            (
                ActionError::Refused(reason)
                | ActionError::NotYet(reason)
                | ActionError::Forbidden(reason),
                _,
            ) => reason,
            (ActionError::Protocol(reason), _) => {
                format!("the browser answered {}", quote(&reason, 200))
            }
            (ActionError::Dialog, _) => "a dialog blocks the page".into(),
            (ActionError::TabClosed, _) => "the tab closed".into(),
            (ActionError::Stuck, Some(page)) => recover_stuck(&page).await,
            (ActionError::Crashed | ActionError::Stuck, page) => {
                self.report.crashed = true;
                let only_the_tab = match page {
                    Some(page) => page.close().await.is_ok(),
                    None => false,
                };
                if !only_the_tab {
                    self.chromium.relaunch().await?;
                }
                "the browser crashed, which is not the app's fault; it has been restarted, so goto the page again"
                    .into()
            }
        })
    }
}

async fn recover_stuck(page: &Page) -> String {
    let seconds = PATIENCE.as_secs();
    if page
        .tab(|tab| tab.phase == Phase::Requested)
        .unwrap_or_default()
    {
        let _ = timeout(PROBE_PATIENCE, page.call("Page.stopLoading", json!({}))).await;
    }
    let probe = page.call("Runtime.evaluate", json!({"expression": "0"}));
    if matches!(timeout(PROBE_PATIENCE, probe).await, Ok(Ok(_))) {
        return format!("the server or the script gave no answer in {seconds} s");
    }
    // Ending only the running script would not do: a timer may start it again.
    page.connection
        .tell(&page.session, "Runtime.terminateExecution", json!({}));
    let _ = page.close().await;
    format!("the page froze for {seconds} s, as in an endless loop, so its tab was closed")
}
