//! The operator's settings for the store.

use std::{path::PathBuf, time::Duration};

use secrecy::SecretString;
use serde::Deserialize;

use crate::StoreError;

/// Where state is kept: in Redis when `redis_url` is set, else in the SQLite file at `path`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    /// `redis://[user:password@]host[:port][/db]`, or `rediss://` for TLS.
    pub redis_url: Option<SecretString>,
    /// The SQLite file, which is created with its folders if missing.
    pub path: Option<PathBuf>,
    /// Starts every Redis key and S3 object name, so that installations can share a server.
    pub namespace: String,
    /// PEM certificates to trust for Redis and its Sentinels, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Asks Sentinels for the primary's host and port. All else still comes from `redis_url`.
    pub sentinel: Option<SentinelSettings>,
    /// How long Redis may stay silent before the connection is replaced.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// How long an operation keeps trying through an outage.
    #[serde(with = "humantime_serde")]
    pub retry_for: Duration,
    /// Allows a Redis that does not sync every write to disk, and so can lose accepted jobs in a
    /// crash.
    pub accept_data_loss: bool,
    /// Keeps blobs in S3-compatible storage.
    pub blobs: Option<BlobSettings>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SentinelSettings {
    /// The name under which the Sentinels monitor the primary.
    pub primary: String,
    /// The Sentinels' URLs, separated by commas, each with its own password if it has one.
    pub urls: SecretString,
}

/// What is left unset is taken from the usual `AWS_*` variables.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlobSettings {
    /// A bucket that exists already.
    pub bucket: String,
    /// The URL of a service other than Amazon's.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<SecretString>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            redis_url: None,
            path: None,
            namespace: "triyoke".into(),
            ca_file: None,
            sentinel: None,
            timeout: Duration::from_secs(5),
            retry_for: Duration::from_secs(60),
            accept_data_loss: false,
            blobs: None,
        }
    }
}

impl StoreSettings {
    pub(crate) fn check(&self) -> Result<(), StoreError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let problem = if self.namespace.is_empty() || !self.namespace.chars().all(is_plain) {
            "store.namespace must be made of letters, digits, '-', '_' and '.'"
        } else if self.timeout.is_zero() {
            "store.timeout must be longer than zero"
        } else if self.sentinel.is_some() && self.redis_url.is_none() {
            "store.sentinel needs store.redis_url too, for the primary's scheme, password and database"
        } else {
            return Ok(());
        };
        Err(StoreError::Settings(problem.into()))
    }
}
