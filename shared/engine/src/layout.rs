//! What a sandbox is like inside, whichever back end starts it.

use std::collections::BTreeMap;

use triyoke_sandbox::DaemonOptions;

use crate::SandboxSettings;

pub(crate) const USER_ID: u64 = 1000;
pub(crate) const WORKSPACE: &str = "/workspace";
pub(crate) const HOME: &str = "/home/sandbox";
/// The folders that the user writes to.
pub(crate) const WRITABLE: [&str; 3] = [WORKSPACE, HOME, "/tmp"];
pub(crate) const DAEMON: &str = "/opt/triyoke/sandbox-daemon";
pub(crate) const CA_BUNDLE: &str = "/opt/triyoke/ca-bundle.pem";

const CA_VARIABLES: [&str; 7] = [
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

pub(crate) fn daemon_options(settings: &SandboxSettings) -> DaemonOptions {
    DaemonOptions {
        workspace: WORKSPACE.into(),
        disk_limit: Some(settings.disk.as_u64()),
        memory_limit: Some(settings.memory.as_u64()),
        process_limit: Some(settings.pids.into()),
        ..DaemonOptions::default()
    }
}

/// Nothing here comes from the worker's own environment.
pub(crate) fn environment(settings: &SandboxSettings) -> BTreeMap<&str, &str> {
    let mut variables = BTreeMap::from([("LANG", "C.UTF-8"), ("USER", "sandbox")]);
    if settings.ca_bundle.is_some() {
        variables.extend(CA_VARIABLES.map(|name| (name, CA_BUNDLE)));
    }
    variables.extend(settings.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    variables
}
