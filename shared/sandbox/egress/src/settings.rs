//! The operator's settings for what may be reached.

use serde::{Deserialize, Serialize};

/// The operator's `[egress]` settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EgressSettings {
    /// Hosts that every sandbox may reach, whatever they resolve to: `host` or `*.domain` for
    /// ports 80 and 443, or either with `:port` for that port alone.
    pub allow_hosts: Vec<String>,
    /// Gives the upstream proxy names to resolve, for networks where only it can. That proxy must
    /// then refuse private addresses itself.
    pub upstream_resolves: bool,
}

/// A setting or proxy variable that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error(
        "{0:?} in --allow-host or egress.allow_hosts is not a host; write host, host:port or \
         *.domain, with no scheme or path"
    )]
    AllowHost(String),
    /// The value is left out because it may hold a password.
    #[error("{0} is not a usable proxy; write it as http://[user:password@]host:port")]
    Upstream(&'static str),
}
