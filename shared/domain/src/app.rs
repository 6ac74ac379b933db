//! An application at one commit, and how it starts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::BlobHash;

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

    /// `http` or `https`.
    pub fn scheme(&self) -> &'static str {
        let is_secure = url::Url::parse(self.url()).is_ok_and(|url| url.scheme() == "https");
        if is_secure { "https" } else { "http" }
    }

    /// The port and path at which `url` is served inside the sandbox.
    pub fn local_address(url: &str) -> Result<(u16, String), String> {
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let local = parsed
            .filter(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")));
        let local = local.ok_or_else(|| {
            format!(
                "must be the app's own address, such as {}",
                Self::DEFAULT_URL
            )
        })?;
        Ok((
            local.port_or_known_default().unwrap_or(80),
            local[url::Position::BeforePath..url::Position::AfterQuery].to_owned(),
        ))
    }
}
