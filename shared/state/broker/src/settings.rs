//! The operator's settings for RabbitMQ.

use std::{num::NonZeroU16, path::PathBuf, time::Duration};

use secrecy::SecretString;
use serde::Deserialize;

/// How to reach RabbitMQ.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrokerSettings {
    /// `amqp://user:password@host[:port][/vhost]`, or `amqps://` for TLS.
    pub amqp_url: Option<SecretString>,
    /// PEM certificates to trust, besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The AMQP heartbeat timeout, by which both ends notice a dead connection. A consumer that has
    /// been idle this long subscribes afresh.
    #[serde(with = "humantime_serde")]
    pub heartbeat: Duration,
    /// How long RabbitMQ may take to answer before the connection is replaced.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// How long publishing keeps trying through an outage.
    #[serde(with = "humantime_serde")]
    pub retry_for: Duration,
    /// The most messages that a consumer holds unacknowledged.
    pub prefetch: NonZeroU16,
}

impl Default for BrokerSettings {
    fn default() -> Self {
        Self {
            amqp_url: None,
            ca_file: None,
            heartbeat: Duration::from_secs(10),
            timeout: Duration::from_secs(10),
            retry_for: Duration::from_secs(30),
            prefetch: const { NonZeroU16::new(16).unwrap() },
        }
    }
}
