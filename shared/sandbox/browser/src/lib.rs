//! The `browser` tool: a sandbox's Chromium, driven over its debugging pipe.
//!
//! Invariant: whatever a page does, a call ends in bounded time with a bounded report, in which the
//! page's own words stand only inside quotes, and a ref means the node that it first meant or is
//! called stale. The actions of a check do only what a user can.

mod action_error;
mod address;
mod call;
mod cdp;
mod check;
mod chromium;
mod clock;
mod desktop;
mod download;
mod error;
mod expect;
mod input;
mod journal;
mod json;
mod leads;
mod leaks;
mod locate;
mod login;
mod network;
mod outline;
mod page;
mod perform;
mod picture;
mod recover;
mod remember;
mod report;
mod resend;
mod script;
mod staging;
mod state;
mod surroundings;
mod traffic;
mod trail;
mod users;
mod view;
mod viewport;
mod workers;

use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use triyoke_connection::Sandbox;

use crate::{call::Call, chromium::Chromium, view::View};
pub use crate::{
    check::{CheckMode, Checked, Stop},
    clock::Clock,
    error::BrowserError,
    report::{ActionReport, Screenshot},
    surroundings::Surroundings,
};

/// One browser in one sandbox. Calls run one at a time. Dropping it ends Chromium.
pub struct Browser {
    pub surroundings: Surroundings,
    base_url: Mutex<Option<String>>,
    session: tokio::sync::Mutex<(Chromium, View)>,
}

impl Browser {
    /// The tool's text for the model.
    pub const DESCRIPTION: &str = include_str!("description.md");

    /// The JSON schema of the tool's input. The description explains the fields, which keeps both
    /// small.
    pub fn schema() -> Value {
        let mut fields = json!({"do": {"type": "string", "enum": triyoke_action::VERBS}});
        for (kind, names) in [
            ("string", "url ref role name text within key js"),
            ("integer", "nth ms count"),
            ("number", "x y"),
            ("boolean", "enter checked absent"),
            ("object", "from to"),
        ] {
            for name in names.split(' ') {
                fields[name] = json!({"type": kind});
            }
        }
        let action = json!({
            "type": "object",
            "properties": fields,
            "required": ["do"],
            "additionalProperties": true,
        });
        json!({
            "type": "object",
            "properties": {"actions": {"type": "array", "items": action}},
            "required": ["actions"],
        })
    }

    /// Chromium starts on first use.
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            surroundings: Surroundings::new(&sandbox),
            base_url: Mutex::default(),
            session: (Chromium::new(sandbox), View::default()).into(),
        }
    }

    /// Starts Chromium and opens a blank tab, so that the first call need not wait for them.
    pub async fn warm(&self) -> Result<(), BrowserError> {
        self.session.lock().await.0.warm().await
    }

    /// The app's address, against which `goto` resolves paths.
    pub fn set_base_url(&self, url: impl AsRef<str>) {
        *self.base_url.lock().unwrap_or_else(PoisonError::into_inner) = Some(url.as_ref().into());
    }

    /// Drops all users, tabs, cookies, storage, downloads and remembered values.
    pub async fn reset(&self) -> Result<(), BrowserError> {
        self.surroundings.values().remembered.clear();
        self.session.lock().await.0.reset().await
    }

    /// Runs the tool's input, or a bare list of actions, and reports what changed on the page.
    pub async fn act(&self, input: &Value) -> Result<ActionReport, BrowserError> {
        self.run(input, true).await
    }

    /// Like [`act`](Self::act) without the closing snapshot.
    pub async fn replay(&self, input: &Value) -> Result<ActionReport, BrowserError> {
        self.run(input, false).await
    }

    async fn run(&self, input: &Value, show_page: bool) -> Result<ActionReport, BrowserError> {
        let requests = match triyoke_action::requests(input) {
            Ok(requests) => requests,
            Err(problem) => {
                return Ok(ActionReport {
                    text: format!("Nothing ran: {problem}."),
                    failed: true,
                    ..ActionReport::default()
                });
            }
        };
        let session = &mut *self.session.lock().await;
        let call = Call::begin(session, self, None).await?;
        call.run(&requests, show_page).await
    }

    fn base_url(&self) -> Option<String> {
        self.base_url
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}
