//! The operator's settings for git, and its logins.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc, time::Duration};

use secrecy::SecretString;
use serde::Deserialize;

use crate::GitHubApp;

/// The operator's `[git]` settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitSettings {
    /// Logins under names of the operator's choice, such as `[git.credentials.github]`.
    pub credentials: BTreeMap<String, Credential>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The longest that one clone or push may take.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// No setting: whoever reads the settings says here how to read them again.
    #[serde(skip)]
    pub reread: Option<Reread>,
}

/// Gives the settings as they are now, or None while they cannot be read.
#[derive(Clone)]
pub struct Reread(pub Arc<dyn Fn() -> Option<GitSettings> + Send + Sync>);

/// A login that is sent to one host and to no other.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// `host` or `host:port`, reached over HTTPS. Only `http://host` lets the token travel
    /// unencrypted.
    pub host: String,
    /// GitHub and GitLab accept the default with any access token.
    #[serde(default = "default_username")]
    pub username: String,
    /// An access token or password.
    #[serde(default)]
    pub token: SecretString,
    /// In place of a token, a GitHub App.
    #[serde(default)]
    pub app: Option<GitHubApp>,
    /// The tenants whose jobs may use it. With none, only `default` may. `*` stands for all.
    #[serde(default)]
    pub tenants: Vec<String>,
}

impl GitSettings {
    /// The same logins, each with the token that it has now.
    pub(crate) fn with_current_tokens(&self) -> Self {
        let mut settings = self.clone();
        let current = self
            .reread
            .as_ref()
            .and_then(|Reread(read)| read())
            .unwrap_or_default();
        for (name, login) in &mut settings.credentials {
            if let Some(now) = current
                .credentials
                .get(name)
                .filter(|now| now.host == login.host && now.check(name).is_ok())
            {
                login.username = now.username.clone();
                login.token = now.token.clone();
                login.app = now.app.clone();
            }
        }
        settings
    }
}

impl fmt::Debug for Reread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reread")
    }
}

impl Default for GitSettings {
    fn default() -> Self {
        Self {
            credentials: BTreeMap::new(),
            ca_file: None,
            timeout: Duration::from_secs(600),
            reread: None,
        }
    }
}

fn default_username() -> String {
    "x-access-token".into()
}
