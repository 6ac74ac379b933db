//! What a sandbox is like inside, whichever back end starts it.

use std::collections::BTreeMap;

use triyoke_connection::{DaemonOptions, Owner};

use crate::SandboxSettings;

pub(crate) const USER_ID: u64 = 1000;
pub(crate) const WORKSPACE: &str = "/workspace";
pub(crate) const HOME: &str = "/home/sandbox";
/// The folders that the user writes to.
pub(crate) const WRITABLE: [&str; 3] = [WORKSPACE, HOME, "/tmp"];
/// The folders for temporary files. In Triyoke's image, the last three are links to the first.
const SCRATCH: [&str; 6] = [
    "/tmp",
    "/dev/shm",
    "/dev/mqueue",
    "/var/tmp",
    "/run/lock",
    "/run/postgresql",
];
pub(crate) const DAEMON: &str = "/opt/triyoke/sandbox-daemon";
pub(crate) const CA_BUNDLE: &str = "/opt/triyoke/ca-bundle.pem";
pub(crate) const SYSTEM_BUNDLES: &str =
    "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt";

pub(crate) const INSTALLATION: &str = "triyoke.installation";
pub(crate) const RUN: &str = "triyoke.run";
const STEP: &str = "triyoke.step";
const TOKEN: &str = "triyoke.token";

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
        home: Some(HOME.into()),
        scratch: SCRATCH.map(Into::into).to_vec(),
        disk_limit: Some(settings.disk.as_u64()),
        memory_limit: Some(settings.memory.as_u64()),
        process_limit: Some(settings.pids.into()),
        ..DaemonOptions::default()
    }
}

/// The variables of every sandbox. Nothing here comes from the worker's own environment.
pub(crate) fn environment(settings: &SandboxSettings) -> BTreeMap<&str, &str> {
    let mut variables = BTreeMap::from([("LANG", "C.UTF-8"), ("USER", "sandbox")]);
    if settings.ca_bundle.is_some() {
        variables.extend(CA_VARIABLES.map(|name| (name, CA_BUNDLE)));
    }
    variables.extend(
        settings
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str())),
    );
    variables
}

/// See [`triyoke_connection::Backend::likeness`]. Limits count, since a set-up may outgrow them.
pub(crate) fn likeness(image: &str, settings: &SandboxSettings) -> String {
    let limits = (
        settings.memory.as_u64(),
        settings.disk.as_u64(),
        settings.pids,
    );
    format!("{:?}", (image, environment(settings), limits))
}

/// The owner as labels or annotations.
pub(crate) fn owner_marks(owner: &Owner) -> [(String, String); 4] {
    let Owner {
        installation,
        run,
        step,
        token,
    } = owner.clone();
    let marks = [
        (INSTALLATION, installation),
        (RUN, run),
        (STEP, step),
        (TOKEN, token),
    ];
    marks.map(|(name, value)| (name.to_owned(), value))
}

pub(crate) fn owner_of(marks: impl IntoIterator<Item = (String, String)>) -> Option<Owner> {
    let mut marks = BTreeMap::from_iter(marks);
    Some(Owner {
        installation: marks.remove(INSTALLATION)?,
        run: marks.remove(RUN)?,
        step: marks.remove(STEP)?,
        token: marks.remove(TOKEN)?,
    })
}
