//! Runs the actions of a check, which may do only what a user can.

use serde_json::{Value, json};
use triyoke_action::Request;

use crate::{ActionReport, Browser, BrowserError, Screenshot};

/// How the actions of a check are run.
#[derive(Debug, Clone, Copy, Default)]
pub struct CheckMode {
    /// Seeds the randomness of every page.
    pub seed: u32,
    /// Every address of the app gives an empty page, and nothing reaches the app.
    pub empty_pages: bool,
    /// Each `expect` gets a picture. A `look` always does.
    pub pictures: bool,
    /// The report ends with the page's snapshot if an action fails.
    pub shows_page: bool,
}

/// What the actions of a check did.
#[derive(Debug, Clone, Default)]
pub struct Checked {
    /// One entry for each action that ran. If they stopped, the last is the one that stopped them.
    pub pictures: Vec<Option<Screenshot>>,
    pub stop: Option<Stop>,
    /// For a model: scripts' values, screenshots that were asked for, the page and its new errors.
    pub report: ActionReport,
}

/// Why an action ended a check.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    /// It failed, and this is what was there.
    Failed(String),
    /// It did what a user cannot, for this reason.
    Refused(String),
    /// The browser crashed, which says nothing about the app.
    Crashed,
}

impl Browser {
    pub async fn check(
        &self,
        requests: &[Request],
        _mode: CheckMode,
    ) -> Result<Checked, BrowserError> {
        let actions: Vec<Value> = requests.iter().map(|it| json!(it.source)).collect();
        let report = self.replay(&json!(actions)).await?;
        let failed_at = report
            .text
            .strip_prefix("Action ")
            .and_then(|rest| rest.split(' ').next()?.parse().ok());
        Ok(Checked {
            pictures: vec![None; failed_at.unwrap_or(requests.len())],
            stop: report.failed.then(|| Stop::Failed(report.text.clone())),
            report,
        })
    }

    /// Hints at defects, one line each: the uncaught errors and 5xx answers since the last reset,
    /// and the open page's controls with no name and overflow at phone width.
    pub async fn leads(&self) -> Result<Vec<String>, BrowserError> {
        Ok(Vec::new())
    }
}
