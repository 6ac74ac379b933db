//! An application at one commit, how it starts, and the checks that it has earned.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BlobHash, Criterion};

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
    /// The criterion's heading, under which alone those words mean the same.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub story: String,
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

impl Check {
    pub fn new(criterion: &Criterion, steps: Vec<CheckStep>) -> Self {
        let Criterion {
            id, story, text, ..
        } = criterion.clone();
        Self {
            criterion: id,
            proves: text,
            story,
            steps,
        }
    }

    /// Those of the `saved` checks that fit one of `criteria` and no other, each under that
    /// criterion's id.
    pub fn matching(saved: &[Self], criteria: &[Criterion]) -> Vec<Self> {
        let fits = |check: &Self, it: &Criterion| {
            is_same_text(&check.proves, &it.text)
                && (check.story.is_empty() || check.story == it.story)
        };
        let own = |criterion: &Criterion| {
            let check = saved.iter().find(|check| fits(check, criterion))?;
            let is_unambiguous = criteria.iter().filter(|other| fits(check, other)).count() == 1;
            is_unambiguous.then(|| Self::new(criterion, check.steps.clone()))
        };
        criteria.iter().filter_map(own).collect()
    }
}

/// Whether two texts look the same. Editors add and drop spaces at the ends of lines, and
/// non-breaking ones.
fn is_same_text(one: &str, other: &str) -> bool {
    let seen = |line: &str| line.trim_end().replace('\u{a0}', " ");
    one == other || one.lines().map(seen).eq(other.lines().map(seen))
}

impl Launch {
    pub const DEFAULT_URL: &str = "http://localhost:8000";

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
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|url| url.scheme() == "http");
        let local = parsed
            .filter(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")));
        let local = local.ok_or_else(|| {
            format!(
                "must be the app's own address, such as {}",
                Self::DEFAULT_URL
            )
        })?;
        Ok((
            local.port().unwrap_or(80),
            local[url::Position::BeforePath..url::Position::AfterQuery].to_owned(),
        ))
    }
}
