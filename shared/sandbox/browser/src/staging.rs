//! What a check arranges in every tab: seeded randomness, and empty pages in place of the app.

use serde_json::{Value, json};

use crate::{CheckMode, action_error::ActionError, page::Page, state::Command};

/// The default is a browser that nothing has been arranged in.
#[derive(Default, Clone, Copy, PartialEq)]
pub struct Staging {
    /// The check's seed, and how many documents were loaded before. Together they give each load
    /// a sequence of its own, which is the same in every run from a reset.
    randomness: Option<(u32, u64)>,
    pub empty_pages: bool,
}

impl Staging {
    pub fn of(mode: Option<CheckMode>) -> Self {
        Self {
            randomness: mode.map(|mode| (mode.seed, 0)),
            empty_pages: mode.is_some_and(|mode| mode.empty_pages),
        }
    }

    /// The staging for the document that follows `loads` others.
    pub fn after(self, loads: u64) -> Self {
        Self {
            randomness: self.randomness.map(|(seed, _)| (seed, loads)),
            ..self
        }
    }

    /// What takes a tab from `before` to this. Only a reset ends empty pages.
    pub fn commands(self, before: Self) -> Vec<(&'static str, Value)> {
        let mut commands = Vec::new();
        if self.randomness != before.randomness {
            // These scripts run in the order in which they were added, so the newest decides.
            let source = format!("__triyoke.seed({})", json!(self.randomness));
            commands.push((
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": source}),
            ));
        }
        if self.empty_pages && !before.empty_pages {
            commands.push(("Fetch.enable", json!({})));
        }
        commands
    }
}

impl Page {
    /// Arranges `staging` in every tab. It is done between actions and not as documents load, so
    /// that no race decides which sequence a document gets.
    pub async fn stage(&self, staging: Staging) -> Result<(), ActionError> {
        let mut commands = Vec::new();
        {
            let state = &mut *self.connection.state();
            state.staging = staging.after(state.loads);
            for tab in &mut state.tabs {
                let before = std::mem::replace(&mut tab.staging, state.staging);
                commands.push((tab.session.clone(), state.staging.commands(before)));
            }
        }
        for (session, commands) in commands {
            for (method, params) in commands {
                if session == self.session && self.check().is_ok() {
                    self.call(method, params).await?;
                } else {
                    self.connection.tell(&session, method, params);
                }
            }
        }
        Ok(())
    }
}

/// Answers a paused request with an empty page.
pub fn answer_empty(session: &str, event: &Value) -> Command {
    let answer = json!({
        "requestId": event["requestId"],
        "responseCode": 200,
        "responseHeaders": [{"name": "Content-Type", "value": "text/html"}],
        "body": "",
    });
    (session.into(), "Fetch.fulfillRequest", answer)
}
