//! An application at one commit, how it starts, and the checks that it has earned.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BlobHash, Job};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct App {
    pub commit: Commit,
    pub launch: Launch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub id: String,
    /// Git bundles that hold the commit and its history. Each needs only those before it.
    pub bundles: Vec<BlobHash>,
}

/// Commands run from the repository's root. An app with no `start` is a tool, judged through the shell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub setup: Option<String>,
    pub start: Option<String>,
    pub url: Option<String>,
}

/// Steps that show one criterion to hold on a freshly reset app, with no model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub criterion: String,
    /// The criterion's words. A check proves nothing about a criterion that has been reworded.
    pub proves: String,
    pub steps: Vec<CheckStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStep {
    /// Actions of the browser tool.
    Browser(Vec<Value>),
    /// A command that must exit with 0.
    Shell(String),
    /// Stops the app, until a restart or a reset.
    Stop,
    /// Restarts the app and keeps its data.
    Restart,
    /// Returns the app to a fresh install.
    Reset,
}

impl Launch {
    pub const DEFAULT_URL: &str = "http://localhost:8000";

    /// What the job fixes, which no agent can change.
    pub fn of_job(job: &Job) -> Self {
        Self { setup: job.setup.clone(), start: job.start.clone(), url: job.url.clone() }
    }

    /// Fills what is not stated here from `fallback`.
    pub fn or(self, fallback: Launch) -> Self {
        Self {
            setup: self.setup.or(fallback.setup),
            start: self.start.or(fallback.start),
            url: self.url.or(fallback.url),
        }
    }

    pub fn url(&self) -> &str {
        self.url.as_deref().unwrap_or(Self::DEFAULT_URL)
    }

    /// The port and path at which `url` is served inside the sandbox.
    pub fn local_address(url: &str) -> Result<(u16, String), String> {
        let parsed = url::Url::parse(url).ok().filter(|url| url.scheme() == "http");
        let local = parsed.filter(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")));
        let local = local.ok_or_else(|| format!("must be the app's own address, such as {}", Self::DEFAULT_URL))?;
        Ok((local.port().unwrap_or(80), local[url::Position::BeforePath..url::Position::AfterQuery].to_owned()))
    }
}
