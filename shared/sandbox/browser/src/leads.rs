//! Hints at defects that cost no tokens.

use serde_json::json;

use crate::{
    Browser, BrowserError, action_error::ActionError, journal::lead, leaks, locate::Described,
    page::Page, viewport::Viewport,
};

const PHONE_WIDTH: u64 = 375;
const MAX_NAMELESS: usize = 5;

impl Browser {
    /// Hints at defects, one line each: the uncaught errors and 5xx answers since the last reset,
    /// and the open page's controls with no name and overflow at phone width. Also what one
    /// user wrote and others can read or change, which may change the app's data.
    pub async fn leads(&self) -> Result<Vec<String>, BrowserError> {
        let session = self.session.lock().await;
        let Some(connection) = session.0.connection() else {
            return Ok(Vec::new());
        };
        let mut leads = connection.state().journal.leads();
        // A page that cannot be read gives no leads, and the next call deals with it.
        leads.extend(
            Page::current(connection.clone())
                .leads()
                .await
                .unwrap_or_default(),
        );
        leads.extend(leaks::find(&connection, &session.0.sandbox).await);
        Ok(leads)
    }
}

impl Page {
    async fn leads(&self) -> Result<Vec<String>, ActionError> {
        self.check()?;
        if !self.is_on_app() {
            return Ok(Vec::new());
        }
        let url = self.tab(|tab| tab.url.clone())?;
        let nameless: Vec<Described> = self.run(&self.main_frame()?, "nameless", json!([])).await?;
        let nameless = nameless.iter().take(MAX_NAMELESS);
        let mut found: Vec<String> = nameless
            .map(|control| format!("{control} has no accessible name"))
            .collect();
        let viewport = self.connection.state().viewport.clone();
        let phone = Viewport {
            width: PHONE_WIDTH,
            ..viewport.clone()
        };
        let overflow = async {
            self.resize(&phone).await?;
            self.overflow().await
        };
        let overflow = overflow.await;
        self.resize(&viewport).await?;
        // The pixels and the culprit vary with the page's data, and would make one lead many.
        found.extend(
            overflow?.map(|_| format!("the page scrolls sideways at a width of {PHONE_WIDTH} px")),
        );
        Ok(found.iter().map(|what| lead(&url, what)).collect())
    }

    async fn resize(&self, viewport: &Viewport) -> Result<(), ActionError> {
        let (method, params) = viewport.size_command();
        self.call(method, params).await?;
        self.in_every_frame("settle").await
    }
}
