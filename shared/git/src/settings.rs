use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use secrecy::SecretString;
use serde::Deserialize;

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
}

/// A login that is sent to one host and to no other.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// `host` or `host:port`, reached over HTTPS. Only `http://host` lets the token travel unencrypted.
    pub host: String,
    /// GitHub and GitLab accept the default with any access token.
    #[serde(default = "default_username")]
    pub username: String,
    /// An access token or password.
    pub token: SecretString,
    /// The tenants whose jobs may use it, ahead of any login for all. Empty allows all.
    #[serde(default)]
    pub tenants: Vec<String>,
}

impl Default for GitSettings {
    fn default() -> Self {
        Self { credentials: BTreeMap::new(), ca_file: None, timeout: Duration::from_secs(600) }
    }
}

fn default_username() -> String {
    "x-access-token".into()
}
